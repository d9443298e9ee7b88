// K v on tensor cores, for near rows.

#include "gaussian/fragments.cuh"

namespace tare::kernels {
namespace {

constexpr int kGroupsPerFloatSum = 128;

// h and the vectors' values, for the two columns that a lane holds of each product.
template <int Vectors>
struct alignas(16) ColumnPair {
  float2 offsets;
  float2 values[Vectors];
};

template <int Vectors>
struct PackColumns {
  Span<const float> offsets;
  MatrixSpan<const double> vectors;
  Index first_vector;
  Span<ColumnPair<Vectors>> out;

  __device__ float offset(Index j) const { return j < offsets.size() ? offsets[j] : kOutOfReach; }

  __device__ void operator()(Index i) const {
    ColumnPair<Vectors> pair{{offset(2 * i), offset(2 * i + 1)}};
#pragma unroll
    for (int m = 0; m < Vectors; ++m) {
      pair.values[m] = {vector_value(vectors, 2 * i, first_vector + m),
                        vector_value(vectors, 2 * i + 1, first_vector + m)};
    }
    out[i] = pair;
  }
};

// Adds the batch of columns that starts at `group` to the lane's sums.
template <class Tile, int Vectors>
__device__ void add_batch(const WarpRows<Tile>& rows, const Fragment* columns, Index group,
                          const ColumnPair<Vectors>* pairs,
                          float (&sums)[Tile::kRowGroups][Vectors]) {
  ColumnPair<Vectors> pair[Tile::kGroups];
  float exponents[Tile::kGroups][Tile::kTiles][4];
#pragma unroll
  for (int g = 0; g < Tile::kGroups; ++g) {
    pair[g] = pairs[g * kLanesPerPoint];
#pragma unroll
    for (float (&tile)[4] : exponents[g]) {  // The row's own h is left for the very end.
      tile[0] = tile[2] = pair[g].offsets.x;
      tile[1] = tile[3] = pair[g].offsets.y;
    }
  }
  rows.add_dots(columns, group, exponents);
#pragma unroll
  for (int g = 0; g < Tile::kGroups; ++g) {
#pragma unroll
    for (int r = 0; r < Tile::kRowGroups; ++r) {
      const float first = fast_exp2(exponents[g][r / 2][2 * (r % 2)]);
      const float second = fast_exp2(exponents[g][r / 2][2 * (r % 2) + 1]);
#pragma unroll
      for (int m = 0; m < Vectors; ++m) {
        sums[r][m] =
            fmaf(pair[g].values[m].x, first, fmaf(pair[g].values[m].y, second, sums[r][m]));
      }
    }
  }
}

template <class Tile, int Vectors>
__global__ void __launch_bounds__(kProductThreads)
    tensor_kernel(const Fragment* __restrict__ rows, const Fragment* __restrict__ columns,
                  const ColumnPair<Vectors>* __restrict__ pairs, Index column_groups, int steps,
                  PartialSums out) {
  const Index row_group = (Index{blockIdx.x} * kProductWarps + warp_index()) * Tile::kRowGroups;
  if (row_group * kGroupPoints >= out.rows) return;
  const WarpRows<Tile> own(rows, row_group, steps);

  const Index slice_groups = out.slice_columns / kGroupPoints;
  const Index begin = blockIdx.y * slice_groups;
  const Index end = std::min(begin + slice_groups, column_groups);
  float sums[Tile::kRowGroups][Vectors] = {};
  for (Index first = begin; first < end; first += kGroupsPerFloatSum) {
    const auto count = static_cast<int>(std::min(end - first, Index{kGroupsPerFloatSum}));
#pragma unroll(Tile::kSteps > 0 && Vectors == 1 ? 2 : 1)
    for (int g = 0; g < count; g += Tile::kGroups) {
      add_batch(own, columns, first + g,
                pairs + (first + g) * kLanesPerPoint + lane_index() % kLanesPerPoint, sums);
    }
#pragma unroll
    for (int r = 0; r < Tile::kRowGroups; ++r) {
      const Index place = (row_group + r) * kGroupPoints + lane_index() / kLanesPerPoint;
      out.flush<kLanesPerPoint>(place, sums[r]);
    }
  }
}

template <class Tile, int Vectors>
void multiply_with(Queue& queue, const GaussianProduct& product, int steps) {
  constexpr Index kBatchColumns = Tile::kGroups * kGroupPoints;
  const Index padded_rows = round_up(product.rows.size(), Tile::kBlockRows);
  const Index padded_columns = round_up(product.vectors.rows, kBatchColumns);
  const Buffer<Fragment> rows = packed(queue, product.left, product.rows, padded_rows, steps);
  const Buffer<Fragment> columns = packed(queue, product.right, {}, padded_columns, steps);
  const Buffer<ColumnPair<Vectors>> pairs(queue, padded_columns / 2);
  const auto launch_pass = [&](dim3 blocks, const PartialSums& sums, Index first_vector) {
    launch_for_each(
        queue, pairs.size(),
        PackColumns<Vectors>{product.right.offsets, product.vectors, first_vector, pairs});
    launch(queue, tensor_kernel<Tile, Vectors>, {blocks, kProductThreads}, rows.data(),
           columns.data(), pairs.data(), padded_columns / kGroupPoints, steps, sums);
  };
  for_each_pass(queue, product, Vectors, Tile::kBlockRows, kBatchColumns, launch_pass);
}

}  // namespace

void multiply_on_tensor_cores(Queue& queue, const GaussianProduct& product) {
  with_warp_tile(product.left.given.columns, [&]<class Tile>(Tile, int steps) {
    if (product.vectors.columns == 1) return multiply_with<Tile, 1>(queue, product, steps);
    multiply_with<Tile, kVectorsPerPass>(queue, product, steps);
  });
}

}  // namespace tare::kernels
