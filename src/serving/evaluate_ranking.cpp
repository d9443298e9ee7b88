// Scores a model's lists, and the popular ones, against a test log.

#include <algorithm>
#include <functional>
#include <utility>

#include "core/checks.hpp"
#include "models/factorization/held_out.hpp"
#include "models/factorization/user_shares.hpp"
#include "models/metrics.hpp"
#include "serving/recommender.hpp"

namespace tare {
namespace {

using namespace detail;

/// Takes the user from each test row that the filter rules out, so that it is not relevant.
void drop_filtered(Queue& queue, const FactorModel& model, const RatingsView& test,
                   const Filter& filter, const RequestFilter& joined, DeviceRatings& rows) {
  if (joined.allowed().empty() && !joined.has_pairs()) return;
  // An item that the model lacks may still be on a list, by its id.
  Warnings unheard;
  const auto listed = allowed_ids(filter, ids_of(items_of(test)), unheard);
  const std::vector<std::int32_t> test_items = test.items.to_vector();
  const std::vector<std::int32_t> items = download(queue, rows.items);
  std::vector<std::int32_t> users = download(queue, rows.users);
  std::vector<std::vector<std::int32_t>> denied(joined.has_pairs() ? model.user_ids().size() : 0);
  for (std::int32_t user = 0; user < std::ssize(denied); ++user) {
    denied[user] = joined.denied(model.user_ids().name(user));
  }
  for (std::size_t row = 0; row < users.size(); ++row) {
    if (users[row] == kUnknown) continue;
    const bool known = items[row] < model.item_ids().size();
    const bool allowed =
        listed.empty() || (known ? joined.allowed()[items[row]] : listed[test_items[row]]) != 0;
    if (allowed &&
        (denied.empty() || !std::ranges::binary_search(denied[users[row]], items[row]))) {
      continue;
    }
    users[row] = kUnknown;
  }
  rows.users = Resident(upload(queue, users));
}

/// Whether a filter leaves only items that the popular list cannot order.
bool allows_only_cold(const std::vector<std::uint8_t>& allowed, const Popularity& popularity) {
  if (allowed.empty() || popularity.counts.empty()) return false;
  const std::vector<float> counts = popularity.counts.to_vector();
  for (std::size_t item = 0; item < counts.size(); ++item) {
    if (allowed[item] != 0 && counts[item] > 0) return false;
  }
  return true;
}

/// What this process's users add to the result.
struct ListTotals {
  MetricSums model;
  MetricSums baseline;
  Index seen = 0;                    ///< Relevant rows that are also training rows.
  std::vector<std::uint8_t> listed;  ///< For each item, whether it is in a list.
  std::vector<UserScores> by_user;
};

/// `relevant` counts its users from `first_user`.
void score_users(Queue& queue, const Recommender& recommender, const UserItems& relevant,
                 Index first_user, std::int32_t count, ListTotals& totals) {
  std::vector<std::int32_t> users = download(queue, relevant.users);
  for (std::int32_t& user : users) user += static_cast<std::int32_t>(first_user);
  const Audience audience{users};
  const UserMetrics own(queue, audience.size());
  const UserMetrics popular(queue, audience.size());
  const Index step = recommender.batch_size();
  for (Index first = 0; first < audience.size(); first += step) {
    const Index size = std::min(step, audience.size() - first);
    const UserBatch batch = recommender.gather(audience.part(first, size));
    const Span<const std::int32_t> rows = relevant.users.subspan(first, size);
    const ListBuffers lists(queue, size, recommender.count());
    const auto score = [&](const UserMetrics& metrics) {
      for_each(queue, size,
               kernels::ScoreLists{lists.spans.items, count, rows, relevant.sets(), first,
                                   metrics.spans()},
               kernels::kUsersPerTask);
    };
    recommender.rank_by_score(batch, lists.spans);
    score(own);
    for (const std::int32_t item : download(queue, lists.items)) {
      if (item != kUnknown) totals.listed[item] = 1;
    }
    recommender.rank_by_popularity(batch, lists.spans);
    score(popular);
    totals.seen +=
        reduce(queue, size,
               kernels::CountExcluded{rows, relevant.sets(), {batch.offsets, batch.excluded}});
  }
  totals.model = totals.model + own.sums(queue, relevant);
  totals.baseline = totals.baseline + popular.sums(queue, relevant);

  const std::vector<float> precision = download(queue, own.precision);
  const std::vector<float> recall = download(queue, own.recall);
  const std::vector<float> ndcg = download(queue, own.ndcg);
  const std::vector<float> map = download(queue, own.average_precision);
  const std::vector<float> weights = download(queue, relevant.weights);
  for (std::size_t i = 0; i < users.size(); ++i) {
    totals.by_user.push_back({{precision[i], recall[i], ndcg[i], map[i]}, users[i], weights[i]});
  }
}

// A test row goes to the process that serves its user.
RankingMetrics score_rankings(Queue& queue, const Team& team, const FactorModel& model,
                              const RatingsView& test, const RankingOptions& options) {
  require(WholeLog(team, test).rows > 0, "the test log has no rows");
  const Placement placement(queue, team);
  const RowCuts owners = split_users(team, model.data());
  Warnings warnings;
  const Recommender recommender(queue, model.data(),
                                {options.count, options.filter, options.include_seen}, warnings);
  TestRows joined(placement.home(), team, test, space_of(model.user_ids()),
                  space_of(model.item_ids()), options);
  drop_filtered(placement.home(), model, test, options.filter, recommender.filter(), joined.rows);

  ListTotals totals{.listed = std::vector<std::uint8_t>(model.item_ids().size())};
  for (const UserItems& relevant : distribute_relevant(placement, joined, owners)) {
    score_users(queue, recommender, relevant, owners.first_row(team.index()), options.count,
                totals);
  }
  RankingMetrics metrics = team.sum(totals.model).means();
  metrics.baseline = team.sum(totals.baseline).means();
  metrics.by_user = team.gather(totals.by_user);

  team.combine(std::span(totals.listed), std::bit_or<std::uint8_t>());
  const std::vector<std::uint8_t>& allowed = recommender.filter().allowed();
  const Index open = allowed.empty() ? std::ssize(totals.listed) : std::ranges::count(allowed, 1);
  metrics.coverage = static_cast<double>(std::ranges::count(totals.listed, 1)) /
                     static_cast<double>(std::max<Index>(open, 1));
  if (allows_only_cold(allowed, model.data().popularity)) {
    warnings.emplace_back(
        "no allowed item has a training row, so the baseline only lists them in the model's order");
  }
  if (const Index seen = team.sum(totals.seen); seen > 0) {
    warnings.push_back(fmt::format(
        "{} test rows are also training rows; they are never recommended, and count as misses",
        seen));
  }
  metrics.warnings = std::move(warnings);
  return metrics;
}

}  // namespace

RankingMetrics evaluate_ranking(Context& context, const FactorModel& model, const RatingsView& test,
                                const RankingOptions& options) {
  const Team team = team_of(context);
  return team.together(
      [&] { return score_rankings(queue_of(context), team, model, test, options); });
}

}  // namespace tare
