#pragma once

// Ranking metrics and AUC, as bodies for for_each() and reduce().

#include <cmath>
#include <cstdint>

#include "runtime/reductions.hpp"
#include "runtime/sort.hpp"
#include "sparse/item_sets.hpp"

namespace tare::kernels {

/// Users in one CPU task, for bodies that loop over a user's items.
inline constexpr Index kUsersPerTask = 256;

/// Keys that sort rows by user and then by item. A row that does not count, because its user is
/// unknown or its value is under `least_value`, goes to the extra user `user_count`.
struct MakePairKeys {
  Span<const std::int32_t> users;
  Span<const std::int32_t> items;
  Span<const float> values;  ///< May be empty.
  float least_value;
  std::int32_t user_count;
  Span<std::uint64_t> keys;

  TARE_HOST_DEVICE void operator()(Index i) const {
    const bool counts = users[i] >= 0 && (values.empty() || values[i] >= least_value);
    const auto user = static_cast<std::uint64_t>(counts ? users[i] : user_count);
    keys[i] = user << 32 | static_cast<std::uint32_t>(items[i]);
  }
};

/// offsets[u] = how many of the ascending `keys` belong to users before u.
struct FindUserOffsets {
  Span<const std::uint64_t> keys;
  Span<Index> offsets;

  TARE_HOST_DEVICE void operator()(Index u) const {
    offsets[u] = u == 0 ? 0 : count_at_most(keys, (static_cast<std::uint64_t>(u) << 32) - 1);
  }
};

/// places[u] = 1 if user u has items, and otherwise 0. The last place, past every user, gets 0.
struct MarkActiveUsers {
  Span<const Index> offsets;
  Span<Index> places;

  TARE_HOST_DEVICE void operator()(Index u) const {
    places[u] = u + 1 < offsets.size() && offsets[u + 1] > offsets[u] ? 1 : 0;
  }
};

/// Lists the users who have items at their scanned `places`, with the mean weight of their rows.
struct ListActiveUsers {
  Span<const Index> offsets;
  Span<const Index> places;
  Span<const Position> order;
  Span<const float> row_weights;  ///< Empty for ones.
  Span<std::int32_t> users;
  Span<float> weights;

  TARE_HOST_DEVICE void operator()(Index u) const {
    const Index rows = offsets[u + 1] - offsets[u];
    if (rows == 0) return;
    double total = 0;
    for (Index i = offsets[u]; i < offsets[u + 1]; ++i) {
      total += row_weights.empty() ? 1 : row_weights[order[i]];
    }
    users[places[u]] = static_cast<std::int32_t>(u);
    weights[places[u]] = static_cast<float>(total / static_cast<double>(rows));
  }
};

/// One value for each user.
struct UserMetricSpans {
  Span<float> precision;
  Span<float> recall;
  Span<float> ndcg;
  Span<float> average_precision;
};

/// Scores the list of each user against the items relevant to them. With r distinct relevant
/// items, hits at the places p = 1, 2, ..., and h(p) hits up to p:
///
///   precision = hits / k       ndcg = sum_hits 1 / log2(p + 1), over that of min(k, r) first hits
///   recall = hits / r          average precision = sum_hits (h(p) / p) / min(k, r)
struct ScoreLists {
  MatrixSpan<const std::int32_t> lists;  ///< At most k items a user, then -1.
  Index k;
  Span<const std::int32_t> users;  ///< Each list's row of `relevant`, which is not empty.
  ItemSets relevant;
  Index first;  ///< Where the first list's metrics go.
  UserMetricSpans out;

  TARE_HOST_DEVICE static double gain_at(Index place) {
    return 1 / std::log2(static_cast<double>(place + 1));
  }

  TARE_HOST_DEVICE void operator()(Index i) const {
    const Span<const std::int32_t> wanted = relevant[users[i]];
    Index distinct = 1;
    for (Index j = 1; j < wanted.size(); ++j) distinct += wanted[j] != wanted[j - 1] ? 1 : 0;
    double hits = 0;
    double gain = 0;
    double precisions = 0;
    for (Index place = 1; place <= lists.columns; ++place) {
      if (!holds(wanted, lists(i, place - 1))) continue;
      hits += 1;
      gain += gain_at(place);
      precisions += hits / static_cast<double>(place);
    }
    const Index possible = distinct < k ? distinct : k;
    double ideal_gain = 0;
    for (Index place = 1; place <= possible; ++place) ideal_gain += gain_at(place);
    out.precision[first + i] = static_cast<float>(hits / static_cast<double>(k));
    out.recall[first + i] = static_cast<float>(hits / static_cast<double>(distinct));
    out.ndcg[first + i] = static_cast<float>(gain / ideal_gain);
    out.average_precision[first + i] =
        static_cast<float>(precisions / static_cast<double>(possible));
  }
};

/// The sum of the weights, then the weighted sum of each metric.
struct SumUserMetrics {
  UserMetricSpans metrics;
  Span<const float> weights;

  TARE_HOST_DEVICE Sums<5> operator()(Index i) const {
    const double w = weights[i];
    return {{w, w * metrics.precision[i], w * metrics.recall[i], w * metrics.ndcg[i],
             w * metrics.average_precision[i]}};
  }
};

/// How many of a user's relevant items are excluded for them, and so can never be hits.
struct CountExcluded {
  Span<const std::int32_t> users;  ///< The row of `relevant` for each row of `excluded`.
  ItemSets relevant;
  ItemSets excluded;

  TARE_HOST_DEVICE Index operator()(Index i) const {
    const Span<const std::int32_t> wanted = relevant[users[i]];
    Index count = 0;
    for (Index j = 0; j < wanted.size(); ++j) count += holds(excluded[i], wanted[j]) ? 1 : 0;
    return count;
  }
};

/// Rows with a weight each. A label above 0 is positive.
struct ClassRows {
  Span<const float> labels;
  Span<const float> weights;  ///< Empty for ones.

  TARE_HOST_DEVICE double weight_if(bool positive, Index row) const {
    if ((labels[row] > 0) != positive) return 0;
    return weights.empty() ? 1 : weights[row];
  }
};

/// The total weight of the negative rows, then of the positive ones.
struct SumClassWeights {
  ClassRows rows;
  TARE_HOST_DEVICE Sums<2> operator()(Index i) const {
    return {{rows.weight_if(false, i), rows.weight_if(true, i)}};
  }
};

struct MakeScoreKeys {
  Span<const float> scores;
  Span<std::uint32_t> keys;
  TARE_HOST_DEVICE void operator()(Index i) const {
    keys[i] = ordered_key(scores[i] + 0.0F);  // -0 and +0 are a tie.
  }
};

/// The weight of each negative row in sorted order, in fixed point so that its scan is exact.
/// The last element, past every row, gets 0.
struct FixNegativeWeights {
  ClassRows rows;
  Span<const Position> order;
  double scale;
  Span<Index> out;

  TARE_HOST_DEVICE void operator()(Index i) const {
    out[i] = i < order.size() ? static_cast<Index>(scale * rows.weight_if(false, order[i])) : 0;
  }
};

/// A positive row's weight, times the negative weight below its score and half of that at it.
struct SumOrderedPairs {
  ClassRows rows;
  Span<const Position> order;
  Span<const std::uint32_t> keys;
  Span<const Index> negative_before;

  TARE_HOST_DEVICE double operator()(Index i) const {
    const double weight = rows.weight_if(true, order[i]);
    if (weight == 0) return 0;
    const std::uint32_t key = keys[i];
    const bool first_of_tie = i == 0 || keys[i - 1] != key;
    const bool last_of_tie = i + 1 == keys.size() || keys[i + 1] != key;
    const Index begin = first_of_tie ? i : count_at_most(keys, Index{key} - 1);
    const Index end = last_of_tie ? i + 1 : count_at_most(keys, key);
    return weight * static_cast<double>(negative_before[begin] + negative_before[end]) / 2;
  }
};

}  // namespace tare::kernels
