#pragma once

// A fast, inexact product that rules out nearly every (query, item) pair.
//
// Rows are scaled to unit length, so the product of two is their cosine to within a known slack,
// whatever their sizes. A pair passes if (cosine + slack) |query| |item| + bias, which its score
// cannot exceed, beats the worst that the query has kept.

#include <cmath>
#include <cstdint>
#include <cstring>

#include "device/warp.cuh"
#include "topk/topk.hpp"

namespace tare::kernels {

/// Rows are packed in tiles. A warp multiplies two tiles of queries by one of items at a time.
inline constexpr int kPackedRows = 32;
inline constexpr int kScreenQueries = 2 * kPackedRows;
/// A strip of items gives each lane one word of verdicts for each of its queries.
inline constexpr int kStripTiles = 4;
inline constexpr int kStripItems = kStripTiles * kPackedRows;

/// With g = lane / 4 and t = 2 (lane % 4), element [i][j] is for query 8 i + g, and for the item at
/// place 8 (j / 2) + t + j % 2 of the tile.
inline constexpr int kLaneRows = 8;
using LaneCosines = float[kLaneRows][kLaneRows];

/// The item that is packed at `place`. A lane shifts its verdicts in from the low end of a word, so
/// bit b of the word of lane l stands for item 32 (l % 4) + b of the strip.
__device__ inline Index item_packed_at(Index place) {
  const auto in_strip = static_cast<int>(place % kStripItems);
  return place - in_strip + in_strip % 8 / 2 * 32 + 31 - (in_strip / 8 * 2 + in_strip % 2);
}

// The two ways to multiply. Each stores a tile as steps of `kDepth` columns, in 16-byte words that
// a warp loads straight into the registers that need them.

struct HalfProduct {
  static constexpr int kDepth = 16;
  static constexpr int kStepWords = 2 * kWarpSize;
  /// Rounding to half moves each of the two factors by at most 2^-11.
  static constexpr float kRoundingSlack = 0x1p-10F;

  /// A word holds one lane's share of 16 rows: an mma's `a` for queries, and two `b` for items.
  template <bool Items, class Unit>
  __device__ static uint4 pack(int word, const Unit& unit) {
    const int row = word / kWarpSize * 16 + word % kWarpSize / 4;
    const int t = 2 * (word % 4);
    const auto pair = [&](int r, int d) { return pack_halves(unit(r, d), unit(r, d + 1)); };
    const HalfPair later_columns = pair(row, t + 8);
    const HalfPair later_row = pair(row + 8, t);
    return {pair(row, t), Items ? later_columns : later_row, Items ? later_row : later_columns,
            pair(row + 8, t + 8)};
  }

  __device__ static void add_step(const uint4* queries, const uint4* more_queries,
                                  const uint4* items, LaneCosines& sums) {
    const uint4 x[2] = {__ldg(items + lane_index()), __ldg(items + kWarpSize + lane_index())};
#pragma unroll
    for (int i = 0; i < kLaneRows; i += 2) {
      const uint4 q =
          __ldg((i < 4 ? queries : more_queries) + i % 4 / 2 * kWarpSize + lane_index());
      const HalfPair a[4] = {q.x, q.y, q.z, q.w};
#pragma unroll
      for (int j = 0; j < kLaneRows; j += 2) {
        const uint4 word = x[j / 4];
        const HalfPair b[2] = {j % 4 == 0 ? word.x : word.z, j % 4 == 0 ? word.y : word.w};
        float c[4] = {sums[i][j], sums[i][j + 1], sums[i + 1][j], sums[i + 1][j + 1]};
        mma_16x8x16(c, a, b);
#pragma unroll
        for (int e = 0; e < 4; ++e) sums[i + e / 2][j + e % 2] = c[e];
      }
    }
  }
};

struct FloatProduct {
  static constexpr int kDepth = 1;
  static constexpr int kStepWords = kPackedRows / 4;
  static constexpr float kRoundingSlack = 0;

  /// A word holds one column of four of a lane's rows.
  template <bool Items, class Unit>
  __device__ static uint4 pack(int word, const Unit& unit) {
    const auto bits = [&](int e) {
      const int row = Items ? word / 4 * 16 + e / 2 * 8 + word % 4 * 2 + e % 2 : 8 * e + word;
      return __float_as_uint(unit(row, 0));
    };
    return {bits(0), bits(1), bits(2), bits(3)};
  }

  __device__ static void add_step(const uint4* queries, const uint4* more_queries,
                                  const uint4* items, LaneCosines& sums) {
    const int g = lane_index() / 4;
    const int quarter = lane_index() % 4;
    const uint4 words[4] = {__ldg(queries + g), __ldg(more_queries + g), __ldg(items + quarter),
                            __ldg(items + 4 + quarter)};
    float values[2 * kLaneRows];
    memcpy(values, words, sizeof values);
#pragma unroll
    for (int i = 0; i < kLaneRows; ++i) {
#pragma unroll
      for (int j = 0; j < kLaneRows; ++j) sums[i][j] += values[i] * values[kLaneRows + j];
    }
  }
};

template <class Product>
TARE_HOST_DEVICE int tile_words(Index rank) {
  return static_cast<int>(ceil_div(rank, Product::kDepth)) * Product::kStepWords;
}

/// Tiles of unit rows, and each row's (length, bias).
struct PackedUnits {
  uint4* units;
  float2* terms;
};

/// Screens the items of one strip against `kScreenQueries` queries, whose `limits` are their
/// lengths and the scores to beat. Gives each lane a word of verdicts for each of its queries.
template <class Product>
__device__ void screen_strip(const uint4* queries, const float2* limits, const PackedUnits& items,
                             int strip, Index rank, unsigned (&passed)[kLaneRows]) {
  const int words = tile_words<Product>(rank);
  // What float sums of `rank` products can lose, here and in the exact score, as a share of the
  // product of the lengths. It allows for tensor cores, which truncate.
  const float slack = Product::kRoundingSlack + static_cast<float>(rank + 16) * 0x1p-22F;
#pragma unroll 1
  for (int tile = strip * kStripTiles; tile < (strip + 1) * kStripTiles; ++tile) {
    const uint4* units = items.units + Index{tile} * words;
    const auto* terms = reinterpret_cast<const float4*>(items.terms + tile * Index{kPackedRows});
    float4 pairs[kLaneRows / 2];
#pragma unroll
    for (int p = 0; p < kLaneRows / 2; ++p) pairs[p] = __ldg(terms + 4 * p + lane_index() % 4);
    LaneCosines cosines = {};
#pragma unroll 2
    for (int word = 0; word < words; word += Product::kStepWords) {
      Product::add_step(queries + word, queries + words + word, units + word, cosines);
    }
#pragma unroll
    for (int i = 0; i < kLaneRows; ++i) {
      const float2 limit = limits[kLaneRows * i + lane_index() / 4];
#pragma unroll
      for (int j = 0; j < kLaneRows; ++j) {
        const float length = j % 2 == 0 ? pairs[j / 2].x : pairs[j / 2].z;
        const float bias = j % 2 == 0 ? pairs[j / 2].y : pairs[j / 2].w;
        const float bound = fmaf(fmaf(cosines[i][j], length, slack * length), limit.x, bias);
        // The sign is set only if the bound is higher. Kept items come earlier, so they win a tie.
        passed[i] = passed[i] << 1 | __float_as_uint(limit.y - bound) >> 31;
      }
    }
  }
}

}  // namespace tare::kernels
