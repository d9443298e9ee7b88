// Sends each row to the kernel that suits its length.

#include "als/launches.cuh"
#include "device/elementwise.cuh"

namespace tare::kernels {

namespace {

bool fits_tensor_cores(const Queue& queue, Index stride) {
  return queue.gpu().tensor_cores && stride <= kWidestOnTensorCores;
}

// Tensor cores take a quarter of the time for each entry, but pay O(rank^2) for each row. So does a
// matrix-free step with a dense B.
Index longest_matrix_free(Index stride, bool dense_background) {
  return stride <= 64 ? 32 : dense_background ? 16 : 64;
}

}  // namespace

Index MeasureWorkspace::on_gpu(Queue& queue) const {
  if (exact) return exact_workspace(queue, stride);
  if (stride > kWidestInRegisters) return wide_workspace(queue, stride);
  const bool tensor_cores =
      fits_tensor_cores(queue, stride) && longest_row > longest_matrix_free(stride, true);
  return tensor_cores ? tensor_workspace(*this) : 0;
}

void RefineRows::on_gpu(Queue& queue) const {
  if (problems.stride() > kWidestInRegisters) return refine_wide(queue, *this);

  // Tensor cores take square roots of c - alpha.
  Index long_rows = 0;
  if (allow_halves && fits_tensor_cores(queue, problems.stride()) &&
      least_weight >= problems.alpha) {
    const bool dense = problems.background.size() > problems.stride();
    long_rows = order->count_longer_than(longest_matrix_free(problems.stride(), dense));
  }
  refine_on_tensor_cores(queue, *this, long_rows);
  refine_matrix_free(queue, *this, long_rows);
}

}  // namespace tare::kernels
