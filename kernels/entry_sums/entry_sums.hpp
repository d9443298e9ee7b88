#pragma once

// The normal equations of a factorization's rows, for solvers that couple the rows and so run one
// conjugate gradient solve over all of them. Entry e of row i has the weight c and the fixed factor
// q of its column. Each operation reads the entries once and gathers one factor for each.

#include <cstdint>

#include "sparse/weighted_rows.hpp"

namespace tare::kernels {

/// No warp or CPU task sums more entries than this, so a long row does not hold up the others.
inline constexpr int kSegmentLength = 512;

/// The entries [begin, end), all of one row.
struct Segment {
  Index row;
  Index begin;
  Index end;
};

/// A row of several segments. Those after its first are the tails [first_tail, end_tail).
struct LongRow {
  Index row;
  Index first_tail;
  Index end_tail;
};

/// How a matrix's rows are cut. Make one for each orientation, and keep it. Waits for the device.
struct RowSegments {
  RowSegments(Queue& queue, Span<const Index> offsets);

  Buffer<Segment> tails;
  Buffer<LongRow> long_rows;
};

enum class EntryTerm {
  product,     ///< (c - alpha) (z_i.q) q
  right_side,  ///< c (value - mean - the column's bias) q
  diagonal,    ///< (c - alpha) q^2, by elements
};

/// out_i = the sum of `term` over row i's entries, in a fixed order. The matrices have one stride,
/// a `padded_rank`, are padded with zeros, and are aligned as a `Buffer` is.
struct SumEntries {
  EntryTerm term;
  WeightedRows entries;
  const RowSegments* segments = nullptr;
  MatrixSpan<const float> fixed;  ///< q
  MatrixSpan<float> out;
  float alpha = 0;
  MatrixSpan<const float> vectors;  ///< z, for the product; not `out`.
  float mean = 0;                   ///< For the right side.
  Span<const float> fixed_biases;   ///< For the right side; optional.

  TARE_HOST_DEVICE int stride() const { return static_cast<int>(out.stride); }

  /// The part of an entry's term that does not depend on q.
  template <EntryTerm Term>
  TARE_HOST_DEVICE float scale(Index entry) const {
    if constexpr (Term == EntryTerm::right_side) {
      const float bias = fixed_biases.empty() ? 0 : fixed_biases[entries.columns[entry]];
      return entries.weight(entry) * (entries.value(entry) - mean - bias);
    } else {
      return entries.weight(entry) - alpha;
    }
  }

  void on_cpu(Queue& queue) const;
  void on_gpu(Queue& queue) const;
};

}  // namespace tare::kernels
