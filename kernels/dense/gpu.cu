#include <algorithm>
#include <bit>

#include "dense/cg.hpp"
#include "dense/dense.hpp"
#include "dense/linear.hpp"
#include "device/elementwise.cuh"

namespace tare::kernels {
namespace {

constexpr int kDenseThreads = 256;

// One lane's share of a row's dot product, when `lanes` lanes take its entries in turn.

__device__ double partial_dot(const MatrixVector& product, Index row, int lane, int lanes) {
  double sum = 0;
  for (Index j = lane; j < product.matrix.columns; j += lanes) {
    sum += product.matrix(row, j) * product.vector[j];
  }
  return sum;
}

__device__ double partial_dot(const SparseMatrixVector& product, Index row, int lane, int lanes) {
  const SparseSpan& matrix = product.matrix;
  double sum = 0;
  for (Index e = matrix.offsets[row] + lane; e < matrix.offsets[row + 1]; e += lanes) {
    const double entry = matrix.values[e];
    sum += (product.squared ? entry * entry : entry) * product.vector[matrix.columns[e]];
  }
  return sum;
}

// `Lanes` threads a row: part of a warp, a warp or the whole block.
template <int Lanes, class Product>
__global__ void __launch_bounds__(kDenseThreads) row_dots_kernel(Product product) {
  constexpr int kRows = kDenseThreads / Lanes;
  const int lane = static_cast<int>(threadIdx.x) % Lanes;
  const Index rows = product.out.size();
  for (Index first = Index{blockIdx.x} * kRows; first < rows; first += Index{gridDim.x} * kRows) {
    const Index row = first + threadIdx.x / Lanes;
    double sum = row < rows ? partial_dot(product, row, lane, Lanes) : 0;
    if constexpr (Lanes > kWarpSize) {
      sum = block_sum<kDenseThreads>(sum);
    } else {
      sum = group_sum<Lanes>(sum);
    }
    if (lane == 0 && row < rows) product.out[row] = sum;
  }
}

template <int Lanes, class Product>
void launch_row_dots(Queue& queue, const Product& product) {
  const unsigned blocks = strided_blocks(queue, product.out.size(), kDenseThreads / Lanes);
  launch(queue, row_dots_kernel<Lanes, Product>, {blocks, kDenseThreads}, product);
}

template <class Product>
void row_dots(Queue& queue, const Product& product, Index entries) {
  if (product.out.empty()) return;
  const Index mean_length = entries / product.out.size();
  if (mean_length <= kWarpSize) return launch_row_dots<4>(queue, product);
  if (mean_length <= 4 * kDenseThreads) return launch_row_dots<kWarpSize>(queue, product);
  launch_row_dots<kDenseThreads>(queue, product);
}

// A block reads `width` columns of kDenseThreads / width rows at a time, so that narrow matrices
// are read in whole lines too. Block (x, y) sums its rows of strip x into row y of `parts`.
__global__ void __launch_bounds__(kDenseThreads)
    column_sums_kernel(VectorMatrix product, int width, MatrixSpan<double> parts) {
  __shared__ double sums[kDenseThreads];
  const int thread = static_cast<int>(threadIdx.x);
  const int height = kDenseThreads / width;
  const Index column = Index{blockIdx.x} * width + thread % width;
  double sum = 0;
  if (column < parts.columns) {
#pragma unroll 4
    for (Index row = Index{blockIdx.y} * height + thread / width; row < product.matrix.rows;
         row += Index{gridDim.y} * height) {
      const double entry = product.matrix(row, column);
      sum += product.vector[row] * (product.squared ? entry * entry : entry);
    }
  }
  sums[thread] = sum;
  __syncthreads();
  if (thread >= width || column >= parts.columns) return;
  for (int row = 1; row < height; ++row) sum += sums[row * width + thread];
  parts(blockIdx.y, column) = sum;
}

}  // namespace

void MatrixVector::on_gpu(Queue& queue) const {
  row_dots(queue, *this, matrix.rows * matrix.columns);
}

void SparseMatrixVector::on_gpu(Queue& queue) const {
  row_dots(queue, *this, matrix.values.size());
}

void VectorMatrix::on_gpu(Queue& queue) const {
  if (out.empty()) return;
  constexpr Index kRowsPerThread = 16;
  const auto width =
      static_cast<int>(std::bit_ceil<unsigned>(std::min<Index>(out.size(), kDenseThreads)));
  const auto strips = static_cast<unsigned>(ceil_div(out.size(), width));
  const unsigned slabs = strided_blocks(queue, matrix.rows, kRowsPerThread * kDenseThreads / width);
  const Buffer<double> storage(queue, slabs * out.size());
  const MatrixSpan<double> parts = as_matrix(storage, out.size());
  launch(queue, column_sums_kernel, {{strips, slabs}, kDenseThreads}, *this, width, parts);
  for_each(queue, out.size(), AddParts{parts, out});
}

template struct GpuReduce<Dot<float>>;
template struct GpuReduce<Dot<double>>;
template struct GpuReduce<Total<float>>;
template struct GpuReduce<Total<double>>;
template struct GpuForEach<AddScaled<float>>;
template struct GpuForEach<AddScaled<double>>;
template struct GpuForEach<Rescale<float>>;
template struct GpuForEach<Rescale<double>>;
template struct GpuForEach<Rescale<float, double>>;
template struct GpuForEach<Rescale<double, float>>;
template struct GpuForEach<AddParts>;

template struct GpuReduce<CgStart<float>>;
template struct GpuReduce<CgStart<double>>;
template struct GpuReduce<CgAdvance<float>>;
template struct GpuReduce<CgAdvance<double>>;
template struct GpuForEach<CgTurn<float>>;
template struct GpuForEach<CgTurn<double>>;

template struct GpuReduce<DifferentiateLoss>;
template struct GpuReduce<LossAlong>;
template struct GpuForEach<FinishScores>;

}  // namespace tare::kernels
