// Long rows on tensor cores. A block takes a row; the longest rows are halved into parts, whose
// sums go through memory and are added in a fixed order.

#include <algorithm>
#include <bit>
#include <limits>

#include "als/launches.cuh"
#include "als/tensor_row.cuh"
#include "device/elementwise.cuh"
#include "runtime/reductions.hpp"

namespace tare::kernels {
namespace {

constexpr Index kLongestPart = 4096;
constexpr int kMostRowHalvings = 12;
constexpr std::size_t kPartWorkspaceBytes = 512 << 20;

struct FindMagnitude {
  const float4* quads;
  __device__ Extent operator()(Index i) const {
    const float4 v = quads[i];
    return {0, fmaxf(fmaxf(fabsf(v.x), fabsf(v.y)), fmaxf(fabsf(v.z), fabsf(v.w)))};
  }
};

struct RoundToHalves {
  const float4* quads;
  const Extent* magnitude;
  uint2* halves;
  float* unit;
  __device__ void operator()(Index i) const {
    const float largest = fmaxf(static_cast<float>(magnitude->high), 1e-30F);
    const float scale = HalfFactors::kLargest / largest;
    const float4 v = quads[i];
    halves[i] = {pack_halves(scale * v.x, scale * v.y), pack_halves(scale * v.z, scale * v.w)};
    if (i == 0) *unit = 1 / scale;
  }
};

template <int Width>
union RowStorage {
  typename TensorAccumulator<Width>::Storage summing;
  typename TensorRow<Width>::Storage solving;
};

template <int Width>
constexpr int kTensorThreads = TensorSums<Width>::kThreads;

// As many as the registers hold without spills.
template <int Width>
constexpr int kResidentBlocks = Width == 32   ? 16
                                : Width == 64 ? 12
                                              : 4;

template <int Width>
constexpr Index kPartFloats = Index{TensorSums<Width>::kFloats} * kTensorThreads<Width>;

template <int Width>
__device__ TensorSums<Width> sum_part(const RowProblems& problems, const HalfFactors& halves,
                                      RowStorage<Width>& storage, Index row, Index part,
                                      int halvings) {
  const Index begin = problems.entries.offsets[row];
  const Index length = problems.entries.offsets[row + 1] - begin;
  const Index first = length * part >> halvings;
  const auto count = static_cast<int>((length * (part + 1) >> halvings) - first);
  return TensorAccumulator<Width>(problems, halves, storage.summing, begin + first, count).sum();
}

template <int Width>
__device__ void refine_from_sums(const RowProblems& problems, Index row, float2 start,
                                 TensorSums<Width>& sums,
                                 typename TensorRow<Width>::Storage& storage, int steps) {
  const TensorRow<Width> system(problems, sums, storage);
  RowVectors<float2> vectors{.x = start};
  const float bias = refine_row(system, vectors, problems, row, steps);
  system.store(problems.factors.row(row), vectors.x);
  if (threadIdx.x == 0 && !problems.biases.empty()) problems.biases[row] = bias;
}

__device__ float2 start_of_row(const RowProblems& problems, Index row) {
  const auto* pairs = reinterpret_cast<const float2*>(problems.factors.row(row));
  return 2 * static_cast<int>(threadIdx.x) < problems.stride() ? pairs[threadIdx.x] : float2{};
}

template <int Width>
__global__ void __launch_bounds__(kTensorThreads<Width>, kResidentBlocks<Width>)
    whole_row_kernel(const RowProblems problems, const HalfFactors halves, const Position* rows,
                     int steps) {
  __shared__ RowStorage<Width> storage;
  const Index row = rows[blockIdx.x];
  const float2 start = start_of_row(problems, row);  // In flight while the sums are taken.
  TensorSums<Width> sums = sum_part(problems, halves, storage, row, 0, 0);
  refine_from_sums(problems, row, start, sums, storage.solving, steps);
}

// Consecutive rows of the order, in runs that are halved equally often. A run's parts are numbered
// by their place in the row first. Columns ascend in a row, so the blocks that run together read
// the same stretch of the fixed factors and share it in L2.
struct CutRows {
  struct Run {
    int halvings;
    unsigned first_row;
    unsigned rows;
    unsigned first_part;
  };

  const Position* rows;
  Run runs[kMostRowHalvings];
  int run_count;

  __device__ Run last_run_from(unsigned Run::* first, unsigned index) const {
    Run found = runs[0];
#pragma unroll
    for (int r = 1; r < kMostRowHalvings; ++r) {
      if (r < run_count && runs[r].*first <= index) found = runs[r];
    }
    return found;
  }
};

template <int Width>
__global__ void __launch_bounds__(kTensorThreads<Width>, kResidentBlocks<Width>)
    sum_parts_kernel(const RowProblems problems, const HalfFactors halves, const CutRows cut,
                     float* part_sums) {
  __shared__ RowStorage<Width> storage;
  const CutRows::Run run = cut.last_run_from(&CutRows::Run::first_part, blockIdx.x);
  const unsigned index = blockIdx.x - run.first_part;
  const Index row = cut.rows[run.first_row + index % run.rows];
  float* mine = part_sums + blockIdx.x * kPartFloats<Width> + threadIdx.x;
  sum_part(problems, halves, storage, row, index / run.rows, run.halvings)
      .for_each_value([=](float value, int i) { mine[i * kTensorThreads<Width>] = value; });
}

template <int Width>
__global__ void __launch_bounds__(kTensorThreads<Width>)
    join_parts_kernel(const RowProblems problems, const CutRows cut, const float* part_sums,
                      int steps) {
  __shared__ typename TensorRow<Width>::Storage storage;
  const CutRows::Run run = cut.last_run_from(&CutRows::Run::first_row, blockIdx.x);
  const Index first = run.first_part + (blockIdx.x - run.first_row);
  TensorSums<Width> sums = {};
#pragma unroll 1
  for (Index part = 0; part < 1 << run.halvings; ++part) {
    const float* mine = part_sums + (first + part * run.rows) * kPartFloats<Width> + threadIdx.x;
    sums.for_each_value([=](float& value, int i) { value += mine[i * kTensorThreads<Width>]; });
  }
  const Index row = cut.rows[blockIdx.x];
  refine_from_sums(problems, row, start_of_row(problems, row), sums, storage, steps);
}

// It depends on the row alone, so that the result does not depend on the workspace.
int halvings_of(Index length) {
  const auto parts = static_cast<std::uint64_t>(ceil_div(length, kLongestPart));
  return std::min(static_cast<int>(std::bit_width(parts - 1)), kMostRowHalvings);
}

// Refines as many of the cut rows from `first` on as the workspace holds, and returns how many.
template <int Width>
Index refine_cut_rows(Queue& queue, const RefineRows& job, const HalfFactors& halves, Index first,
                      Index end) {
  const RowOrder& order = *job.order;
  const auto room = static_cast<Index>(queue.workspace_bytes(kPartWorkspaceBytes) /
                                       (sizeof(float) * kPartFloats<Width>));
  CutRows cut{.rows = order.rows.data() + first};
  unsigned rows = 0;
  unsigned parts = 0;
  for (bool full = false; !full && first + rows < end;) {
    const int halvings = halvings_of(order.lengths[first + rows]);
    const Index alike = order.count_longer_than(kLongestPart << (halvings - 1)) - first - rows;
    const Index fitting = std::max<Index>((room - parts) >> halvings, rows == 0 ? 1 : 0);
    const auto taken = static_cast<unsigned>(std::min(alike, fitting));
    if (taken > 0) cut.runs[cut.run_count++] = {halvings, rows, taken, parts};
    rows += taken;
    parts += taken << halvings;
    full = taken < alike;
  }
  const Buffer<float> part_sums(queue, parts * kPartFloats<Width>);
  launch(queue, sum_parts_kernel<Width>, {parts, kTensorThreads<Width>}, job.problems, halves, cut,
         part_sums.data());
  launch(queue, join_parts_kernel<Width>, {rows, kTensorThreads<Width>}, job.problems, cut,
         part_sums.data(), job.steps);
  return rows;
}

template <int Width>
void launch_rows(Queue& queue, const RefineRows& job, const HalfFactors& halves, Index count) {
  const Index cut_rows = job.order->count_longer_than(kLongestPart);
  for (Index first = 0; first < cut_rows;) {
    first += refine_cut_rows<Width>(queue, job, halves, first, cut_rows);
  }
  if (count == cut_rows) return;
  launch(queue, whole_row_kernel<Width>,
         {static_cast<unsigned>(count - cut_rows), kTensorThreads<Width>}, job.problems, halves,
         job.order->rows.data() + cut_rows, job.steps);
}

RoundedFactors round_factors(Queue& queue, MatrixSpan<const float> fixed) {
  const auto* quads = reinterpret_cast<const float4*>(fixed.data);
  RoundedFactors rounded{{queue, fixed.rows * fixed.stride / 4}, {queue, 1}};
  const Buffer<Extent> magnitude(queue, 1);
  GpuReduce<FindMagnitude>::launch_on(queue, rounded.quads.size(), {quads}, magnitude.data());
  GpuForEach<RoundToHalves>::launch_on(
      queue, rounded.quads.size(),
      {quads, magnitude.data(), reinterpret_cast<uint2*>(rounded.quads.data()),
       rounded.unit.data()});
  return rounded;
}

}  // namespace

Index tensor_workspace(const MeasureWorkspace& shape) {
  const Index parts = shape.longest_row > kLongestPart ? 1 << halvings_of(shape.longest_row) : 0;
  Index floats = shape.fixed_rows * shape.stride / 2;
  with_width<kWidestOnTensorCores>(static_cast<int>(shape.stride), [&](auto width) {
    floats += parts * kPartFloats<decltype(width)::value>;
  });
  return floats * Index{sizeof(float)};
}

void refine_on_tensor_cores(Queue& queue, const RefineRows& job, Index count) {
  if (count == 0) return;
  RoundedFactors own;
  RoundedFactors& rounded = job.rounded != nullptr ? *job.rounded : own;
  if (rounded.unit.empty()) rounded = round_factors(queue, job.problems.fixed);
  const float greatest_excess = std::max(job.greatest_weight - job.problems.alpha,
                                         HalfFactors::kLeastExcess * job.greatest_weight);
  const HalfFactors halves{
      reinterpret_cast<const char*>(rounded.quads.data()),
      static_cast<unsigned>(2 * job.problems.stride()), rounded.unit.data(),
      std::max(greatest_excess / (HalfFactors::kLargestRoot * HalfFactors::kLargestRoot),
               std::numeric_limits<float>::min())};
  with_width<kWidestOnTensorCores>(job.problems.stride(), [&](auto width) {
    launch_rows<decltype(width)::value>(queue, job, halves, count);
  });
}

}  // namespace tare::kernels
