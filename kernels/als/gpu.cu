// Sends each row to the kernel that suits its length.

#include "als/launches.cuh"
#include "runtime/elementwise.cuh"

namespace tare::kernels {

template struct GpuForEach<LengthKeys>;

namespace {

bool fits_tensor_cores(const Queue& queue, Index stride) {
  return queue.gpu().tensor_cores && stride <= kWidestOnTensorCores;
}

Index longest_for_a_warp(bool tensor_cores, Index stride) {
  return !tensor_cores ? 1024 : stride <= 64 ? 160 : 288;
}

}  // namespace

Index MeasureWorkspace::on_gpu(Queue& queue) const {
  if (exact) return exact_workspace(queue, stride);
  if (stride > kWidestInRegisters) return wide_workspace(queue, stride);
  const bool tensor_cores =
      fits_tensor_cores(queue, stride) && longest_row > longest_for_a_warp(true, stride);
  return tensor_cores ? tensor_workspace(*this) : 0;
}

void RefineRows::on_gpu(Queue& queue) const {
  if (problems.stride() > kWidestInRegisters) return refine_wide(queue, *this);

  // Matrix-free steps gather a row's factors once for each step. Tensor cores gather them once, at
  // half the size, but pay O(rank^2) for each row. They take square roots of c - alpha.
  const bool tensor_cores =
      allow_halves && fits_tensor_cores(queue, problems.stride()) && least_weight >= problems.alpha;
  const Index long_rows =
      order->count_longer_than(longest_for_a_warp(tensor_cores, problems.stride()));
  if (tensor_cores) {
    refine_on_tensor_cores(queue, *this, long_rows);
  } else {
    refine_matrix_free(queue, *this, order->rows.subspan(0, long_rows), true);
  }
  const Index short_rows = order->rows.size() - long_rows;
  refine_matrix_free(queue, *this, order->rows.subspan(long_rows, short_rows), false);
}

}  // namespace tare::kernels
