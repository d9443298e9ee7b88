#pragma once

// Ranking metrics and AUC on arrays that are on the device already.

#include <cstdint>

#include "tare/metrics.hpp"

#include "data/device_ratings.hpp"
#include "parallel/team.hpp"
#include "ranking/ranking.hpp"
#include "topk/topk.hpp"

namespace tare::detail {

/// Throws `InvalidInput` if a class is empty or has no weight. `weights` may be empty.
double auc(Queue& queue, Span<const float> scores, Span<const float> labels,
           Span<const float> weights = {});

/// Each user's items: the held-out ones to find, or the training ones to leave out.
struct UserItems {
  /// Rows whose user is `kUnknown` are dropped, and so are those with a value under `min_value`.
  /// Items are not negative; one past the ranked items is simply never found. Costs one sort.
  UserItems(Queue& queue, Span<const std::int32_t> row_users, Span<const std::int32_t> row_items,
            std::int32_t user_count, Span<const float> row_weights = {},
            Span<const float> row_values = {}, float min_value = 0);

  kernels::ItemSets sets() const { return {offsets, items}; }

  Buffer<Index> offsets;
  Buffer<std::int32_t> items;
  Buffer<std::int32_t> users;  ///< Those who have an item, ascending.
  Buffer<float> weights;       ///< For each of `users`, the mean weight of their rows.
};

/// A share of a test log, checked and joined to a model's users and items. Items that the model
/// does not know are numbered past its own, so that each still counts as one miss.
struct TestRows {
  TestRows(Queue& queue, const Team& team, const RatingsView& test, const IdSpace& users,
           const IdSpace& items, const RankingOptions& options);

  DeviceRatings rows;
  Resident<float> weights;
  float min_value;
};

/// The users' total weight and their weighted metrics, which add up over blocks and processes.
struct MetricSums {
  kernels::Sums<5> sums;
  Index users = 0;

  friend MetricSums operator+(const MetricSums& a, const MetricSums& b) {
    return {a.sums + b.sums, a.users + b.users};
  }

  /// Throws `InvalidInput` if there is no user to average over.
  RankingMetrics means() const;
};

/// One value for each of `UserItems::users`.
struct UserMetrics {
  UserMetrics(Queue& queue, Index users)
      : precision(queue, users),
        recall(queue, users),
        ndcg(queue, users),
        average_precision(queue, users) {}

  kernels::UserMetricSpans spans() const { return {precision, recall, ndcg, average_precision}; }
  MetricSums sums(Queue& queue, const UserItems& relevant) const;

  Buffer<float> precision;
  Buffer<float> recall;
  Buffer<float> ndcg;
  Buffer<float> average_precision;
};

/// Ranks the `count` best items for each of `relevant.users`, a batch at a time, and scores them.
/// `search` has a query for every user; its `chosen` is ignored.
UserMetrics user_metrics(Queue& queue, kernels::Search search, const UserItems& relevant,
                         std::int32_t count);

/// The sums of `user_metrics`.
MetricSums sum_metrics(Queue& queue, const kernels::Search& search, const UserItems& relevant,
                       std::int32_t count);

}  // namespace tare::detail
