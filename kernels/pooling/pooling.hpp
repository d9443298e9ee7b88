#pragma once

// Sums of factors over each row's set of columns: the products behind SVD++'s implicit feedback.

#include <cmath>

#include "sparse/weighted_rows.hpp"

namespace tare::kernels {

/// out[i] = scales[i] x the sum of table[j] over the distinct columns j of row i, in a fixed order.
/// Columns ascend within a row. Both matrices are padded as in als/als.hpp; the padding is summed
/// too. Empty `scales` are all 1.
struct PoolRows {
  WeightedRows sets;
  const RowOrder* order = nullptr;
  MatrixSpan<const float> table;
  Span<const float> scales;
  MatrixSpan<float> out;

  TARE_HOST_DEVICE bool repeats(Index entry, Index row_begin) const {
    return entry > row_begin && sets.columns[entry] == sets.columns[entry - 1];
  }
  TARE_HOST_DEVICE float scale(Index row) const { return scales.empty() ? 1 : scales[row]; }

  void on_cpu(Queue& queue) const;
  void on_gpu(Queue& queue) const;
};

/// scales[i] = factors[i] x (the number of distinct columns of row i)^exponent, or 0 for an empty
/// row. Empty `factors` are all 1.
struct ScaleBySetSize {
  WeightedRows sets;
  Span<const float> factors;
  double exponent;
  Span<float> scales;

  TARE_HOST_DEVICE void operator()(Index row) const {
    const Index begin = sets.offsets[row];
    double size = 0;
    for (Index e = begin; e < sets.offsets[row + 1]; ++e) {
      size += e == begin || sets.columns[e] != sets.columns[e - 1] ? 1 : 0;
    }
    const double factor = factors.empty() ? 1 : factors[row];
    scales[row] = size > 0 ? static_cast<float>(factor * std::pow(size, exponent)) : 0;
  }
};

/// Over rows x stride: out[i] = scales[i] x values[i], by rows. Empty `values` are all 1.
struct ScaleRows {
  Span<const float> values;
  Span<const float> scales;
  Index stride;
  Span<float> out;
  TARE_HOST_DEVICE void operator()(Index i) const {
    out[i] = scales[i / stride] * (values.empty() ? 1 : values[i]);
  }
};

/// rows[e] = the row that entry e is in.
struct ListEntryRows {
  Span<const Index> offsets;
  Span<std::int32_t> rows;
  Index first = 0;  ///< The entry that `rows` starts at.

  TARE_HOST_DEVICE void operator()(Index e) const {
    rows[e] = static_cast<std::int32_t>(count_at_most(offsets, first + e) - 1);
  }
  /// Searches once for each task, and not for each entry.
  void on_cpu(Queue& queue) const;
  void on_gpu(Queue& queue) const;
};

/// values = from - values
struct SubtractFrom {
  Span<const float> from;
  Span<float> values;
  TARE_HOST_DEVICE void operator()(Index i) const { values[i] = from[i] - values[i]; }
};

}  // namespace tare::kernels
