// A warp sums one segment. Up to 256 floats, a gathered factor stays in registers between its dot
// product and its turn in the sum, so memory is read once.

#include "device/elementwise.cuh"
#include "device/slice.cuh"
#include "entry_sums/tasks.hpp"

namespace tare::kernels {
namespace {

constexpr int kWarps = 4;
constexpr int kSumThreads = kWarps * kWarpSize;

__device__ const float4* quads_of(const float* row) { return reinterpret_cast<const float4*>(row); }

template <EntryTerm Term>
__device__ void add_term(float scale, float4 q, float4& sum) {
  if constexpr (Term == EntryTerm::diagonal) q = {q.x * q.x, q.y * q.y, q.z * q.z, q.w * q.w};
  add_scaled(scale, q, sum);
}

// A group of Width / 8 lanes takes an entry.
template <int Width, EntryTerm Term>
__global__ void __launch_bounds__(kSumThreads)
    sum_entries_kernel(const SumEntries job, const SegmentTasks tasks) {
  constexpr int kLanes = Width / 8;
  constexpr int kGroups = kWarpSize / kLanes;
  constexpr int kInFlight = 2;  // Entries that a group gathers before it uses the first.
  const Index task = global_thread() / kWarpSize;
  if (task >= tasks.count()) return;
  const Segment segment = tasks.segment(task);
  const int group = lane_index() / kLanes;

  Slice z{};
  if (Term == EntryTerm::product)
    z = load_slice<kLanes>(job.vectors.row(segment.row), job.stride());
  Slice sum{};
  for (Index first = segment.begin; first < segment.end; first += kInFlight * kGroups) {
    Slice q[kInFlight] = {};
    float scale[kInFlight] = {};
#pragma unroll
    for (int e = 0; e < kInFlight; ++e) {
      const Index entry = first + e * kGroups + group;
      if (entry >= segment.end) continue;
      q[e] = load_slice<kLanes>(job.fixed.row(job.entries.columns[entry]), job.stride());
      scale[e] = job.scale<Term>(entry);
    }
#pragma unroll
    for (int e = 0; e < kInFlight; ++e) {
      if (Term == EntryTerm::product) scale[e] *= group_sum<kLanes>(dot(z, q[e]));
      add_term<Term>(scale[e], q[e].low, sum.low);
      add_term<Term>(scale[e], q[e].high, sum.high);
    }
  }
  sum = across_groups_sum<kLanes>(sum);
  if (group == 0) store_slice<kLanes>(tasks.sum(task), job.stride(), sum);
}

// Wider factors take two passes: one for each entry's scale, and one for each strip of the sum.
template <EntryTerm Term>
__global__ void __launch_bounds__(kSumThreads)
    sum_wide_entries_kernel(const SumEntries job, const SegmentTasks tasks) {
  __shared__ float all_scales[kWarps][kSegmentLength];
  const Index task = global_thread() / kWarpSize;
  if (task >= tasks.count()) return;
  const Segment segment = tasks.segment(task);
  const int length = static_cast<int>(segment.end - segment.begin);
  const int quads = job.stride() / 4;
  float* scales = all_scales[warp_index()];
  const auto factor = [&](int e) {
    return quads_of(job.fixed.row(job.entries.columns[segment.begin + e]));
  };

  for (int e = lane_index(); e < length; e += kWarpSize) {
    scales[e] = job.scale<Term>(segment.begin + e);
  }
  __syncwarp();
  if constexpr (Term == EntryTerm::product) {
    const float4* z = quads_of(job.vectors.row(segment.row));
    for (int e = 0; e < length; ++e) {
      const float4* q = factor(e);
      float product = 0;
#pragma unroll 4
      for (int k = lane_index(); k < quads; k += kWarpSize) product += dot(z[k], q[k]);
      product = group_sum(product);
      if (lane_index() == 0) scales[e] *= product;
    }
    __syncwarp();
  }
  for (int k = lane_index(); k < quads; k += kWarpSize) {
    float4 sum{};
#pragma unroll 4
    for (int e = 0; e < length; ++e) add_term<Term>(scales[e], factor(e)[k], sum);
    reinterpret_cast<float4*>(tasks.sum(task))[k] = sum;
  }
}

template <EntryTerm Term>
void launch_segments(Queue& queue, const SumEntries& job, const SegmentTasks& tasks) {
  if (tasks.count() == 0) return;
  const LaunchShape shape{static_cast<unsigned>(ceil_div(tasks.count(), kWarps)), kSumThreads};
  if (job.stride() > kWidestInRegisters) {
    return launch(queue, sum_wide_entries_kernel<Term>, shape, job, tasks);
  }
  with_width<kWidestInRegisters>(job.stride(), [&](auto width) {
    launch(queue, sum_entries_kernel<decltype(width)::value, Term>, shape, job, tasks);
  });
}

}  // namespace

void SumEntries::on_gpu(Queue& queue) const {
  sum_by_segments(queue, *this, [&](auto fixed_term, const SegmentTasks& tasks) {
    launch_segments<decltype(fixed_term)::value>(queue, *this, tasks);
  });
}

template struct GpuForEach<AddTails>;

}  // namespace tare::kernels
