#pragma once

// The rows that factors are trained on.

#include <cstdint>
#include <vector>

#include "runtime/dispatch.hpp"
#include "runtime/sort.hpp"

namespace tare::kernels {

inline constexpr int kHighestRank = 4096;

/// Factor rows are padded with zeros to this many floats, so that kernels read whole vectors.
constexpr Index padded_rank(Index rank) { return round_up(rank, 16); }

/// A sparse matrix by rows. Empty `values` or `weights` are all 1.
struct WeightedRows {
  Span<const Index> offsets;
  Span<const std::int32_t> columns;
  Span<const float> values;
  Span<const float> weights;

  TARE_HOST_DEVICE Index rows() const { return offsets.size() - 1; }
  TARE_HOST_DEVICE float value(Index entry) const { return values.empty() ? 1 : values[entry]; }
  TARE_HOST_DEVICE float weight(Index entry) const { return weights.empty() ? 1 : weights[entry]; }
};

/// The rows from longest to shortest, so that kernels can be chosen by length and end together.
struct RowOrder {
  RowOrder() = default;
  RowOrder(Queue& queue, Span<const Index> offsets);

  Index count_longer_than(Index length) const;

  Buffer<Position> rows;
  std::vector<std::uint32_t> lengths;  ///< On the host, in the same order.
};

/// Keys that sort rows from longest to shortest.
struct LengthKeys {
  Span<const Index> offsets;
  Span<std::uint32_t> keys;
  TARE_HOST_DEVICE void operator()(Index row) const {
    keys[row] = ~static_cast<std::uint32_t>(offsets[row + 1] - offsets[row]);
  }
};

}  // namespace tare::kernels
