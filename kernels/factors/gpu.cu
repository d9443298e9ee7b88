#include "device/elementwise.cuh"
#include "factors/factors.hpp"

namespace tare::kernels {
namespace {

constexpr int kFactorThreads = 256;
constexpr int kLanesPerPair = 8;  // One 32-byte sector for each load.

__global__ void __launch_bounds__(kFactorThreads) score_pairs_kernel(const ScorePairs job) {
  const int lane = lane_index() % kLanesPerPair;
  // Whole warps go round together, since the sum is a warp collective.
  const Index padded = round_up(job.scores.size(), kWarpSize / kLanesPerPair);
  for (Index e = global_thread() / kLanesPerPair; e < padded; e += grid_threads() / kLanesPerPair) {
    const bool present = e < job.scores.size();
    const std::int32_t user = present ? job.users[e] : -1;
    const std::int32_t item = present ? job.items[e] : -1;
    float product = 0;
    if (user >= 0 && item >= 0) {
      const float* x = job.user_side.factors.row(user);
      const float* y = job.item_side.factors.row(item);
      const int rank = static_cast<int>(job.user_side.factors.columns);
#pragma unroll 8
      for (int k = lane; k < rank; k += kLanesPerPair) product += x[k] * y[k];
    }
    product = group_sum<kLanesPerPair>(product);
    if (present && lane == 0) job.scores[e] = job.finish(user, item, product);
  }
}

__global__ void __launch_bounds__(kFactorThreads) sum_row_weights_kernel(const SumRowWeights job) {
  const Index warps = grid_threads() / kWarpSize;
  for (Index row = global_thread() / kWarpSize; row < job.totals.size(); row += warps) {
    double total = 0;
    const Index end = job.entries.offsets[row + 1];
    for (Index e = job.entries.offsets[row] + lane_index(); e < end; e += kWarpSize) {
      total += job.entries.weight(e);
    }
    total = group_sum(total);
    if (lane_index() == 0) job.totals[row] = static_cast<float>(total);
  }
}

}  // namespace

void ScorePairs::on_gpu(Queue& queue) const {
  const unsigned blocks = strided_blocks(queue, scores.size(), kFactorThreads / kLanesPerPair);
  launch(queue, score_pairs_kernel, {blocks, kFactorThreads}, *this);
}

void SumRowWeights::on_gpu(Queue& queue) const {
  const unsigned blocks = strided_blocks(queue, totals.size(), kFactorThreads / kWarpSize);
  launch(queue, sum_row_weights_kernel, {blocks, kFactorThreads}, *this);
}

template struct GpuForEach<ScalePenalties>;
template struct GpuForEach<DrawFactors>;
template struct GpuForEach<CopyRows>;
template struct GpuReduce<PenaltyTerm>;
template struct GpuReduce<ErrorTerms>;
template struct GpuReduce<CountUnknown>;

}  // namespace tare::kernels
