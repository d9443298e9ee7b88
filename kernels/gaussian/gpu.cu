// K v from differences in float: for the rows that lie far out, and for GPUs without tensor cores.

#include "gaussian/ceiling.hpp"
#include "gaussian/parts.cuh"
#include "points/rows.hpp"

namespace tare::kernels {
namespace {

constexpr int kTile = 64;  // Rows, and columns, of a block's tile.
constexpr int kDepth = 16;
constexpr int kThreadRows = 8;
constexpr int kThreadColumns = 4;
constexpr int kLanesPerRow = kTile / kThreadColumns;
constexpr int kTilesPerFloatSum = 32;
static_assert(kTile / kThreadRows * kLanesPerRow == kProductThreads);

// Features by point. The padding spreads a point's features over the banks as they are stored.
using Slab = float[kDepth][kTile + 4];

// Stores `kDepth` features of a tile's points, where `point(p)` is the index of the p-th.
template <class Points>
__device__ void load_slab(MatrixSpan<const float> given, Index first_feature, const Points& point,
                          Slab& slab) {
  const int k = static_cast<int>(threadIdx.x) % kDepth;
  if (first_feature + k >= given.columns) return;
#pragma unroll
  for (int pass = 0; pass < kTile * kDepth / kProductThreads; ++pass) {
    const int p = (pass * kProductThreads + static_cast<int>(threadIdx.x)) / kDepth;
    slab[k][p] = given(point(p), first_feature + k);
  }
}

__device__ void add_squares(const float* rows, const float* columns,
                            float (&squares)[kThreadRows][kThreadColumns]) {
  const float4 upper = reinterpret_cast<const float4*>(rows)[0];
  const float4 lower = reinterpret_cast<const float4*>(rows)[1];
  const float4 across = *reinterpret_cast<const float4*>(columns);
  const float x[kThreadRows] = {upper.x, upper.y, upper.z, upper.w,
                                lower.x, lower.y, lower.z, lower.w};
  const float y[kThreadColumns] = {across.x, across.y, across.z, across.w};
#pragma unroll
  for (int r = 0; r < kThreadRows; ++r) {
#pragma unroll
    for (int c = 0; c < kThreadColumns; ++c) squares[r][c] += (x[r] - y[c]) * (x[r] - y[c]);
  }
}

template <int Vectors>
__global__ void __launch_bounds__(kProductThreads)
    differences_kernel(GaussianProduct product, Index first_vector, PartialSums out) {
  alignas(16) __shared__ Slab row_slab;
  alignas(16) __shared__ Slab column_slab;
  const int own_row = static_cast<int>(threadIdx.x) / kLanesPerRow * kThreadRows;
  const int own_column = static_cast<int>(threadIdx.x) % kLanesPerRow * kThreadColumns;
  const Index first_row = Index{blockIdx.x} * kTile;
  const Index dimension = product.left.given.columns;
  const Index begin = blockIdx.y * out.slice_columns;
  const Index end = std::min(begin + out.slice_columns, product.vectors.rows);
  const float decay = product.left.decay();

  float sums[kThreadRows][Vectors] = {};
  for (Index first = begin; first < end; first += kTile) {
    // Tiles at the edge repeat their last point, whose sums are dropped or whose value is 0.
    const auto row = [&](int p) { return product.rows[std::min(first_row + p, out.rows - 1)]; };
    const auto column = [&](int p) { return std::min(first + p, end - 1); };
    float squares[kThreadRows][kThreadColumns] = {};
    for (Index feature = 0; feature < dimension; feature += kDepth) {
      __syncthreads();
      if (first == begin || dimension > kDepth)
        load_slab(product.left.given, feature, row, row_slab);
      load_slab(product.right.given, feature, column, column_slab);
      __syncthreads();
      const auto depth = static_cast<int>(std::min(dimension - feature, Index{kDepth}));
#pragma unroll 4
      for (int k = 0; k < depth; ++k) {
        add_squares(&row_slab[k][own_row], &column_slab[k][own_column], squares);
      }
    }
#pragma unroll
    for (int c = 0; c < kThreadColumns; ++c) {
#pragma unroll
      for (auto& terms : squares) terms[c] = fast_exp2(decay * terms[c]);
#pragma unroll
      for (int m = 0; m < Vectors; ++m) {
        const float value = vector_value(product.vectors, first + own_column + c, first_vector + m);
#pragma unroll
        for (int r = 0; r < kThreadRows; ++r) sums[r][m] += value * squares[r][c];
      }
    }
    if ((first / kTile + 1) % kTilesPerFloatSum == 0 || first + kTile >= end) {
#pragma unroll
      for (int r = 0; r < kThreadRows; ++r)
        out.flush<kLanesPerRow>(first_row + own_row + r, sums[r]);
    }
  }
}

template <int Vectors>
void multiply_by_differences(Queue& queue, GaussianProduct product) {
  product.near = false;
  const auto launch_pass = [&](dim3 blocks, const PartialSums& sums, Index first_vector) {
    launch(queue, differences_kernel<Vectors>, {blocks, kProductThreads}, product, first_vector,
           sums);
  };
  for_each_pass(queue, product, Vectors, kTile, kTile, launch_pass);
}

struct FinishEntry {
  FinishGram gram;
  __device__ void operator()(Index entry) const {
    const Index i = entry / gram.out.columns;
    const Index j = entry % gram.out.columns;
    gram.out(i, j) = fast_exp2(gram.exponent(i, j));
  }
};

struct RepeatOnOne {
  RepeatExp2 job;
  __device__ void operator()(Index i) const {
    float x = job.values[i];
#pragma unroll 16
    for (int step = 0; step < job.steps; ++step) x = fast_exp2(-x);
    job.values[i] = x;
  }
};

}  // namespace

void GaussianProduct::on_gpu(Queue& queue) const {
  if (near && queue.gpu().tensor_cores) return multiply_on_tensor_cores(queue, *this);
  if (vectors.columns == 1) return multiply_by_differences<1>(queue, *this);
  multiply_by_differences<kVectorsPerPass>(queue, *this);
}

void FinishGram::on_gpu(Queue& queue) const {
  launch_for_each(queue, out.rows * out.columns, FinishEntry{*this});
}

void RepeatExp2::on_gpu(Queue& queue) const {
  launch_for_each(queue, values.size(), RepeatOnOne{*this});
}

template struct GpuForEach<FindPointOffsets>;
template struct GpuForEach<StoreScaled>;
template struct GpuForEach<MarkFar>;
template struct GpuForEach<DirectGram>;

}  // namespace tare::kernels
