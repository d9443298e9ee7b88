#include "cooccurrence/objectives.hpp"
#include "device/elementwise.cuh"
#include "runtime/reductions.hpp"

namespace tare::kernels {
namespace {

constexpr int kPairThreads = 256;

/// A block takes one row, which stays in the cache through its three passes.
__global__ void __launch_bounds__(kPairThreads, 4) softmax_gradient_kernel(SoftmaxGradient op) {
  const Index i = op.first_row + blockIdx.x;
  float* row = op.scores.row(blockIdx.x);
  const Index first = op.counts.first_of_row(i);
  const Index last = op.counts.first_of_row(i + 1);

  float own_highest = row[0];
  for (Index j = threadIdx.x; j < op.scores.columns; j += kPairThreads) {
    own_highest = fmaxf(own_highest, row[j]);
  }
  const auto highest = static_cast<float>(block_sum<kPairThreads>(Extent{0, own_highest}).high);

  double shortfall = 0;
  for (Index e = first + threadIdx.x; e < last; e += kPairThreads) {
    shortfall += op.share(e, e + 1) * (highest - row[op.counts.column(e)]);
  }
  float own_total = 0;
  for (Index j = threadIdx.x; j < op.scores.columns; j += kPairThreads) {
    own_total += expf(row[j] - highest);
  }
  const Sums<2> sums = block_sum<kPairThreads>(Sums<2>{{shortfall, own_total}});
  if (threadIdx.x == 0) op.losses[i] = sums[0] + op.share(first, last) * log(sums[1]);

  const auto scale = static_cast<float>(op.share(first, last) / sums[1]);
  for (Index j = threadIdx.x; j < op.scores.columns; j += kPairThreads) {
    row[j] = scale * expf(row[j] - highest);
  }
  __syncthreads();
  for (Index e = first + threadIdx.x; e < last; e += kPairThreads) {
    row[op.counts.column(e)] -= static_cast<float>(op.share(e, e + 1));
  }
}

}  // namespace

void SoftmaxGradient::on_gpu(Queue& queue) const {
  launch(queue, softmax_gradient_kernel, {static_cast<unsigned>(scores.rows), kPairThreads}, *this);
}

template struct GpuForEach<ListWindowPairs>;
template struct GpuForEach<ListSparse>;
template struct GpuForEach<ListCounts>;
template struct GpuForEach<MarkRuns>;
template struct GpuForEach<WriteRuns>;
template struct GpuForEach<WriteRowOffsets>;
template struct GpuForEach<WriteEntries>;
template struct GpuForEach<AddMargins>;
template struct GpuForEach<DrawPairs>;
template struct GpuForEach<ShiftedPmi>;
template struct GpuForEach<AdamStep>;

}  // namespace tare::kernels
