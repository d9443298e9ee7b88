#pragma once

// Elementwise steps that turn a caller's rows into the rows that a machine reads.

#include <cmath>
#include <cstdint>

#include "runtime/dispatch.hpp"
#include "runtime/products.hpp"
#include "runtime/random.hpp"
#include "runtime/reductions.hpp"

namespace tare::kernels::fm {

/// Names the pair of features a < b: a * features + b.
using PairKey = std::uint64_t;

/// The place of `key` among the ascending `keys`, or -1.
template <class Key>
TARE_HOST_DEVICE Index find_key(Span<const Key> keys, Key key) {
  const Index place = count_at_most(keys, key) - 1;
  return place >= 0 && keys[place] == key ? place : -1;
}

/// The entries of rows that are being written.
struct EntrySpan {
  Span<const Index> offsets;
  Span<std::int32_t> columns;
  Span<float> values;

  /// A negative feature is one that the machine lacks, and becomes an entry that adds nothing.
  TARE_HOST_DEVICE void put(Index e, Index feature, float value) const {
    columns[e] = feature < 0 ? 0 : static_cast<std::int32_t>(feature);
    values[e] = feature < 0 ? 0 : value;
  }
};

/// Finds the first row whose columns do not strictly ascend.
struct FindUnorderedRow {
  SparseSpan rows;
  TARE_HOST_DEVICE FirstIndex operator()(Index row) const {
    for (Index e = rows.offsets[row] + 1; e < rows.offsets[row + 1]; ++e) {
      if (rows.columns[e] <= rows.columns[e - 1]) return {row};
    }
    return {};
  }
};

struct UnknownEntries {
  Index count = 0;
  FirstIndex first;

  TARE_HOST_DEVICE friend UnknownEntries operator+(UnknownEntries a, UnknownEntries b) {
    return {a.count + b.count, a.first + b.first};
  }
};

/// Over entries: numbers each column by its place in `known`, and finds those that have none.
struct RenumberColumns {
  SparseSpan rows;
  Span<const std::int32_t> known;
  EntrySpan out;
  TARE_HOST_DEVICE UnknownEntries operator()(Index e) const {
    const Index feature = find_key(known, rows.columns[e]);
    out.put(e, feature, rows.values[e]);
    return {feature < 0 ? 1 : 0, FirstIndex::where(feature < 0, e)};
  }
};

/// A log's row is its user's entries and then its item's. Each side's last row is for unknown ids.
struct LogRows {
  Span<const std::int32_t> users;
  Span<const std::int32_t> items;
  SparseSpan user_side;
  SparseSpan item_side;

  /// Calls `visit(feature, value)` for each entry of a row.
  template <class Visit>
  TARE_HOST_DEVICE void operator()(Index row, const Visit& visit) const {
    visit_side(user_side, users[row], visit);
    visit_side(item_side, items[row], visit);
  }

  template <class Visit>
  TARE_HOST_DEVICE static void visit_side(const SparseSpan& side, Index id, const Visit& visit) {
    if (id < 0) id = side.rows() - 1;
    for (Index e = side.offsets[id]; e < side.offsets[id + 1]; ++e) {
      visit(side.columns[e], side.values[e]);
    }
  }
};

/// A row's products x_a x_b for a < b, under their keys.
struct PairKeys {
  SparseSpan rows;
  Index features;

  template <class Visit>
  TARE_HOST_DEVICE void operator()(Index row, const Visit& visit) const {
    const Index end = rows.offsets[row + 1];
    for (Index a = rows.offsets[row]; a < end; ++a) {
      for (Index b = a + 1; b < end; ++b) {
        const float product = rows.values[a] * rows.values[b];
        if (product != 0) visit(rows.columns[a] * features + rows.columns[b], product);
      }
    }
  }
};

/// A row's own entries, and then those of its pairs that are `known`, numbered after the features.
struct PolynomialRows {
  PairKeys pairs;
  Span<const PairKey> known;

  template <class Visit>
  TARE_HOST_DEVICE void operator()(Index row, const Visit& visit) const {
    const SparseSpan& rows = pairs.rows;
    for (Index e = rows.offsets[row]; e < rows.offsets[row + 1]; ++e) {
      visit(rows.columns[e], rows.values[e]);
    }
    pairs(row, [&](Index key, float product) {
      const Index place = find_key<PairKey>(known, key);
      if (place >= 0) visit(pairs.features + place, product);
    });
  }
};

// A `Source` is one of the three above. Its rows are counted, the counts scanned, and then written.

template <class Source>
struct CountEntries {
  Source source;
  Span<Index> counts;
  TARE_HOST_DEVICE void operator()(Index row) const {
    Index count = 0;
    source(row, [&](Index /*feature*/, float /*value*/) { ++count; });
    counts[row] = count;
  }
};

template <class Source>
struct WriteEntries {
  Source source;
  EntrySpan out;
  TARE_HOST_DEVICE void operator()(Index row) const {
    Index e = out.offsets[row];
    source(row, [&](Index feature, float value) { out.put(e++, feature, value); });
  }
};

struct WritePairKeys {
  PairKeys source;
  Span<const Index> offsets;
  Span<PairKey> keys;
  TARE_HOST_DEVICE void operator()(Index row) const {
    Index e = offsets[row];
    source(row, [&](Index key, float /*product*/) { keys[e++] = key; });
  }
};

/// Finds the first label that is not -1, 0 or 1.
struct FindNonBinary {
  Span<const float> labels;
  TARE_HOST_DEVICE FirstIndex operator()(Index i) const {
    return FirstIndex::where(labels[i] != 0 && labels[i] != 1 && labels[i] != -1, i);
  }
};

/// How many labels are below, at and above 0.
struct CountSigns {
  Span<const float> labels;
  TARE_HOST_DEVICE Sums<3> operator()(Index i) const {
    return {{labels[i] < 0 ? 1.0 : 0.0, labels[i] == 0 ? 1.0 : 0.0, labels[i] > 0 ? 1.0 : 0.0}};
  }
};

/// out = 1 for a label above 0, and 0 for any other.
struct ClassLabels {
  Span<const float> labels;
  Span<float> out;
  TARE_HOST_DEVICE void operator()(Index i) const { out[i] = labels[i] > 0 ? 1 : 0; }
};

/// For labels of 0 and 1: the weighted sums of the log loss, and of the rows that are right.
struct ClassTerms {
  Span<const float> probabilities;
  Span<const float> labels;
  Span<const float> weights;
  TARE_HOST_DEVICE Sums<2> operator()(Index i) const {
    constexpr double kLeast = 0x1p-24;  // The gap between 1 and the float below it.
    const double weight = weights.empty() ? 1 : weights[i];
    const double probability = probabilities[i];
    const bool positive = labels[i] > 0;
    return {{-weight * std::log(std::fmax(positive ? probability : 1 - probability, kLeast)),
             (probability > 0.5) == positive ? weight : 0}};
  }
};

}  // namespace tare::kernels::fm
