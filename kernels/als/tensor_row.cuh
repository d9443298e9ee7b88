#pragma once

// The `System` of refine_row() over finished sums. The matrix never leaves the tensor cores'
// accumulator registers: M p is taken from there.

#include "als/tensor_sums.cuh"

namespace tare::kernels {

/// Thread t holds elements 2 t and 2 t + 1 of each vector, and threads past the end hold zeros.
template <int Width>
class TensorRow {
  using Sums = TensorSums<Width>;
  // An element of M p has a term from each of the 4 lanes that share a row of a tile, and by
  // symmetry one from each of the 8 lanes of each warp that share a column.
  static constexpr int kTerms = 4 + 8 * Sums::kWarps;

 public:
  struct Storage {
    alignas(8) float direction[Width];
    alignas(8) float terms[kTerms][Width + 8];  // The extra floats spread a tile over the banks.
  };

  /// Adds B to the sums, unless it is diagonal.
  __device__ TensorRow(const RowProblems& problems, Sums& sums, Storage& storage)
      : sums_(sums), storage_(storage), stride_(problems.stride()) {
    if (problems.background_is_diagonal()) {
      diagonal_ = load(problems.background.data());
    } else if (!problems.background.empty()) {
      add_background(problems.background.data(), sums);
    }
  }

  __device__ float2 load(const float* vector) const {
    return element() < stride_ ? pair_at(vector + element()) : float2{};
  }

  __device__ void store(float* vector, float2 pair) const {
    if (element() < stride_) pair_at(vector + element()) = pair;
  }

  __device__ RowTotals start(float2 x, float2& q, float2& s) const {
#pragma unroll
    for (int row = 0; row < Sums::kRows; ++row) store_row_terms(row, sums_.vectors[row]);
    __syncthreads();
    const float2 right = load(storage_.terms[0]);
    s = load(storage_.terms[1]);
    multiply(x, q);
    combine(q, 1, q, -1, right);
    return sums_.totals;
  }

  __device__ void multiply(float2 p, float2& q) const {
    if (element() < Width) pair_at(storage_.direction + element()) = p;
    __syncthreads();
    write_terms();
    __syncthreads();
    q = {diagonal_.x * p.x, diagonal_.y * p.y};
#pragma unroll
    for (const auto& terms : storage_.terms) combine(q, 1, q, 1, load(terms));
  }

  __device__ static float dot(float2 u, float2 v) {
    const float part = u.x * v.x + u.y * v.y;
    if constexpr (Sums::kWarps == 1) return group_sum(part);
    return block_sum<Sums::kThreads>(part);
  }

  __device__ static void combine(float2& out, float a, float2 u, float b, float2 v) {
    out = {a * u.x + b * v.x, a * u.y + b * v.y};
  }

 private:
  __device__ static int element() { return 2 * static_cast<int>(threadIdx.x); }
  __device__ static float2& pair_at(float* at) { return *reinterpret_cast<float2*>(at); }
  __device__ static float2 pair_at(const float* at) { return *reinterpret_cast<const float2*>(at); }

  // This lane's first row in a row of tiles, and its first column in a column of them.
  __device__ static int own_row(int row) {
    return Sums::start_of(Sums::column_of(row, 0)) + lane_index() / 4;
  }
  __device__ static int own_column(int column) {
    return Sums::start_of(column) + 2 * (lane_index() % 4);
  }

  __device__ void add_background(const float* background, Sums& sums) const {
#pragma unroll
    for (int row = 0; row < Sums::kRows; ++row) {
#pragma unroll
      for (int tile = 0; tile < Sums::tiles_in(row); ++tile) {
        const int column = own_column(Sums::column_of(row, tile));
        const bool inside = own_row(row) < stride_ && column < stride_;
        const int corner = own_row(row) * stride_ + column;
#pragma unroll
        for (int k = 0; k < 4; ++k) {
          const float2 pair =
              inside ? pair_at(background + corner + 8 * (k % 2 * stride_ + k / 2)) : float2{};
          sums.matrix[row][tile][k / 2][k % 2 * 2] += pair.x;
          sums.matrix[row][tile][k / 2][k % 2 * 2 + 1] += pair.y;
        }
      }
    }
  }

  __device__ void store_row_terms(int row, const float (&pair)[2]) const {
    float* terms = storage_.terms[lane_index() % 4] + own_row(row);
    terms[0] = pair[0];
    terms[8] = pair[1];
  }

  __device__ void write_terms() const {
    const float* p = storage_.direction;
    float at_rows[Sums::kRows][2];
    float by_rows[Sums::kRows][2] = {};
#pragma unroll
    for (int k = 0; k < 2 * Sums::kRows; ++k) at_rows[k / 2][k % 2] = p[own_row(k / 2) + k % 2 * 8];
#pragma unroll
    for (int k = 0; k < 2 * Sums::kSide; ++k) {
      const int column = own_column(k / 2) + k % 2 * 8;
      const float2 at_columns = pair_at(p + column);
      float2 by_columns{};
#pragma unroll
      for (int row = 0; row < Sums::kRows; ++row) {
        const int tile = (k / 2 + Sums::kSide - Sums::column_of(row, 0)) % Sums::kSide;
        if (tile >= Sums::tiles_in(row)) continue;
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          const float* m = &sums_.matrix[row][tile][k % 2][2 * half];
          by_rows[row][half] =
              fmaf(m[0], at_columns.x, fmaf(m[1], at_columns.y, by_rows[row][half]));
          if (tile == 0) continue;
          by_columns.x += m[0] * at_rows[row][half];
          by_columns.y += m[1] * at_rows[row][half];
        }
      }
      pair_at(storage_.terms[4 + threadIdx.x / 4] + column) = by_columns;
    }
#pragma unroll
    for (int row = 0; row < Sums::kRows; ++row) store_row_terms(row, by_rows[row]);
  }

  const Sums& sums_;
  Storage& storage_;
  int stride_;
  float2 diagonal_ = {};
};

}  // namespace tare::kernels
