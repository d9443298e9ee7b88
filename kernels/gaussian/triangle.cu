// The upper triangle of K v on tensor cores. Block (x, y) takes a band of rows, and every
// gridDim.y-th stretch of the columns from the diagonal on.

#include <algorithm>

#include "device/scattered_sum.cuh"
#include "gaussian/fragments.cuh"
#include "gaussian/symmetric.hpp"

namespace tare::kernels {
namespace {

// A lane holds two columns of a group. Of these many groups, each lane ends with one column's sum.
constexpr int kSharedGroups = kWarpSize / kGroupPoints;
constexpr int kStretchColumns = 1024;  // What a row adds up in float.

// Adds the 32 columns from `first` to the rows' sums. Returns the sum down one of the columns.
template <class Tile>
__device__ float add_both_ways(const WarpRows<Tile>& rows, const Fragment* points,
                               const float* weights, Index first,
                               const float (&row_weights)[Tile::kRowGroups],
                               float (&row_sums)[Tile::kRowGroups]) {
  const auto* pairs = reinterpret_cast<const float2*>(weights + first);
  float column_sums[2 * kSharedGroups] = {};
#pragma unroll
  for (int batch = 0; batch < kSharedGroups; batch += Tile::kGroups) {
    typename WarpRows<Tile>::Dots dots = {};
    rows.add_dots(points, first / kGroupPoints + batch, dots);
#pragma unroll
    for (int g = batch; g < batch + Tile::kGroups; ++g) {
      const float2 pair = __ldg(pairs + g * kLanesPerPoint + lane_index() % kLanesPerPoint);
#pragma unroll
      for (int r = 0; r < Tile::kRowGroups; ++r) {
        const float left = fast_exp2(dots[g - batch][r / 2][2 * (r % 2)]);
        const float right = fast_exp2(dots[g - batch][r / 2][2 * (r % 2) + 1]);
        row_sums[r] = fmaf(pair.x, left, fmaf(pair.y, right, row_sums[r]));
        column_sums[2 * g] = fmaf(row_weights[r], left, column_sums[2 * g]);
        column_sums[2 * g + 1] = fmaf(row_weights[r], right, column_sums[2 * g + 1]);
      }
    }
  }
  return scattered_sum<kLanesPerPoint>(column_sums);
}

template <class Tile>
__global__ void __launch_bounds__(kProductThreads)
    triangle_kernel(const Fragment* __restrict__ points, int steps, TriangleProduct product) {
  const Index count = product.totals.size();
  const Index band = product.band_start(blockIdx.x, Tile::kBlockRows);
  const Index first_row = band + warp_index() * (Tile::kRowGroups * kGroupPoints);
  Index begin = band + Index{blockIdx.y} * kStretchColumns;
  if (first_row >= count || begin >= count) return;

  const WarpRows<Tile> rows(points, first_row / kGroupPoints, steps);
  const int own_row = lane_index() / kLanesPerPoint;
  const int own_column =
      own_row / 2 * kGroupPoints + 2 * (lane_index() % kLanesPerPoint) + own_row % 2;
  float row_weights[Tile::kRowGroups];
#pragma unroll
  for (int r = 0; r < Tile::kRowGroups; ++r) {
    row_weights[r] = product.weights[first_row + r * kGroupPoints + own_row];
  }

  for (; begin < count; begin += Index{gridDim.y} * kStretchColumns) {
    const Index end = std::min(begin + kStretchColumns, count);
    float row_sums[Tile::kRowGroups] = {};
#pragma unroll 1
    for (Index first = begin; first < end; first += kWarpSize) {
      const float sum =
          add_both_ways(rows, points, product.weights.data(), first, row_weights, row_sums);
      // The square on the diagonal is computed whole.
      if (first >= band + Tile::kBlockRows) product.add(first + own_column, sum);
    }
#pragma unroll
    for (int r = 0; r < Tile::kRowGroups; ++r) {
      const float sum = group_sum<kLanesPerPoint>(row_sums[r]);
      if (lane_index() % kLanesPerPoint == 0) {
        product.add(first_row + r * kGroupPoints + own_row, sum);
      }
    }
  }
}

}  // namespace

void TriangleProduct::on_gpu(Queue& queue) const {
  // Bands differ in length, so it takes many waves of blocks to end together.
  constexpr Index kBlocksPerMultiprocessor = 256;
  with_warp_tile(points.given.columns, [&]<class Tile>(Tile, int steps) {
    static_assert(kPadding % Tile::kBlockRows == 0 && kShareRows % Tile::kBlockRows == 0);
    const Index bands = own_bands(Tile::kBlockRows);
    if (bands == 0) return;
    const Index slices =
        std::min(ceil_div(rows.size(), kStretchColumns),
                 ceil_div(kBlocksPerMultiprocessor * queue.gpu().multiprocessors, bands));
    const Buffer<Fragment> fragments = packed(queue, points, rows, weights.size(), steps);
    launch(queue, triangle_kernel<Tile>,
           {dim3(static_cast<unsigned>(bands), static_cast<unsigned>(slices)), kProductThreads},
           fragments.data(), steps, *this);
  });
}

template struct GpuReduce<SumListedSizes>;
template struct GpuForEach<WeighListed>;
template struct GpuForEach<AddTriangle>;

}  // namespace tare::kernels
