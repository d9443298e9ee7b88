#pragma once

// Describes values, and puts them in bins.

#include <cmath>
#include <cstdint>

#include "runtime/dispatch.hpp"
#include "runtime/reductions.hpp"
#include "vector/bins.hpp"

namespace tare::kernels {

/// The bin is the number of edges at or below the value. NaN goes to `missing`.
template <class T>
struct BinByEdges {
  Span<const T> values;
  Span<const double> edges;
  Bin missing;
  Span<Bin> bins;
  TARE_HOST_DEVICE void operator()(Index i) const {
    const auto value = static_cast<double>(values[i]);
    // Values come in no order, so unlike `count_at_most` this search has no branch to mispredict.
    // The product keeps it so: g++ turns a conditional into a branch.
    Index below = 0;
    for (Index left = edges.size(); left > 0; left /= 2) {
      below += (left + 1) / 2 * static_cast<Index>(edges[below + (left - 1) / 2] <= value);
    }
    bins[i] = std::isnan(value) ? missing : static_cast<Bin>(below);
  }
};

/// bins = table[code], or `missing` for a code outside the table.
struct BinByCode {
  Span<const std::int32_t> codes;
  Span<const Bin> table;
  Bin missing;
  Span<Bin> bins;
  TARE_HOST_DEVICE void operator()(Index i) const {
    bins[i] = codes[i] >= 0 && codes[i] < table.size() ? table[codes[i]] : missing;
  }
};

/// bins = table[value + 1], or the nearer end of the table.
struct BinByCount {
  Span<const std::int32_t> values;
  Span<const Bin> table;
  Span<Bin> bins;
  TARE_HOST_DEVICE void operator()(Index i) const {
    const Index place = values[i] < 0 ? 0 : Index{values[i]} + 1;
    bins[i] = table[place < table.size() ? place : table.size() - 1];
  }
};

/// Crosses `bins` with a further coordinate, which has `count` bins.
struct CrossBins {
  Span<const Bin> bins;
  Span<const Bin> further;
  int count;
  Span<Bin> crossed;
  TARE_HOST_DEVICE void operator()(Index i) const {
    const bool known = bins[i] != kNoBin && further[i] != kNoBin;
    crossed[i] = known ? static_cast<Bin>(bins[i] * count + further[i]) : kNoBin;
  }
};

struct CountUnbinned {
  Span<const Bin> bins;
  TARE_HOST_DEVICE Index operator()(Index i) const { return bins[i] == kNoBin ? 1 : 0; }
};

/// The extent of the values, and how many lie outside `range` or are NaN.
struct ValueSummary {
  Extent extent;
  Index outside = 0;
  Index missing = 0;

  TARE_HOST_DEVICE friend ValueSummary operator+(const ValueSummary& a, const ValueSummary& b) {
    return {a.extent + b.extent, a.outside + b.outside, a.missing + b.missing};
  }
};

template <class T>
struct SummarizeValues {
  Span<const T> values;
  Extent range;
  TARE_HOST_DEVICE ValueSummary operator()(Index i) const {
    const auto value = static_cast<double>(values[i]);
    if (std::isnan(value)) return {{}, 0, 1};
    return {{value, value}, value < range.low || value > range.high ? 1 : 0, 0};
  }
};

}  // namespace tare::kernels
