#include "models/metrics.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

#include "core/arrays.hpp"
#include "core/checks.hpp"
#include "parallel/team.hpp"
#include "ranking/ranking.hpp"
#include "vector/vector.hpp"

namespace tare {
namespace detail {

using kernels::kUsersPerTask;
using kernels::Position;

// AUC = sum over positives of w (negative weight below its score + half of that at it) / (W+ W-).
double auc(Queue& queue, Span<const float> scores, Span<const float> labels,
           Span<const float> weights) {
  const Index count = scores.size();
  const kernels::ClassRows rows{labels, weights};
  const auto totals = reduce(queue, count, kernels::SumClassWeights{rows});
  require(totals[0] > 0 && totals[1] > 0, "AUC needs both classes, but no row{} has a label {}",
          weights.empty() ? "" : " of positive weight", totals[1] > 0 ? "of 0 or less" : "above 0");

  const Buffer<std::uint32_t> keys(queue, count);
  for_each(queue, count, kernels::MakeScoreKeys{scores, keys});
  const Buffer<Position> order = sort_rows(queue, keys, 32, "rows to evaluate");

  constexpr double kFixedTotal = 0x1p61;  // Two sums of this size still fit.
  const Buffer<Index> negative_before(queue, count + 1);
  for_each(queue, count + 1,
           kernels::FixNegativeWeights{rows, order, kFixedTotal / totals[0], negative_before});
  run(queue, kernels::ExclusiveScan{negative_before});
  const double ordered =
      reduce(queue, count, kernels::SumOrderedPairs{rows, order, keys, negative_before});
  const auto negative = static_cast<double>(download_one(queue, negative_before, count));
  return std::min(ordered / negative / totals[1], 1.0);
}

UserItems::UserItems(Queue& queue, Span<const std::int32_t> row_users,
                     Span<const std::int32_t> row_items, std::int32_t user_count,
                     Span<const float> row_weights, Span<const float> row_values, float min_value)
    : offsets(queue, Index{user_count} + 1) {
  const Buffer<std::uint64_t> keys(queue, row_users.size());
  for_each(queue, keys.size(),
           kernels::MakePairKeys{row_users, row_items, row_values, min_value, user_count, keys});
  const auto user_bits = static_cast<int>(std::bit_width(static_cast<std::uint32_t>(user_count)));
  const Buffer<Position> order = sort_rows(queue, keys, 32 + user_bits, "rows to evaluate");
  for_each(queue, offsets.size(), kernels::FindUserOffsets{keys, offsets});
  items = {queue, download_one(queue, offsets, user_count)};
  for_each(queue, items.size(), kernels::Gather<std::int32_t>{row_items, order, items});

  const Buffer<Index> places(queue, offsets.size());
  for_each(queue, places.size(), kernels::MarkActiveUsers{offsets, places});
  run(queue, kernels::ExclusiveScan{places});
  users = {queue, download_one(queue, places, user_count)};
  weights = {queue, users.size()};
  for_each(queue, user_count,
           kernels::ListActiveUsers{offsets, places, order, row_weights, users, weights},
           kUsersPerTask);
}

TestRows::TestRows(Queue& queue, const Team& team, const RatingsView& test, const IdSpace& users,
                   const IdSpace& items, const RankingOptions& options)
    : rows(queue, test, users, items_of(test)),
      weights(checked_weights(queue, team, options.weights, rows.size())),
      min_value(options.min_value.value_or(std::numeric_limits<float>::min())) {
  check_fields(options);
  require(!options.min_value || team.any(!test.values.empty()),
          "`min_value` is set, but the test log has no values");

  std::vector<std::int32_t> numbers(test.item_count);
  if (test.item_ids != nullptr && items.ids != nullptr) {
    require(Index{items.count} + test.item_count <= std::numeric_limits<std::int32_t>::max(),
            "the model and the test log have over 2^31 items together");
    numbers = test.item_ids->indices_in(*items.ids);
    std::int32_t next = items.count;
    for (std::int32_t& number : numbers) number = number == kUnknown ? next++ : number;
  } else {
    std::iota(numbers.begin(), numbers.end(), 0);
  }
  Buffer<std::int32_t> renumbered(queue, rows.size());
  for_each(queue, rows.size(), kernels::Translate{rows.items, upload(queue, numbers), renumbered});
  rows.items = Resident(std::move(renumbered));
}

MetricSums UserMetrics::sums(Queue& queue, const UserItems& relevant) const {
  const Index users = relevant.users.size();
  return {reduce(queue, users, kernels::SumUserMetrics{spans(), relevant.weights}), users};
}

UserMetrics user_metrics(Queue& queue, kernels::Search search, const UserItems& relevant,
                         std::int32_t count) {
  const Index users = relevant.users.size();
  UserMetrics metrics(queue, users);

  constexpr std::size_t kListBytes = 64 << 20;
  const Index length = std::clamp<Index>(search.items.rows, 1, count);
  const Index batch = std::min(slice_size(queue, 4 * length, kListBytes), users);
  const Buffer<std::int32_t> lists(queue, batch * length);
  for (Index first = 0; first < users; first += batch) {
    search.chosen = relevant.users.subspan(first, std::min(batch, users - first));
    run(queue, kernels::TopK{search, length, lists});
    for_each(queue, search.chosen.size(),
             kernels::ScoreLists{as_matrix(lists, length), count, search.chosen, relevant.sets(),
                                 first, metrics.spans()},
             kUsersPerTask);
  }
  return metrics;
}

MetricSums sum_metrics(Queue& queue, const kernels::Search& search, const UserItems& relevant,
                       std::int32_t count) {
  return user_metrics(queue, search, relevant, count).sums(queue, relevant);
}

RankingMetrics MetricSums::means() const {
  require(users > 0, "the test log has no relevant row of a user who is known from training");
  require(sums[0] > 0, "every test user who is known from training has weight 0");
  return {{sums[1] / sums[0], sums[2] / sums[0], sums[3] / sums[0], sums[4] / sums[0]}, users};
}

}  // namespace detail

double auc(Context& context, View<float> scores, View<float> labels, View<float> weights) {
  detail::team_of(context).require_alone("the AUC");
  detail::require(scores.size() == labels.size(), "there are {} scores, but {} labels",
                  scores.size(), labels.size());
  detail::Queue& queue = detail::queue_of(context);
  const detail::Resident<float> device_scores(queue, scores);
  const detail::Resident<float> device_labels(queue, labels);
  detail::require_finite(queue, device_scores, "score");
  detail::require_finite(queue, device_labels, "label");
  return detail::auc(queue, device_scores, device_labels,
                     detail::checked_weights(queue, weights, scores.size()));
}

}  // namespace tare
