#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tare/context.hpp"
#include "tare/export.hpp"
#include "tare/factor_model.hpp"
#include "tare/fields.hpp"
#include "tare/filter.hpp"
#include "tare/ratings.hpp"
#include "tare/view.hpp"

namespace TARE_API tare {

/// The area under the ROC curve: the chance that a positive row scores above a negative one, with
/// a tie counting as half. A label above 0 is positive. With `weights`, a pair counts as the
/// product of its two. Costs one sort. Throws `InvalidInput` if the lengths differ, a number is not
/// finite, or a class is empty.
double auc(Context& context, View<float> scores, View<float> labels, View<float> weights = {});

/// Options of the ranking metrics.
struct RankingOptions {
  std::int32_t count = 20;
  /// The log must have values if this is set.
  std::optional<float> min_value;
  /// One for each test row, or empty. A user counts with the mean weight of their relevant rows.
  View<float> weights;
  /// What may be recommended. A test row that it rules out is not relevant.
  Filter filter;
  bool include_seen = false;
};

inline Fields fields(RankingOptions& options) {
  return {Field("count", &options.count, "The items that each user is shown").at_least(1),
          Field("min_value", &options.min_value, "The least value of a relevant test row")
              .by_default("any above 0"),
          Field("include_seen", &options.include_seen, "Rank the items that a user has had too")};
}

/// With r distinct relevant items, k = `RankingOptions::count`, and places counted from 1:
struct ListScores {
  double precision = 0;  ///< hits / k.
  double recall = 0;     ///< hits / r.
  double ndcg = 0;       ///< The sum of 1 / log2(place + 1) over hits; 1 for min(k, r) first hits.
  double map = 0;        ///< The sum of the precision at each hit's place, over min(k, r).
};

/// The scores of one user's list.
struct UserScores : ListScores {
  std::int32_t user = 0;  ///< Among the model's.
  float weight = 1;
};

/// Means over the users who are known from training and have a relevant test item.
struct RankingMetrics : ListScores {
  std::int64_t users = 0;
  std::vector<std::string> warnings;
  /// The same means if each of those users gets the popular items that they have not seen.
  ListScores baseline;
  /// The share of the allowed items that are in some user's list.
  double coverage = 0;
  std::vector<UserScores> by_user;  ///< In the model's order.
};

/// Recommends `count` unseen items to each test user, as `recommend_many` does, and scores the
/// lists on the device. A test item that the model does not know, or that its user was trained on,
/// is a miss; repeated test rows are one item. Throws `InvalidInput` if no test user is known.
/// Under several processes, `test` is this one's share, and the metrics are those of the whole log.
RankingMetrics evaluate_ranking(Context& context, const FactorModel& model, const RatingsView& test,
                                const RankingOptions& options = {});

}  // namespace tare
