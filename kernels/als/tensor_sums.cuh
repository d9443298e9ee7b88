#pragma once

// One row's normal equations, summed on tensor cores by a block of one or two warps.
//
// With z = sqrt(c - alpha) y in half precision, M = Z'Z, and both vectors are further columns of
// that product. All come from the same rounded z, so they are the exact equations of slightly moved
// data, and a row with few entries loses no more than a long one.

#include <cmath>
#include <cstdint>

#include "als/row_solvers.hpp"
#include "device/warp.cuh"

namespace tare::kernels {

/// The fixed factors in half precision, scaled so that no z leaves the format's range.
struct HalfFactors {
  static constexpr float kLargest = 0x1p8F;
  static constexpr float kLargestRoot = 0x1p7F;
  /// c - alpha is taken as at least this share of c, so that an entry's z still carries its target.
  static constexpr float kLeastExcess = 1e-4F;

  const char* rows;
  unsigned row_bytes;
  const float* unit;  ///< y = half * unit
  float weight_unit;  ///< c - alpha = root^2 * weight_unit
  float inverse_weight_unit = 1 / weight_unit;
};

/// A thread's part of the sums, in the tensor cores' layout.
///
/// M is symmetric, so of its tiles of 16 x 16 only half are kept: in each row of tiles, the one on
/// the diagonal and those that follow it, wrapping around. The warps take the rows in turn, and
/// each numbers the rows and columns from its own first row, so all run the same code.
template <int Width>
struct TensorSums {
  static constexpr int kWarps = Width > 64 ? 2 : 1;
  static constexpr int kThreads = kWarps * kWarpSize;
  static constexpr int kSide = Width / 16;  // In tiles.
  static constexpr int kRows = kSide / kWarps;
  static constexpr int kFloats = 8 * (kSide * (kSide + 1) / 2 / kWarps) + 2 * kRows + 2;

  __device__ static int warp() { return kWarps > 1 ? warp_index() : 0; }
  __device__ static constexpr int tiles_in(int row) {
    return kSide / 2 + (2 * row < kRows ? 1 : 0);
  }
  /// The warp's number for the column of a tile. That of tile 0 is also the row's.
  __device__ static constexpr int column_of(int row, int tile) {
    return (kWarps * row + tile) % kSide;
  }
  /// The first element in the column with that number.
  __device__ static int start_of(int column) { return 16 * ((column + warp()) % kSide); }

  float matrix[kRows][kSide / 2 + 1][2][4];
  /// Elements g and g + 8 of each row of tiles: of sum c t y in lane 4 g, of sum c y in the next.
  float vectors[kRows][2];
  RowTotals totals;

  /// Calls `visit(value, i)` on each of the kFloats values.
  template <class Visit>
  __device__ void for_each_value(const Visit& visit) {
    int i = 0;
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
#pragma unroll
      for (int k = 0; k < 8 * tiles_in(row); ++k) visit(matrix[row][k / 8][k / 4 % 2][k % 4], i++);
      visit(vectors[row][0], i++);
      visit(vectors[row][1], i++);
    }
    visit(totals.weight, i++);
    visit(totals.target, i);
  }
};

/// Sums a range of one row's entries. They are gathered into shared memory 32 at a time, a few
/// stages ahead of the products.
template <int Width>
class TensorAccumulator {
  using Sums = TensorSums<Width>;
  static constexpr int kOctets = Width / 8;  // Lanes that gather one factor, 16 bytes each.
  static constexpr int kGroups = Sums::kThreads / kOctets;
  static constexpr int kStaged = kWarpSize;
  static constexpr int kStages = Width == 64 ? 3 : 4;

  // The extra 16 bytes put the rows of an 8 x 8 tile in different banks.
  struct Stage {
    uint4 factors[kStaged][kOctets + 1];
    float weights[kStaged];
    float values[kStaged];
    float biases[kStaged];
  };

  // The further columns, as halves: the targets' in two parts, and two copies of the roots.
  enum Term { high, low, root, root_again };

 public:
  struct Storage {
    Stage stages[kStages];
    alignas(16) std::uint16_t terms[Sums::kWarps][4][kStaged + 8];
  };

  /// The range is not empty.
  __device__ TensorAccumulator(const RowProblems& problems, const HalfFactors& halves,
                               Storage& storage, Index begin, int length)
      : problems_(problems), halves_(halves), storage_(storage), begin_(begin), length_(length) {}

  /// Returns with the storage free for other use.
  __device__ Sums sum() {
    std::int32_t columns[kStages];
#pragma unroll
    for (int s = 0; s < kStages; ++s) columns[s] = column_at(s * kStaged);
#pragma unroll
    for (int s = 0; s < kStages - 1; ++s) gather(storage_.stages[s], s * kStaged, columns[s]);

    std::int32_t column = columns[kStages - 1];
    int spent = kStages - 1;
#pragma unroll 1
    for (int first = 0; first < length_; first += kStaged) {
      await_copies<kStages - 2>();
      __syncthreads();
      gather(storage_.stages[spent], first + (kStages - 1) * kStaged, column);
      column = column_at(first + kStages * kStaged);
      spent = spent + 1 == kStages ? 0 : spent + 1;
      multiply(storage_.stages[spent], length_ - first);
    }
    __syncthreads();
    restore_units();
    return sums_;
  }

 private:
  __device__ static int octet() { return static_cast<int>(threadIdx.x) % kOctets; }
  // A group gathers entries whose columns its own lanes hold.
  __device__ static int entry_of_group(int e) {
    return lane_index() / kOctets * kOctets + Sums::warp() * (kStaged / kGroups) + e;
  }

  // Lanes past the end repeat the last entry, and get no weight.
  __device__ Index entry_at(int first) const {
    const int offset = first + lane_index();
    return begin_ + (offset < length_ ? offset : length_ - 1);
  }

  __device__ std::int32_t column_at(int first) const {
    return problems_.entries.columns[entry_at(first)];
  }

  // Lanes past the stride repeat the factor's start. What is summed from those columns only ever
  // meets the zeros at the end of a vector.
  __device__ const char* own_source() const {
    return halves_.rows + (8 * octet() < problems_.stride() ? sizeof(uint4) * octet() : 0);
  }

  // `column` is that of this lane's entry.
  __device__ void gather(Stage& stage, int first, std::int32_t column) const {
    if (first < length_) {
#pragma unroll
      for (int e = 0; e < kStaged / kGroups; ++e) {
        const auto factor = static_cast<unsigned>(
            __shfl_sync(kAllLanes, column, e + Sums::warp() * (kStaged / kGroups), kOctets));
        copy_async<16>(&stage.factors[entry_of_group(e)][octet()],
                       source_ + std::uint64_t{factor} * halves_.row_bytes);
      }
      const auto copy_one = [&](float* to, Span<const float> from, Index at) {
        if (threadIdx.x < kStaged && !from.empty()) copy_async<4>(to + lane_index(), &from[at]);
      };
      copy_one(stage.weights, problems_.entries.weights, entry_at(first));
      copy_one(stage.values, problems_.entries.values, entry_at(first));
      copy_one(stage.biases, problems_.fixed_biases, column);
    }
    commit_copies();
  }

  // Writes this lane's entry into the warp's terms. Returns the unit of the targets' columns, which
  // is a power of 2 near the largest of them.
  __device__ float write_terms(const Stage& stage, int count) {
    const int e = lane_index();
    const float weight = e >= count ? 0 : problems_.entries.weights.empty() ? 1 : stage.weights[e];
    const float target = (problems_.entries.values.empty() ? 1 : stage.values[e]) - problems_.mean -
                         (problems_.fixed_biases.empty() ? 0 : stage.biases[e]);
    const float excess = fmaxf(weight - problems_.alpha, HalfFactors::kLeastExcess * weight);
    const HalfPair roots = pack_halves(fast_sqrt(excess * halves_.inverse_weight_unit), 0);
    const float rounded_root = unpack_halves(roots).x;
    const float share = excess > 0 ? rounded_root * __fdividef(weight, excess) : 0;
    const float pull = share * target;
    sums_.totals = sums_.totals + RowTotals{share * rounded_root, pull * rounded_root};

    constexpr unsigned kExponent = 0x7f800000;
    const unsigned unit = warp_max(__float_as_uint(pull) & kExponent);
    const float scaled = pull * __uint_as_float(0x7f000000 - unit);
    const HalfPair parts = pack_halves(scaled, scaled - unpack_halves(pack_halves(scaled, 0)).x);
    auto& terms = storage_.terms[Sums::warp()];
    terms[high][e] = static_cast<std::uint16_t>(parts);
    terms[low][e] = static_cast<std::uint16_t>(parts >> 16);
    terms[root][e] = terms[root_again][e] = static_cast<std::uint16_t>(roots);
    __syncwarp();
    return __uint_as_float(unit);
  }

  __device__ void multiply(const Stage& stage, int count) {
    const float unit = write_terms(stage, count);
    // Columns 0 and 1 of `further` are the targets', and all the others are the roots.
    const auto& terms = storage_.terms[Sums::warp()];
    const int column = lane_index() % 8;
    HalfPair further[4];
    HalfPair roots[2][4];
    load_tiles(further, &terms[column < root ? column : root][lane_index() / 8 * 8]);
    load_tiles(roots[0], &terms[root][lane_index() / 8 * 8]);
    load_tiles(roots[1], &terms[root_again][lane_index() / 8 * 8]);

    float products[Sums::kRows][4] = {};
    multiply_16<0>(stage, roots, further, products);
    if (count > 16) multiply_16<1>(stage, roots, further, products);
    const float scale = lane_index() % 4 == 0 ? unit : 0.5F;
#pragma unroll
    for (int row = 0; row < Sums::kRows; ++row) {
      sums_.vectors[row][0] += scale * (products[row][0] + products[row][1]);
      sums_.vectors[row][1] += scale * (products[row][2] + products[row][3]);
    }
  }

  // Transposed, 16 entries by 16 elements are an `a` operand, or two `b` operands whose registers
  // are in another order. Scaling each from its own copy of the roots spares three times as many
  // moves.
  template <int Half>
  __device__ void multiply_16(const Stage& stage, const HalfPair (&roots)[2][4],
                              const HalfPair (&further)[4], float (&products)[Sums::kRows][4]) {
    const uint4* entry = stage.factors[16 * Half + lane_index() / 16 * 8 + lane_index() % 8];
    HalfPair left[Sums::kSide][4];
    HalfPair right[Sums::kSide][2][2];
#pragma unroll
    for (int column = 0; column < Sums::kSide; ++column) {
      HalfPair y[4];
      load_tiles_transposed(y, entry + Sums::start_of(column) / 8 + lane_index() / 8 % 2);
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        left[column][k] = multiply_halves(y[k], roots[0][2 * Half + k / 2]);
        right[column][k % 2][k / 2] = multiply_halves(y[k], roots[1][2 * Half + k / 2]);
      }
    }
#pragma unroll
    for (int row = 0; row < Sums::kRows; ++row) {
      const HalfPair(&z)[4] = left[Sums::column_of(row, 0)];
      mma_16x8x16(products[row], z, {further[2 * Half], further[2 * Half + 1]});
#pragma unroll
      for (int k = 0; k < 2 * Sums::tiles_in(row); ++k) {
        mma_16x8x16(sums_.matrix[row][k / 2][k % 2], z, right[Sums::column_of(row, k / 2)][k % 2]);
      }
    }
  }

  __device__ void restore_units() {
    const float factor_unit = *halves_.unit;
    const float vector_unit = factor_unit * halves_.weight_unit;
    const float matrix_unit = factor_unit * vector_unit;
#pragma unroll
    for (int row = 0; row < Sums::kRows; ++row) {
#pragma unroll
      for (int k = 0; k < 8 * Sums::tiles_in(row); ++k) {
        sums_.matrix[row][k / 8][k / 4 % 2][k % 4] *= matrix_unit;
      }
      for (float& element : sums_.vectors[row]) element *= vector_unit;
    }
    const RowTotals totals = group_sum(sums_.totals);
    sums_.totals = {totals.weight * halves_.weight_unit, totals.target * halves_.weight_unit};
  }

  const RowProblems& problems_;
  const HalfFactors& halves_;
  Storage& storage_;
  Index begin_;
  int length_;
  const char* source_ = own_source();
  Sums sums_ = {};
};

}  // namespace tare::kernels
