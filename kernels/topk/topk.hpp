#pragma once

// The best few items for each query by inner product, without the matrix of all scores.

#include <cmath>
#include <cstdint>
#include <limits>

#include "runtime/dispatch.hpp"
#include "sparse/item_sets.hpp"

namespace tare::kernels {

/// The score of an item that is never returned.
inline constexpr float kNoScore = -std::numeric_limits<float>::infinity();

struct ItemSketch;

/// score(q, j) = scales[j] (queries[q] . items[j]) + biases[j], over the items that q may have.
/// The matrices are finite, have equally many columns, and need no padding or alignment.
/// Every span may be empty.
struct Search {
  MatrixSpan<const float> queries;
  MatrixSpan<const float> items;
  Span<const float> biases;
  Span<const float> scales;
  Span<const std::uint8_t> allowed;  ///< Zero for an item that no query may have.
  ItemSets excluded;                 ///< What each row of `queries` may not have.
  Span<const std::int32_t> chosen;   ///< The rows of `queries` to answer; empty for all of them.
  /// Optional, in host memory: lets one query on the CPU pass over most items. See sketch.hpp.
  const ItemSketch* sketch = nullptr;

  TARE_HOST_DEVICE Index query_count() const {
    return chosen.empty() ? queries.rows : chosen.size();
  }
  TARE_HOST_DEVICE Index row_of(Index query) const {
    return chosen.empty() ? query : chosen[query];
  }
  TARE_HOST_DEVICE float scale_of(Index item) const { return scales.empty() ? 1 : scales[item]; }
  TARE_HOST_DEVICE float bias_of(Index item) const {
    if (!allowed.empty() && allowed[item] == 0) return kNoScore;
    return biases.empty() ? 0 : biases[item];
  }
};

/// Writes each query's `count` best items, best first, with ties going to the lower index. Where a
/// query has fewer, its row ends in index -1 and `kNoScore`. Scores are computed in float.
///
/// The workspace is at most 256 MB, or less near the memory limit, or else one query's answer.
struct TopK {
  Search search;
  Index count = 0;
  Span<std::int32_t> indices;  ///< query_count x count.
  Span<float> scores;          ///< As `indices`, or empty if they are not wanted.

  void on_cpu(Queue& queue) const;
  void on_gpu(Queue& queue) const;
};

/// scales[j] = 1 / |rows[j]|, or 0 for a row of no length: the scales that rank items by cosine.
struct InverseLengths {
  MatrixSpan<const float> rows;
  Span<float> scales;

  TARE_HOST_DEVICE void operator()(Index j) const {
    constexpr int kChains = 4;  // Independent sums, which overlap and vectorise.
    double sums[kChains] = {};
    const float* row = rows.row(j);
    Index d = 0;
    for (; d + kChains <= rows.columns; d += kChains) {
      for (int c = 0; c < kChains; ++c) sums[c] += double{row[d + c]} * row[d + c];
    }
    for (; d < rows.columns; ++d) sums[0] += double{row[d]} * row[d];
    const double length = std::sqrt(sums[0] + sums[1] + sums[2] + sums[3]);
    scales[j] = length >= std::numeric_limits<float>::min() ? static_cast<float>(1 / length) : 0;
  }
};

}  // namespace tare::kernels
