#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tare/context.hpp"
#include "tare/export.hpp"
#include "tare/factor_model.hpp"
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
  /// How many items each user is shown: the k of "precision at k".
  std::int32_t count = 20;
  /// If set, test rows with a lower value are not relevant. The log must then have values.
  std::optional<float> min_value;
  /// One for each test row, or empty. A user counts with the mean weight of their relevant rows.
  View<float> weights;
};

/// Means over the users who are known from training and have a relevant test item. With r distinct
/// relevant items, k = `RankingOptions::count`, and places counted from 1:
struct RankingMetrics {
  double precision = 0;  ///< hits / k.
  double recall = 0;     ///< hits / r.
  double ndcg = 0;       ///< The sum of 1 / log2(place + 1) over hits; 1 for min(k, r) first hits.
  double map = 0;        ///< The sum of the precision at each hit's place, over min(k, r).
  std::int64_t users = 0;
  std::vector<std::string> warnings;
};

/// Recommends `count` unseen items to each test user, as `recommend_many` does, and scores the
/// lists on the device. A test item that the model does not know, or that its user was trained on,
/// is a miss; repeated test rows are one item. Throws `InvalidInput` if no test user is known.
/// Under several processes, `test` is this one's share, and the metrics are those of the whole log.
RankingMetrics evaluate_ranking(Context& context, const FactorModel& model, const RatingsView& test,
                                const RankingOptions& options = {});

}  // namespace tare
