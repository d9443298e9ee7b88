// Long rows on tensor cores. A block takes a row; the longest rows are cut into equal parts, whose
// sums go through memory and are added in a fixed order.

#include <algorithm>
#include <bit>
#include <limits>

#include "als/launches.cuh"
#include "als/tensor_row.cuh"
#include "runtime/elementwise.cuh"
#include "runtime/reductions.hpp"

namespace tare::kernels {
namespace {

constexpr Index kLongestPart = 8192;
constexpr Index kMostParts = 1 << 15;  // A grid's second dimension ends at 65,535.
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
__device__ TensorSums<Width> sum_part(const RowProblems& problems, const HalfFactors& halves,
                                      Index row, Index part, Index parts) {
  __shared__ typename TensorAccumulator<Width>::Storage storage;
  const Index begin = problems.entries.offsets[row];
  const Index length = problems.entries.offsets[row + 1] - begin;
  return TensorAccumulator<Width>(problems, halves, storage)
      .sum(begin + length * part / parts, begin + length * (part + 1) / parts);
}

template <int Width>
__device__ void refine_from_sums(const RowProblems& problems, Index row, TensorSums<Width>& sums,
                                 int steps) {
  __shared__ typename TensorRow<Width>::Storage storage;
  const TensorRow<Width> system(problems, sums, storage);
  const bool holds_element = static_cast<int>(threadIdx.x) < problems.stride();
  RowVectors<float> vectors{.x = holds_element ? problems.factors(row, threadIdx.x) : 0};
  const float bias = refine_row(system, vectors, problems, row, steps);
  if (holds_element) problems.factors(row, threadIdx.x) = vectors.x;
  if (threadIdx.x == 0 && !problems.biases.empty()) problems.biases[row] = bias;
}

template <int Width>
__global__ void __launch_bounds__(kTensorThreads)
    whole_row_kernel(const RowProblems problems, const HalfFactors halves, const Position* rows,
                     int steps) {
  const Index row = rows[blockIdx.x];
  TensorSums<Width> sums = sum_part<Width>(problems, halves, row, 0, 1);
  refine_from_sums(problems, row, sums, steps);
}

template <int Width>
constexpr Index kPartFloats = Index{TensorSums<Width>::kFloats} * kTensorThreads;

// The grid is rows by parts. Columns ascend in a row, so the blocks that run together, which have
// the same part, read the same stretch of the fixed factors and share it in L2.
template <int Width>
__global__ void __launch_bounds__(kTensorThreads)
    sum_parts_kernel(const RowProblems problems, const HalfFactors halves, const Position* rows,
                     float* part_sums) {
  float* mine =
      part_sums + (Index{blockIdx.x} * gridDim.y + blockIdx.y) * kPartFloats<Width> + threadIdx.x;
  sum_part<Width>(problems, halves, rows[blockIdx.x], blockIdx.y, gridDim.y)
      .for_each_value([=](float value, int i) { mine[i * kTensorThreads] = value; });
}

template <int Width>
__global__ void __launch_bounds__(kTensorThreads)
    join_parts_kernel(const RowProblems problems, const Position* rows, const float* part_sums,
                      Index parts, int steps) {
  TensorSums<Width> sums = {};
  for (Index part = 0; part < parts; ++part) {
    const float* mine = part_sums + (blockIdx.x * parts + part) * kPartFloats<Width> + threadIdx.x;
    sums.for_each_value([=](float& value, int i) { value += mine[i * kTensorThreads]; });
  }
  refine_from_sums(problems, rows[blockIdx.x], sums, steps);
}

Index parts_of(Index length) {
  const auto needed = static_cast<std::uint64_t>(ceil_div(length, kLongestPart));
  return std::min(static_cast<Index>(std::bit_ceil(needed)), kMostParts);
}

// Rows go in batches that share a number of parts. That number depends on the row alone, so the
// result does not depend on the workspace.
template <int Width>
void launch_rows(Queue& queue, const RefineRows& job, const HalfFactors& halves, Index count) {
  const RowOrder& order = *job.order;
  const Index cut_rows = order.count_longer_than(kLongestPart);
  for (Index first = 0; first < cut_rows;) {
    const Index parts = parts_of(order.lengths[first]);
    const Index alike = order.count_longer_than(parts / 2 * kLongestPart) - first;
    const auto room =
        static_cast<Index>(queue.workspace_bytes(kPartWorkspaceBytes) / sizeof(float));
    const auto batch =
        static_cast<unsigned>(std::clamp<Index>(room / (parts * kPartFloats<Width>), 1, alike));
    const Buffer<float> part_sums(queue, batch * parts * kPartFloats<Width>);
    const Position* rows = order.rows.data() + first;
    launch(queue, sum_parts_kernel<Width>, {{batch, static_cast<unsigned>(parts)}, kTensorThreads},
           job.problems, halves, rows, part_sums.data());
    launch(queue, join_parts_kernel<Width>, {batch, kTensorThreads}, job.problems, rows,
           part_sums.data(), parts, job.steps);
    first += batch;
  }
  if (count == cut_rows) return;
  launch(queue, whole_row_kernel<Width>, {static_cast<unsigned>(count - cut_rows), kTensorThreads},
         job.problems, halves, order.rows.data() + cut_rows, job.steps);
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
  const Index parts = shape.longest_row > kLongestPart ? parts_of(shape.longest_row) : 0;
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
  const HalfFactors halves{
      reinterpret_cast<const uint4*>(rounded.quads.data()), rounded.unit.data(),
      std::max(job.greatest_weight - job.problems.alpha, std::numeric_limits<float>::min())};
  with_width<kWidestOnTensorCores>(job.problems.stride(), [&](auto width) {
    launch_rows<decltype(width)::value>(queue, job, halves, count);
  });
}

}  // namespace tare::kernels
