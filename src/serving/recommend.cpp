#include "tare/recommend.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "core/checks.hpp"
#include "core/option_checks.hpp"
#include "models/factorization/factor_data.hpp"
#include "models/factorization/held_out.hpp"
#include "models/factorization/user_ndcg.hpp"
#include "models/factorization/user_shares.hpp"
#include "models/metrics.hpp"
#include "ranking/ranking.hpp"
#include "vector/vector.hpp"

namespace tare {
namespace {

using namespace detail;
using Warnings = std::vector<std::string>;

/// How many results a row has room for.
std::int32_t checked_count(std::int32_t count, const Ids& ids) {
  require_count("the number of results", count);
  return std::min(count, ids.size());
}

std::int32_t known_index(const Ids& ids, std::string_view id, std::string_view what) {
  const std::int32_t index = ids.find(id);
  require(index != kUnknown, "the model has no {} '{}'", what, id);
  return index;
}

/// `Search::allowed` for a filter; empty if it allows everything.
Buffer<std::uint8_t> mask_of(Queue& queue, const Filter& filter, const Ids& ids,
                             Warnings& warnings) {
  if (!filter.allow && filter.deny.empty()) return {};
  std::vector<std::uint8_t> mask(ids.size(), filter.allow ? 0 : 1);
  const auto mark = [&](const std::vector<std::string>& list, bool allowed) {
    std::vector<std::string_view> unknown;
    for (const std::string& id : list) {
      const std::int32_t index = ids.find(id);
      if (index == kUnknown) {
        unknown.emplace_back(id);
      } else {
        mask[index] = allowed ? 1 : 0;
      }
    }
    if (unknown.empty()) return;
    warnings.push_back(fmt::format("the model does not know {} of the ids to {}, such as '{}'",
                                   unknown.size(), allowed ? "allow" : "deny", unknown.front()));
  };
  if (filter.allow) mark(*filter.allow, true);
  mark(filter.deny, false);
  return upload(queue, mask);
}

/// A model in a queue's memory, with its users as queries. The mean and a user's bias move all of
/// that user's scores alike, so the search leaves them out.
class UserSearch {
 public:
  UserSearch(Queue& queue, const FactorData& model, bool include_seen, Warnings& warnings)
      : users_(queue, model.users, model.rank), items_(queue, model.items, model.rank) {
    if (include_seen) return;
    if (model.seen_offsets.empty()) {
      warnings.emplace_back(
          "the model did not keep its users' training items, so they are ranked too");
    }
    seen_offsets_ = {queue, model.seen_offsets};
    seen_items_ = {queue, model.seen_items};
  }

  Span<const float> user_biases() const { return users_.span().biases; }

  kernels::Search search() const {
    return {.queries = users_.span().factors,
            .items = items_.span().factors,
            .biases = items_.span().biases,
            .excluded = {seen_offsets_, seen_items_}};
  }

 private:
  ResidentSide users_;
  ResidentSide items_;
  Resident<Index> seen_offsets_;
  Resident<std::int32_t> seen_items_;
};

/// An empty `chosen` stands for every user.
Rankings rank_items(Queue& queue, const FactorData& model, Span<const std::int32_t> chosen,
                    const RecommendOptions& options) {
  Rankings result{.count = checked_count(options.count, *model.items.ids)};
  const UserSearch resident(queue, model, options.include_seen, result.warnings);
  const auto mask = mask_of(queue, options.filter, *model.items.ids, result.warnings);
  kernels::Search search = resident.search();
  search.allowed = mask;
  search.chosen = chosen;

  Buffer<std::int32_t> items(queue, search.query_count() * result.count);
  Buffer<float> scores(queue, items.size());
  run(queue, kernels::TopK{search, result.count, items, scores});
  for_each(queue, scores.size(),
           kernels::FinishRecommendations{search, result.count, model.objective.mean,
                                          resident.user_biases(), model.low, model.high, scores});
  result.items = publish(queue, std::move(items));
  result.scores = publish(queue, std::move(scores));
  return result;
}

std::vector<Scored> named(const Ids& ids, const std::vector<std::int32_t>& indices,
                          const std::vector<float>& scores) {
  std::vector<Scored> list;
  for (std::size_t i = 0; i < indices.size() && indices[i] != kUnknown; ++i) {
    list.push_back({std::string(ids.name(indices[i])), indices[i], scores[i]});
  }
  return list;
}

Ranking nearest(Queue& queue, const FactorSide& side, int rank, std::string_view id,
                std::string_view what, const SimilarOptions& options) {
  const std::int32_t own = known_index(*side.ids, id, what);
  const std::int32_t count = checked_count(options.count, *side.ids);
  Ranking result;
  const Resident<float> values(queue, side.factors);
  const MatrixSpan<const float> factors = as_matrix(values, rank);
  const Buffer<float> scales(queue, factors.rows);
  for_each(queue, scales.size(), kernels::InverseLengths{factors, scales});

  const Buffer<std::int32_t> indices(queue, count);
  const Buffer<float> scores(queue, count);
  run(queue, kernels::TopK{{.queries = factors.row_range(own, 1),
                            .items = factors,
                            .scales = scales,
                            .allowed = mask_of(queue, options.filter, *side.ids, result.warnings),
                            .excluded = {upload(queue, std::array<Index, 2>{0, 1}),
                                         upload(queue, std::array{own})}},
                           count,
                           indices,
                           scores});
  result.items = named(*side.ids, download(queue, indices), download(queue, scores));

  const float own_scale = download_one(queue, scales, own);
  for (Scored& other : result.items) other.score = std::clamp(other.score * own_scale, -1.0F, 1.0F);
  if (own_scale == 0) {
    result.warnings.push_back(
        fmt::format("the {} '{}' has a zero factor, so nothing is similar to it", what, id));
  }
  return result;
}

// A test row goes to the process that serves its user.
RankingMetrics score_rankings(Queue& queue, const Team& team, const FactorModel& model,
                              const RatingsView& test, const RankingOptions& options) {
  require(WholeLog(team, test).rows > 0, "the test log has no rows");
  const Placement placement(queue, team);
  const RowCuts owners = split_users(team, model.data(), /*needed=*/true);
  const FactorData own = own_users(team, model.data(), owners);
  Warnings warnings;
  const UserSearch resident(queue, own, false, warnings);
  const kernels::Search search = resident.search();
  const std::vector<UserItems> blocks =
      distribute_relevant(placement,
                          {placement.home(), team, test, space_of(model.user_ids()),
                           space_of(model.item_ids()), options},
                          owners);
  MetricSums sums;
  Index seen = 0;
  for (const UserItems& relevant : blocks) {
    sums = sums + sum_metrics(queue, search, relevant, options.count);
    seen += reduce(queue, relevant.users.size(),
                   kernels::CountExcluded{relevant.users, relevant.sets(), search.excluded});
  }
  RankingMetrics metrics = team.sum(sums).means();
  seen = team.sum(seen);
  if (seen > 0) {
    warnings.push_back(fmt::format(
        "{} test rows are also training rows; they are never recommended, and count as misses",
        seen));
  }
  metrics.warnings = std::move(warnings);
  return metrics;
}

}  // namespace

Ranking recommend(Context& context, const FactorModel& model, std::string_view user,
                  const RecommendOptions& options) {
  const std::array users{known_index(model.user_ids(), user, "user")};
  Rankings row = recommend_many(context, model, users, options);
  return {named(model.item_ids(), row.items.to_vector(), row.scores.to_vector()),
          std::move(row.warnings)};
}

Rankings recommend_many(Context& context, const FactorModel& model, View<std::int32_t> users,
                        const RecommendOptions& options) {
  if (users.empty()) return {.count = checked_count(options.count, model.item_ids())};
  Queue& queue = queue_of(context);
  const Resident<std::int32_t> chosen(queue, users);
  const std::int32_t known = model.user_ids().size();
  const auto bad =
      reduce(queue, chosen.size(), kernels::FindOutside<std::int32_t>{chosen, 0, known - 1});
  if (bad.found()) {
    refuse("the user index {} is out of range: the model has {} users",
           download_one(queue, chosen, bad.index), known);
  }
  if (model.data().seen_users && !options.include_seen) {
    for (const Index user : download(queue, chosen))
      require_seen_items(model.data(), {user, user + 1});
  }
  return rank_items(queue, model.data(), chosen, options);
}

Rankings recommend_all(Context& context, const FactorModel& model,
                       const RecommendOptions& options) {
  const Team team = team_of(context);
  return team.together([&] {
    const RowCuts owners = split_users(team, model.data(), !options.include_seen);
    Rankings own =
        rank_items(queue_of(context), own_users(team, model.data(), owners), {}, options);
    own.first_user = static_cast<std::int32_t>(owners.first_row(team.index()));
    return own;
  });
}

Ranking similar_items(Context& context, const FactorModel& model, std::string_view item,
                      const SimilarOptions& options) {
  return nearest(queue_of(context), model.data().items, model.rank(), item, "item", options);
}

Ranking similar_users(Context& context, const FactorModel& model, std::string_view user,
                      const SimilarOptions& options) {
  return nearest(queue_of(context), model.data().users, model.rank(), user, "user", options);
}

RankingMetrics evaluate_ranking(Context& context, const FactorModel& model, const RatingsView& test,
                                const RankingOptions& options) {
  const Team team = team_of(context);
  return team.together(
      [&] { return score_rankings(queue_of(context), team, model, test, options); });
}

std::vector<float> detail::ndcg_by_user(Context& context, const FactorModel& model,
                                        const RatingsView& test, std::int32_t count) {
  Queue& queue = queue_of(context);
  require_seen_items(model.data(), {0, model.user_ids().size()});
  Warnings unheard;
  const UserSearch resident(queue, model.data(), false, unheard);
  const UserItems relevant =
      relevant_items(queue, test, space_of(model.user_ids()), space_of(model.item_ids()));
  const std::vector<float> values =
      download(queue, user_metrics(queue, resident.search(), relevant, count).ndcg);
  const std::vector<std::int32_t> users = download(queue, relevant.users);
  std::vector<float> by_user(model.user_ids().size(), std::numeric_limits<float>::quiet_NaN());
  for (std::size_t i = 0; i < users.size(); ++i) by_user[users[i]] = values[i];
  return by_user;
}

}  // namespace tare
