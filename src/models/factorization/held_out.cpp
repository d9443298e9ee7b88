#include "models/factorization/held_out.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/checks.hpp"
#include "models/factorization/slices.hpp"
#include "parallel/team.hpp"
#include "sparse/held_rows.hpp"

namespace tare::detail {
namespace {

// More rows or users than these would cost time and change no choice.
Buffer<std::uint8_t> choose_rows(Queue& queue, const Entries& entries, bool positive_only,
                                 std::uint64_t seed) {
  constexpr double kMostRatings = 1e6;
  constexpr Index kMostUsers = 20'000;
  if (positive_only) {
    return kernels::mark_per_user(queue, entries.users, entries.user_count, kMostUsers, 0.2, seed);
  }
  const double wanted = std::min(0.1 * static_cast<double>(entries.size()), kMostRatings);
  return kernels::mark_sample(queue, entries.size(), std::llround(wanted), seed);
}

}  // namespace

RatingsView log_of(const Queue& queue, const Entries& entries) {
  return {.users = view_of(queue, entries.users),
          .items = view_of(queue, entries.items),
          .values = view_of(queue, entries.values),
          .user_count = entries.user_count,
          .item_count = entries.item_count};
}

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

HeldOut::HeldOut(const Placement& placement, const RatingsView& log, View<float> weights,
                 const IdSpace& users, const IdSpace& items, bool positive_only,
                 const RowCuts& user_blocks)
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
    RankingOptions options{.weights = weights};
    if (whole.has_values) options.min_value = std::numeric_limits<float>::min();
    relevant_ =
        distribute_relevant(placement, {home, team, log, users, items, options}, user_blocks);
  } else {
    require(whole.has_values, "the validation log has no rating column");
  }
}

double HeldOut::error(const Factorization& model, const Recipe& recipe) const {
  if (!positive_only_) {
    return rating_error({model.users.span(),
                         model.items.span(),
                         {},
                         model.objective.mean,
                         recipe.low,
                         recipe.high});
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

double HeldOut::error(const ScoredFactors& model) const {
  if (!positive_only_) return rating_error(model);
  const kernels::Search search{
      .queries = model.users.factors, .items = model.items.factors, .excluded = model.seen};
  return 1 - sum_metrics(placement_.device(), search, relevant_.front(), kRankedItems).means().ndcg;
}

double HeldOut::rating_error(const ScoredFactors& model) const {
  constexpr Index kBytesPerRow = 5 * 4;
  Queue& queue = placement_.device();
  kernels::Sums<4> sums;
  in_slices(queue, rows_.size(), kBytesPerRow, [&](Index first, Index count) {
    const ResidentEntries rows(
        queue, placement_.home(),
        {rows_.users.subspan(first, count), rows_.items.subspan(first, count),
         rows_.values.subspan(first, count), part_of(weights_, first, count)});
    const Buffer<float> scores(queue, count);
    run(queue, kernels::ScorePairs{rows.users, rows.items, model.users, model.items, scores,
                                   model.mean, model.low, model.high});
    sums = sums + reduce(queue, count, kernels::ErrorTerms{scores, rows.values, rows.weights});
  });
  sums = placement_.team().sum(sums);
  return std::sqrt(sums[1] / sums[0]);
}

std::optional<HeldOut> held_out_rows(const Placement& placement, const Training& training,
                                     const IdSpace& users, const IdSpace& items, bool positive_only,
                                     const RowCuts& user_blocks) {
  if (training.validation) {
    return HeldOut(placement, *training.validation, training.validation_weights, users, items,
                   positive_only, user_blocks);
  }
  require(training.validation_weights.empty(),
          "there are validation weights, but no validation log");
  return std::nullopt;
}

TuningSplit::TuningSplit(Queue& queue, const Entries& entries, bool positive_only,
                         std::uint64_t seed)
    : TuningSplit(queue, entries, choose_rows(queue, entries, positive_only, seed)) {}

TuningSplit::TuningSplit(Queue& queue, const Entries& entries, Span<const std::uint8_t> marks) {
  kept = select_entries(queue, entries, kernels::rows_marked(queue, marks, 0));
  held_out = select_entries(queue, entries, kernels::rows_marked(queue, marks, 1));
  require(total_weight(queue, kept.entries()) > 0 && total_weight(queue, held_out.entries()) > 0,
          "the log is too small to tune on: a part of it must be held out");
}

}  // namespace tare::detail
