#pragma once

// A sparse matrix of counts, built by sorting terms by cell and summing the runs. Counts are whole
// numbers of a small unit, so sums are exact, and one scan gives every run's sum as a difference.

#include <cmath>
#include <cstdint>

#include "runtime/atomic.hpp"
#include "runtime/dispatch.hpp"
#include "runtime/sort.hpp"
#include "text/text.hpp"

namespace tare::kernels {

/// How a square matrix's cells and counts are stored.
struct CountCoding {
  std::int32_t words = 0;
  int column_bits = 0;
  double unit = 1;  ///< A power of two.

  /// Keys sort by row and then by column.
  TARE_HOST_DEVICE std::uint64_t key(std::uint64_t row, std::uint64_t column) const {
    return row << column_bits | column;
  }
  /// For a term that is not there. It sorts last.
  TARE_HOST_DEVICE std::uint64_t no_key() const { return key(words, 0); }
  TARE_HOST_DEVICE Index units(float count) const { return std::llrint(count / unit); }
};

/// Counts to add to cells, in any order.
struct Terms {
  CountCoding coding;
  Span<std::uint64_t> keys;
  Span<Index> units;

  TARE_HOST_DEVICE void set(Index i, std::int32_t row, std::int32_t column, Index amount) const {
    keys[i] = amount > 0 ? coding.key(row, column) : coding.no_key();
    units[i] = amount;
  }
  Terms subspan(Index first, Index count) const {
    return {coding, keys.subspan(first, count), units.subspan(first, count)};
  }
};

/// The cells with a positive count, by ascending key.
struct Counts {
  CountCoding coding;
  Span<const std::uint64_t> keys;
  Span<const Index> before;  ///< The units of all earlier entries, and at the end the total.

  TARE_HOST_DEVICE Index entries() const { return keys.size(); }
  TARE_HOST_DEVICE std::int32_t row(Index e) const {
    return static_cast<std::int32_t>(keys[e] >> coding.column_bits);
  }
  TARE_HOST_DEVICE std::int32_t column(Index e) const {
    return static_cast<std::int32_t>(keys[e] - coding.key(row(e), 0));
  }
  TARE_HOST_DEVICE Index units(Index e) const { return before[e + 1] - before[e]; }
  /// The sum of the entries [first, last).
  TARE_HOST_DEVICE double sum(Index first, Index last) const {
    return static_cast<double>(before[last] - before[first]) * coding.unit;
  }
  TARE_HOST_DEVICE Index first_of_row(Index i) const {
    return i == 0 ? 0 : count_at_most(keys, coding.key(i, 0) - 1);
  }
};

/// Over a text's own words x window: a word and one before it, in the upper triangle.
struct ListWindowPairs {
  Text text;
  Span<const float> weights;  ///< By sentence; all 1 if empty.
  int window;
  Terms terms;
  TARE_HOST_DEVICE void operator()(Index i) const {
    const Index later = text.first + i / window;
    const Index earlier = later - 1 - i % window;
    const std::uint32_t sentence = text.sentences[later];
    if (earlier < 0 || text.sentences[earlier] != sentence) return terms.set(i, 0, 0, 0);
    const std::int32_t a = text.words[earlier];
    const std::int32_t b = text.words[later];
    terms.set(i, a < b ? a : b, a < b ? b : a,
              terms.coding.units(weights.empty() ? 1 : weights[sentence]));
  }
};

/// Over the entries of a caller's matrix.
struct ListSparse {
  Span<const Index> offsets;
  Span<const std::int32_t> columns;
  Span<const float> values;
  Terms terms;
  TARE_HOST_DEVICE void operator()(Index e) const {
    const auto row = static_cast<std::int32_t>(count_at_most(offsets, e) - 1);
    terms.set(e, row, columns[e], terms.coding.units(values[e]));
  }
};

/// Over entries.
struct ListCounts {
  Counts counts;
  bool transposed;
  Terms terms;
  TARE_HOST_DEVICE void operator()(Index e) const {
    const std::int32_t row = counts.row(e);
    const std::int32_t column = counts.column(e);
    terms.set(e, transposed ? column : row, transposed ? row : column, counts.units(e));
  }
};

/// Over terms whose keys are sorted: puts their units in that order, and marks each run's start.
struct MarkRuns {
  Terms terms;
  Span<const Position> order;
  Span<Index> units;
  Span<Index> starts;
  TARE_HOST_DEVICE void operator()(Index i) const {
    const std::uint64_t key = terms.keys[i];
    units[i] = terms.units[order[i]];
    starts[i] = key != terms.coding.no_key() && (i == 0 || key != terms.keys[i - 1]) ? 1 : 0;
  }
};

/// Over those terms, once both outputs of `MarkRuns` are scanned: one entry for each run.
struct WriteRuns {
  Span<const std::uint64_t> sorted_keys;
  Span<const Index> earlier_units;
  Span<const Index> earlier_runs;
  Span<std::uint64_t> keys;
  Span<Index> before;
  TARE_HOST_DEVICE void operator()(Index i) const {
    const Index run = earlier_runs[i];
    if (earlier_runs[i + 1] == run) return;
    keys[run] = sorted_keys[i];
    before[run] = earlier_units[i];
  }
};

/// Over rows + 1: the offsets of compressed rows.
struct WriteRowOffsets {
  Counts counts;
  Span<Index> offsets;
  TARE_HOST_DEVICE void operator()(Index i) const { offsets[i] = counts.first_of_row(i); }
};

/// Over entries: the rest of compressed rows.
struct WriteEntries {
  Counts counts;
  Span<std::int32_t> columns;
  Span<float> values;
  TARE_HOST_DEVICE void operator()(Index e) const {
    columns[e] = counts.column(e);
    values[e] = static_cast<float>(counts.sum(e, e + 1));
  }
};

/// Over entries: adds each one's units to its row's and its column's total.
struct AddMargins {
  Counts counts;
  Span<Index> rows;
  Span<Index> columns;
  TARE_HOST_DEVICE void operator()(Index e) const {
    atomic_add(rows[counts.row(e)], counts.units(e));
    atomic_add(columns[counts.column(e)], counts.units(e));
  }
};

}  // namespace tare::kernels
