#pragma once

// What is popular now, and the lists of users of whom a model knows nothing.

#include <cmath>
#include <cstdint>

#include "topk/topk.hpp"

namespace tare::kernels {

/// out[i] = times[rows[i]]
struct PickTimes {
  Span<const std::int64_t> times;
  Span<const Index> rows;
  Span<std::int64_t> out;
  TARE_HOST_DEVICE void operator()(Index i) const { out[i] = times[rows[i]]; }
};

/// What a row adds to its item's popularity: 2^(-rate x age), or 0 unless its value and its weight
/// are positive. Each input may be empty.
struct WeighRecentRows {
  Span<const std::int64_t> times;
  Span<const float> values;
  Span<const float> weights;
  double now;
  double rate;
  Span<float> out;

  TARE_HOST_DEVICE void operator()(Index i) const {
    constexpr double kMostHalvings =
        20;  // So that old rows still order the items without new ones.
    const bool counts = (values.empty() || values[i] > 0) && (weights.empty() || weights[i] > 0);
    const double halvings = times.empty() ? 0 : rate * (now - static_cast<double>(times[i]));
    const double bounded = halvings < 0 ? 0 : halvings > kMostHalvings ? kMostHalvings : halvings;
    out[i] = counts ? exp2f(static_cast<float>(-bounded)) : 0;
  }
};

/// Marks with 1 the users whose factor and bias are 0, as those without a history are.
struct MarkBlankUsers {
  MatrixSpan<const float> factors;
  Span<const float> biases;  ///< May be empty.
  Span<std::uint8_t> marks;

  TARE_HOST_DEVICE void operator()(Index i) const {
    bool blank = biases.empty() || biases[i] == 0;
    for (Index d = 0; blank && d < factors.columns; ++d) blank = factors(i, d) == 0;
    marks[i] = blank ? 1 : 0;
  }
};

/// Replaces the list of each marked query by the most popular items that `search` leaves it.
struct ListPopular {
  Search search;
  Span<const std::uint8_t> marks;  ///< Empty to replace all.
  Span<const std::int32_t> order;  ///< The first items, by popularity. Any others follow them.
  Span<const float> counts;        ///< For those first items.
  double scale;                    ///< From a count to a score.
  MatrixSpan<std::int32_t> lists;
  MatrixSpan<float> scores;

  TARE_HOST_DEVICE void operator()(Index i) const {
    if (!marks.empty() && marks[i] == 0) return;
    const Span<const std::int32_t> excluded = search.excluded[i];
    Index place = 0;
    for (Index next = 0; next < search.items.rows && place < lists.columns; ++next) {
      const bool counted = next < order.size();
      const auto item = counted ? order[next] : static_cast<std::int32_t>(next);
      if (search.bias_of(item) == kNoScore || holds(excluded, item)) continue;
      lists(i, place) = item;
      scores(i, place++) = counted ? static_cast<float>(scale * counts[item]) : 0;
    }
    for (; place < lists.columns; ++place) {
      lists(i, place) = -1;
      scores(i, place) = kNoScore;
    }
  }
};

}  // namespace tare::kernels
