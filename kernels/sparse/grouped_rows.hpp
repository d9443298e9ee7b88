#pragma once

// Sorts the entries of a log into the rows of a sparse matrix.

#include <cstdint>

#include "sparse/weighted_rows.hpp"

namespace tare::kernels {

/// Throws `InvalidInput` past `kMostSortedRows`.
void require_sortable(Index rows);

/// `WeightedRows` that own their arrays.
struct GroupedRows {
  Buffer<Index> offsets;
  Buffer<std::int32_t> columns;
  Buffer<float> values;
  Buffer<float> weights;

  WeightedRows rows() const { return {offsets, columns, values, weights}; }
};

/// Row k of the result has the entries whose key is k, in their order. It is a counting sort on the
/// CPU, and a radix sort with gathers on a GPU.
struct GroupEntries {
  Span<const std::int32_t> keys;  ///< In [0, key_count).
  std::int32_t key_count = 0;
  /// With offsets, an entry's column in the result is its row here, and `columns` is not read.
  WeightedRows entries;

  static GroupEntries transposing(const WeightedRows& rows, std::int32_t column_count) {
    return {rows.columns, column_count, rows};
  }

  GroupedRows on_cpu(Queue& queue) const;
  GroupedRows on_gpu(Queue& queue) const;
};

/// rows[i] = the row that entry order[i] is in.
struct GatherEntryRows {
  Span<const Index> offsets;
  Span<const Position> order;
  Span<std::int32_t> rows;
  TARE_HOST_DEVICE void operator()(Index i) const {
    rows[i] = static_cast<std::int32_t>(count_at_most(offsets, Index{order[i]}) - 1);
  }
};

/// Over all entries but the last: counts those that the next comes before, by row and then by
/// column. With `distinct`, it also counts those whose cell the next repeats.
struct CountOutOfOrder {
  Span<const std::int32_t> rows;
  Span<const std::int32_t> columns;
  bool distinct = false;
  TARE_HOST_DEVICE Index operator()(Index i) const {
    const std::int32_t least = columns[i] + (distinct ? 1 : 0);
    const std::int32_t behind = columns[i + 1] < least ? 1 : 0;
    return rows[i + 1] - behind < rows[i] ? 1 : 0;
  }
};

/// Whether none is out of order. Rows and columns are not negative.
bool in_order(Queue& queue, const CountOutOfOrder& entries);

}  // namespace tare::kernels
