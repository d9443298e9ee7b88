#pragma once

// Cuts a log for the trial of a weighting, and scores the trial. A row is left out by getting the
// user -1.

#include <cstdint>

#include "adapt/decay.hpp"
#include "sparse/confidence.hpp"
#include "sparse/item_sets.hpp"

namespace tare::kernels {

/// Over the rows and one more: marks those that have a user, and an event if `needs_event` is set.
/// Empty `values` or `weights` are all 1.
struct MarkPresentRows {
  Span<const std::int32_t> users;
  Span<const float> values;
  Span<const float> weights;
  bool needs_event;
  Span<Index> marks;
  TARE_HOST_DEVICE void operator()(Index i) const {
    const bool present = i < users.size() && users[i] >= 0;
    const auto has_event = [&] {
      return (values.empty() || values[i] > 0) && (weights.empty() || weights[i] > 0);
    };
    marks[i] = present && (!needs_event || has_event()) ? 1 : 0;
  }
};

/// Writes each marked position at its scanned place.
struct ListMarkedRows {
  Span<const Index> places;
  Span<Position> positions;
  TARE_HOST_DEVICE void operator()(Index i) const {
    if (places[i + 1] > places[i]) positions[places[i]] = static_cast<Position>(i);
  }
};

/// Over rows in the order of `MakeTimelineKeys`: marks each user's latest `count`, but at most
/// half of them.
struct CutLatestRows {
  Span<const std::int32_t> users;
  Span<const Position> order;
  Span<const Index> offsets;
  Index count;
  Span<std::uint8_t> marks;
  TARE_HOST_DEVICE void operator()(Index i) const {
    const std::int32_t user = users[order[i]];
    const Index place = i - offsets[user];
    marks[order[i]] = place < count && place < (offsets[user + 1] - offsets[user]) / 2 ? 1 : 0;
  }
};

/// Marks the rows whose age is under `least` with 2, and the others under `limit` with 1.
struct CutYoungRows {
  Span<const Age> ages;
  Index least;
  Index limit;
  Span<std::uint8_t> marks;
  TARE_HOST_DEVICE void operator()(Index i) const {
    marks[i] = ages[i] < least ? 2 : ages[i] < limit ? 1 : 0;
  }
};

/// out = users, but -1 for a row whose item is in its user's set. Sums to the number of those.
struct DropSeenPairs {
  Span<const std::int32_t> users;
  Span<const std::int32_t> items;
  ItemSets seen;
  Span<std::int32_t> out;
  TARE_HOST_DEVICE Index operator()(Index i) const {
    const bool is_seen = users[i] >= 0 && holds(seen[users[i]], items[i]);
    out[i] = is_seen ? -1 : users[i];
    return is_seen ? 1 : 0;
  }
};

/// ages -= steps
struct LowerAges {
  Age steps;
  Span<Age> ages;
  TARE_HOST_DEVICE void operator()(Index i) const { ages[i] -= steps; }
};

/// Counts the times at or after `start`.
struct CountFromTime {
  Span<const std::int64_t> times;
  std::int64_t start;
  TARE_HOST_DEVICE Index operator()(Index i) const { return times[i] >= start ? 1 : 0; }
};

/// Over rows that are sorted by pair, and one more: marks the first of each pair.
struct MarkFirstOfPairs {
  Span<const std::int32_t> users;
  Span<const std::int32_t> items;
  Span<const Position> order;
  Span<Index> marks;
  TARE_HOST_DEVICE void operator()(Index i) const {
    const auto differs = [&] {
      return users[order[i]] != users[order[i - 1]] || items[order[i]] != items[order[i - 1]];
    };
    marks[i] = i < order.size() && (i == 0 || differs()) ? 1 : 0;
  }
};

/// offsets[i] = places[offsets[i]], which turns offsets among rows into offsets among pairs.
struct OffsetsAmongPairs {
  Span<const Index> places;
  Span<Index> offsets;
  TARE_HOST_DEVICE void operator()(Index i) const { offsets[i] = places[offsets[i]]; }
};

/// The confidence of each pair, whose rows start at `starts[pair]` in `order`.
struct RateSortedPairs {
  Span<const Position> order;
  Span<const Position> starts;
  Span<const float> values;   ///< Empty for ones.
  Span<const float> weights;  ///< Likewise.
  ConfidenceRule rule;
  Span<float> confidences;
  TARE_HOST_DEVICE void operator()(Index pair) const {
    const Index end = pair + 1 < starts.size() ? starts[pair + 1] : order.size();
    PairEvents events;
    for (Index i = starts[pair]; i < end; ++i) {
      events.add(values.empty() ? 1 : values[order[i]], weights.empty() ? 1 : weights[order[i]]);
    }
    confidences[pair] = events.confidence(rule);
  }
};

/// Each user's mean squared error, under `weights` (empty for ones); 0 if they have none.
struct AverageSquaredErrors {
  Span<const Index> offsets;
  Span<const float> scores;
  Span<const float> values;
  Span<const float> weights;
  Span<float> errors;
  TARE_HOST_DEVICE void operator()(Index user) const {
    double total = 0;
    double squares = 0;
    for (Index i = offsets[user]; i < offsets[user + 1]; ++i) {
      const double weight = weights.empty() ? 1 : weights[i];
      const double error = double{scores[i]} - values[i];
      total += weight;
      squares += weight * error * error;
    }
    errors[user] = total > 0 ? static_cast<float>(squares / total) : 0;
  }
};

}  // namespace tare::kernels
