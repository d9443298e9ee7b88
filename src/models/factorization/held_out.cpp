#include "models/factorization/held_out.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/arrays.hpp"
#include "core/checks.hpp"
#include "parallel/team.hpp"

namespace tare::detail {

std::vector<UserItems> distribute_relevant(const Placement& placement, const TestRows& test,
                                           const RowCuts& user_blocks) {
  const DeviceRatings& rows = test.rows;
  const Entries share{rows.users, rows.items, rows.values, test.weights, rows.user_count};
  std::vector<UserItems> blocks;
  placement.distribute(share, user_blocks, [&](Index /*first*/, const Entries& block) {
    UserItems& own =
        blocks.emplace_back(placement.home(), block.users, block.items, block.user_count,
                            block.weights, block.values, test.min_value);
    own.offsets = placement.to_device(std::move(own.offsets));
    own.items = placement.to_device(std::move(own.items));
    own.users = placement.to_device(std::move(own.users));
    own.weights = placement.to_device(std::move(own.weights));
  });
  return blocks;
}

HeldOutScorer::HeldOutScorer(const Placement& placement, const RatingsView& log,
                             View<float> weights, const IdSpace& users, const IdSpace& items,
                             bool positive_only, const RowCuts& user_blocks)
    : placement_(placement),
      positive_only_(positive_only),
      rows_(placement.home(), log, users, items),
      weights_(checked_weights(placement.home(), placement.team(), weights, log.size(),
                               "validation weight")) {
  Queue& home = placement.home();
  const Team& team = placement.team();
  const WholeLog whole(team, log);
  require(whole.rows > 0, "the validation log has no rows");
  require(team.sum(reduce(home, log.size(), kernels::CountUnknown{rows_.users})) < whole.rows,
          "none of the validation log's users is in the training log");
  if (positive_only) {
    const RankingOptions options{.weights = weights};
    relevant_ =
        distribute_relevant(placement, {home, team, log, users, items, options}, user_blocks);
  } else {
    require(whole.has_values, "the validation log has no rating column");
    if (!team.alone())
      own_ratings_ = ToOwners(team, user_blocks, rows_.users).entries(home, entries());
  }
}

double HeldOutScorer::error(const FactorTrainer& trainer) const {
  const Factorization& model = trainer.model();
  const Recipe& recipe = trainer.recipe();
  if (!positive_only_) {
    return rating_error(
        {model.users.span(), model.items.span(), model.objective.mean, recipe.low, recipe.high});
  }
  MetricSums sums;
  auto relevant = relevant_.begin();
  model.matrix.by_user.for_each_block(model.queue, [&](const RowBlock& seen) {
    const kernels::Search search{
        .queries = model.users.factors.row_range(seen.first, seen.rows.rows()),
        .items = model.items.factors,
        .excluded = {seen.rows.offsets, seen.rows.columns}};
    sums = sums + sum_metrics(model.queue, search, *relevant++, kRankedItems);
  });
  return 1 - placement_.team().sum(sums).means().ndcg;
}

double HeldOutScorer::error(const ScoredFactors& model, const kernels::ItemSets& seen) const {
  if (!positive_only_) return rating_error(model);
  const kernels::Search search{
      .queries = model.users.factors, .items = model.items.factors, .excluded = seen};
  return 1 - sum_metrics(placement_.device(), search, relevant_.front(), kRankedItems).means().ndcg;
}

double HeldOutScorer::rating_error(const ScoredFactors& model) const {
  constexpr Index kBytesPerRow = 5 * 4;
  Queue& queue = placement_.device();
  kernels::Sums<4> sums;
  const Entries all = placement_.team().alone() ? entries() : own_ratings_.entries();
  in_slices(queue, all.size(), kBytesPerRow, [&](Index first, Index count) {
    const ResidentEntries rows(
        queue, placement_.home(),
        {all.users.subspan(first, count), all.items.subspan(first, count),
         all.values.subspan(first, count), part_of(all.weights, first, count)});
    sums = sums + error_sums(queue, rows.entries(), model);
  });
  sums = placement_.team().sum(sums);
  return std::sqrt(sums[1] / sums[0]);
}

std::optional<HeldOutScorer> validation_scorer(const Placement& placement, const Training& training,
                                               const IdSpace& users, const IdSpace& items,
                                               bool positive_only, const RowCuts& user_blocks) {
  if (!training.validation) return std::nullopt;
  return HeldOutScorer(placement, *training.validation, training.validation_weights, users, items,
                       positive_only, user_blocks);
}

}  // namespace tare::detail
