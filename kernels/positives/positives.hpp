#pragma once

// Turns a log of events into distinct (user, item) pairs, and samples the cells between them.

#include <cstdint>

#include "runtime/random.hpp"
#include "runtime/sort.hpp"
#include "sparse/confidence.hpp"
#include "sparse/item_sets.hpp"

namespace tare::kernels {

/// Numbers each row's cell, so that the cells sort by user and then by item.
struct NumberCells {
  Span<const std::int32_t> users;
  Span<const std::int32_t> items;
  std::uint64_t item_count;
  Span<std::uint64_t> cells;
  TARE_HOST_DEVICE void operator()(Index i) const { cells[i] = users[i] * item_count + items[i]; }
};

/// Over the sorted rows and one more: the first row of each cell gets the cell's confidence, and is
/// marked with a 1 if that is positive. Empty `values` or `weights` are all 1.
struct RateCells {
  Span<const std::uint64_t> cells;
  Span<const Position> order;
  Span<const float> values;
  Span<const float> weights;
  ConfidenceRule rule;
  Span<float> confidences;
  Span<Index> marks;

  TARE_HOST_DEVICE void operator()(Index first) const {
    marks[first] = 0;
    if (first == cells.size() || (first > 0 && cells[first - 1] == cells[first])) return;
    PairEvents events;
    for (Index i = first; i < cells.size() && cells[i] == cells[first]; ++i) {
      events.add(values.empty() ? 1 : values[order[i]], weights.empty() ? 1 : weights[order[i]]);
    }
    confidences[first] = events.confidence(rule);
    marks[first] = confidences[first] > 0 ? 1 : 0;
  }
};

/// The confidence of each row, where no two are of one cell. Empty `values` or `weights` are all 1.
struct RateRows {
  Span<const float> values;
  Span<const float> weights;
  ConfidenceRule rule;
  Span<float> confidences;

  TARE_HOST_DEVICE void operator()(Index i) const {
    PairEvents events;
    events.add(values.empty() ? 1 : values[i], weights.empty() ? 1 : weights[i]);
    confidences[i] = events.confidence(rule);
  }
};

/// events = trained x values, and ratios = side / trained. Empty `values` are all 1.
struct SplitSideWeights {
  Span<const float> values;
  Span<const float> trained;
  Span<const float> side;
  Span<float> events;
  Span<float> ratios;
  TARE_HOST_DEVICE void operator()(Index i) const {
    events[i] = trained[i] * (values.empty() ? 1 : values[i]);
    ratios[i] = trained[i] > 0 ? side[i] / trained[i] : 0;
  }
};

/// Over the sorted rows: moves each marked one to its place, which is the scan of the marks.
struct ListPairs {
  Span<const std::uint64_t> cells;
  Span<const float> confidences;
  Span<const Index> places;
  std::uint64_t item_count;
  Span<std::int32_t> users;
  Span<std::int32_t> items;
  Span<float> weights;

  TARE_HOST_DEVICE void operator()(Index i) const {
    const Index place = places[i];
    if (places[i + 1] == place) return;
    users[place] = static_cast<std::int32_t>(cells[i] / item_count);
    items[place] = static_cast<std::int32_t>(cells[i] % item_count);
    weights[place] = confidences[i];
  }
};

/// Draws cells uniformly. An observed one gets no weight, which keeps the sample unbiased.
struct DrawZeros {
  ItemSets observed;
  Index item_count;
  float weight;
  Random random;
  Span<std::int32_t> users;
  Span<std::int32_t> items;
  Span<float> weights;

  TARE_HOST_DEVICE void operator()(Index i) const {
    users[i] = static_cast<std::int32_t>(random.below(2 * i, observed.offsets.size() - 1));
    items[i] = static_cast<std::int32_t>(random.below(2 * i + 1, item_count));
    weights[i] = holds(observed[users[i]], items[i]) ? 0 : weight;
  }
};

}  // namespace tare::kernels
