// Rotates rows in place. A block keeps some rows in shared memory, and a thread sums 8 of them by
// 4 columns at a time.

#include <algorithm>

#include "als/als.hpp"
#include "device/warp.cuh"

namespace tare::kernels {
namespace {

constexpr int kRotateThreads = 256;
constexpr int kRotatedRows = 8;
constexpr int kHeldFloats = 8192;
constexpr Index kWidestRotated = kHeldFloats / kRotatedRows;

__global__ void __launch_bounds__(kRotateThreads)
    rotate_kernel(const RotateRows job, int block_rows) {
  __shared__ float4 held[kHeldFloats / 4];
  const int quads = static_cast<int>(job.rows.stride) / 4;
  const Index first = Index{blockIdx.x} * block_rows;
  const int count =
      job.rows.rows - first < block_rows ? static_cast<int>(job.rows.rows - first) : block_rows;
  auto* rows = reinterpret_cast<float4*>(job.rows.row(first));
  const auto* basis = reinterpret_cast<const float4*>(job.basis.data());
#pragma unroll 8
  for (auto i = static_cast<int>(threadIdx.x); i < block_rows * quads; i += kRotateThreads) {
    held[i] = i < count * quads ? rows[i] : float4{};
  }
  __syncthreads();
  for (auto tile = static_cast<int>(threadIdx.x); tile < ceil_div(count, kRotatedRows) * quads;
       tile += kRotateThreads) {
    const int row = tile / quads * kRotatedRows;
    const int column = tile % quads;
    float4 sums[kRotatedRows] = {};
#pragma unroll 2
    for (int k = 0; k < quads; ++k) {
      float4 b[4];
#pragma unroll
      for (int j = 0; j < 4; ++j) b[j] = __ldg(basis + (4 * k + j) * quads + column);
#pragma unroll
      for (int r = 0; r < kRotatedRows; ++r) {
        const float4 x = held[(row + r) * quads + k];
        add_scaled(x.x, b[0], sums[r]);
        add_scaled(x.y, b[1], sums[r]);
        add_scaled(x.z, b[2], sums[r]);
        add_scaled(x.w, b[3], sums[r]);
      }
    }
#pragma unroll
    for (int r = 0; r < kRotatedRows; ++r) {
      if (row + r < count) rows[(row + r) * quads + column] = sums[r];
    }
  }
}

}  // namespace

void RotateRows::on_gpu(Queue& queue) const {
  if (rows.rows == 0) return;
  const auto block_rows = static_cast<int>(kWidestRotated / rows.stride) * kRotatedRows;
  launch(queue, rotate_kernel,
         {static_cast<unsigned>(ceil_div(rows.rows, block_rows)), kRotateThreads}, *this,
         block_rows);
}

// The GPU waits while the host finds the eigenvectors, so a larger GPU needs more rows to gain.
bool PaysToRotate::on_gpu(Queue& queue) const {
  return stride <= kWidestRotated && rows >= fixed_rows &&
         rows >= 12 * stride * queue.gpu().multiprocessors;
}

}  // namespace tare::kernels
