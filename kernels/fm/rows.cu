// The kernels that go row by row. A row gets a group of neighbouring lanes, one for each 16 bytes
// of a factor, so the group reads a whole factor in one coalesced access.

#include <algorithm>
#include <bit>

#include "device/elementwise.cuh"
#include "device/shared_rows.cuh"
#include "fm/row.hpp"

namespace tare::kernels::fm {
namespace {

constexpr int kRowThreads = 256;
constexpr int kWidth = MachineShape::kPadding;

// Lock-free steps read past L1, which would go on serving a popular feature's old values. They add
// with atomics, since stores would lose most of its updates. Without vector atomics, a pack's
// columns lie a quarter of the factor apart, so that each of its four atomics coalesces.
struct SharedAccess {
  __device__ static Index start(Index column) { return kVectorAtomics ? column : column / kWidth; }

  template <int Width>
  __device__ static Pack<Width> load(const float* from, Index stride) {
    if constexpr (Width == kWidth && kVectorAtomics) {
      const float4 values = __ldcg(reinterpret_cast<const float4*>(from));
      return {{values.x, values.y, values.z, values.w}};
    } else {
      Pack<Width> pack;
      for (int t = 0; t < Width; ++t) pack.at[t] = __ldcg(from + t * (stride / kWidth));
      return pack;
    }
  }

  template <int Width>
  __device__ static void add(float* to, Index stride, const Pack<Width>& terms) {
    if constexpr (Width == kWidth && kVectorAtomics) {
      atomic_add(reinterpret_cast<float4*>(to),
                 {terms.at[0], terms.at[1], terms.at[2], terms.at[3]});
    } else {
      for (int t = 0; t < Width; ++t) atomicAdd(to + t * (stride / kWidth), terms.at[t]);
    }
  }
};

// A power of two.
int lanes_for(const MachineShape& shape) {
  const Index packs = std::clamp<Index>(shape.stride() / kWidth, 1, kWarpSize);
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(packs)));
}

__device__ float sum_over(int lanes, float value) {
  for (int distance = lanes / 2; distance > 0; distance /= 2) value += shuffle_xor(value, distance);
  return value;
}

// In both kernels whole warps go round together, since the sum is a warp collective. A group past
// the end gets a row with no entries.

template <bool Masked>
__global__ void __launch_bounds__(kRowThreads) score_rows_kernel(const ScoreRows job, int lanes) {
  const int lane = lane_index() % lanes;
  const float bias = job.parameters[job.shape.bias()];
  const Index padded = round_up(job.scores.size(), kWarpSize / lanes);
  const Index groups = grid_threads() / lanes;
  for (Index r = global_thread() / lanes; r < padded; r += groups) {
    const bool present = r < job.scores.size();
    const Index begin = present ? job.rows.offsets[r] : 0;
    const Index end = present ? job.rows.offsets[r + 1] : 0;
    const MachineRow<kWidth, Masked, PlainAccess> row{
        job.rows, job.shape, job.parameters.data(), begin, end, lane, lanes};
    const float score = bias + sum_over(lanes, row.partial_score());
    if (present && lane == 0) job.scores[r] = score;
  }
}

template <bool Masked>
__global__ void __launch_bounds__(kRowThreads) adagrad_kernel(const AdaGradSteps job, int lanes) {
  const int lane = lane_index() % lanes;
  const float bias = job.parameters[job.shape.bias()];
  const Index padded = job.first + round_up(job.last - job.first, kWarpSize / lanes);
  const Index groups = grid_threads() / lanes;
  for (Index step = job.first + global_thread() / lanes; step < padded; step += groups) {
    const Index r = job.order[step];
    const Index begin = job.rows.offsets[r];
    const Index end = step < job.last ? job.rows.offsets[r + 1] : begin;
    const MachineRow<kWidth, Masked, SharedAccess> row{
        job.rows, job.shape, job.parameters.data(), begin, end, lane, lanes};
    const float score = bias + sum_over(lanes, row.partial_score());
    row.step(job, static_cast<float>(job.labels.at(r, score).slope));
  }
}

// The first entry of one of a row's `parts`, or its end. No field is cut in two.
template <bool Masked>
__device__ Index part_start(const AdaGradSteps& job, Index begin, Index end, int part, int parts) {
  const Index cut = begin + ((end - begin) * part >> (__ffs(parts) - 1));
  if (!Masked || cut == begin) return cut;
  const std::int32_t field_end = job.shape.field_end(job.rows.columns[cut - 1]);
  return cut + count_at_most(job.rows.columns.subspan(cut, end - cut), field_end - 1);
}

// A row's steps wait for one another, entry after entry. So if few rows may run at once, each gets
// a block, whose groups of lanes take a part of its entries each. A lane has one pack of columns.
template <bool Masked>
__global__ void __launch_bounds__(kRowThreads)
    adagrad_parts_kernel(const AdaGradSteps job, int lanes) {
  __shared__ float4 sums[kRowThreads];
  __shared__ float scores[kRowThreads / kWarpSize];
  const int thread = static_cast<int>(threadIdx.x);
  const int threads = static_cast<int>(blockDim.x);
  const int lane = thread % lanes;
  const int part = thread / lanes;
  const int parts = threads / lanes;
  const Index column = lane * kWidth;
  const bool has_pack = column < job.shape.stride();
  const float bias = job.parameters[job.shape.bias()];
  for (Index step = job.first + blockIdx.x; step < job.last; step += gridDim.x) {
    const Index r = job.order[step];
    const Index begin = job.rows.offsets[r];
    const Index end = job.rows.offsets[r + 1];
    using Row = MachineRow<kWidth, Masked, SharedAccess>;
    const Row row{job.rows,
                  job.shape,
                  job.parameters.data(),
                  part_start<Masked>(job, begin, end, part, parts),
                  part_start<Masked>(job, begin, end, part + 1, parts),
                  lane,
                  lanes};
    const auto [own, pairs] = has_pack ? row.terms(column) : typename Row::Terms{};
    float score = row.plus_linear(pairs);
    sums[thread] = {own.at[0], own.at[1], own.at[2], own.at[3]};
    __syncthreads();

    // Each part meets those before it.
    float4 sum{};
    for (int other = lane; other < thread; other += lanes) sum = sum + sums[other];
    score += (job.shape.form == PairForm::diagonal ? 2.0F : 1.0F) * dot(sum, sums[thread]);
    for (int other = thread; other < threads; other += lanes) sum = sum + sums[other];
    score = group_sum(score);
    if (lane_index() == 0) scores[warp_index()] = score;
    __syncthreads();

    score = bias;
    for (int warp = 0; warp < threads / kWarpSize; ++warp) score += scores[warp];
    const auto slope = static_cast<float>(job.labels.at(r, score).slope);
    if (has_pack) row.step_factors(job, slope, column, {{sum.x, sum.y, sum.z, sum.w}});
    row.step_linear(job, slope);
    __syncthreads();  // A block counts as one row at once.
  }
}

// The threads that share a row in that kernel, or 0 if it would be the slower one.
unsigned threads_for_parts(const Queue& queue, const AdaGradSteps& job, int lanes, Index at_once) {
  constexpr Index kResidentThreads = 768;  // On a multiprocessor, and at most 16 blocks.
  constexpr Index kResidentBlocks = 16;
  if (job.shape.stride() > lanes * kWidth) return 0;
  const Index entries = ceil_div(job.rows.columns.size(), job.order.rows);
  const Index wanted =
      lanes * static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(entries)));
  Index threads = std::clamp<Index>(wanted, kWarpSize, std::min(kRowThreads, lanes * kWarpSize));
  const Index rows_each = ceil_div(at_once, queue.gpu().multiprocessors);
  while (threads > kWarpSize && rows_each * threads > kResidentThreads) threads /= 2;
  // The rows that do not fit at once take turns, which the shorter chains have to repay.
  const Index turns = ceil_div(rows_each, kResidentBlocks);
  return std::min(threads / lanes, entries) >= 2 * turns ? static_cast<unsigned>(threads) : 0;
}

}  // namespace

void ScoreRows::on_gpu(Queue& queue) const {
  const int lanes = lanes_for(shape);
  const bool masked = shape.form == PairForm::fields;
  launch(queue, masked ? score_rows_kernel<true> : score_rows_kernel<false>,
         {strided_blocks(queue, scores.size(), kRowThreads / lanes), kRowThreads}, *this, lanes);
}

void AdaGradSteps::on_gpu(Queue& queue) const {
  const int lanes = lanes_for(shape);
  const bool masked = shape.form == PairForm::fields;
  const Index at_once = std::min(rows_at_once, last - first);
  if (const unsigned threads = threads_for_parts(queue, *this, lanes, at_once)) {
    return launch(queue, masked ? adagrad_parts_kernel<true> : adagrad_parts_kernel<false>,
                  {static_cast<unsigned>(at_once), threads}, *this, lanes);
  }
  // Small blocks spread a few rows over many multiprocessors.
  const Index wanted = round_up(at_once * lanes, kWarpSize);
  const bool fills = wanted >= Index{kRowThreads} * queue.gpu().multiprocessors;
  const unsigned threads = fills ? kRowThreads : kWarpSize;
  launch(queue, masked ? adagrad_kernel<true> : adagrad_kernel<false>,
         {strided_blocks(queue, wanted, threads), threads}, *this, lanes);
}

}  // namespace tare::kernels::fm
