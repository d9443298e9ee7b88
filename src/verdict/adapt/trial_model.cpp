#include "verdict/adapt/trial_model.hpp"

#include <utility>

#include "adapt/decay.hpp"
#include "adapt/trial.hpp"
#include "models/factorization/held_out.hpp"
#include "models/factorization/positives.hpp"
#include "models/factorization/user_shares.hpp"
#include "parallel/device_arrays.hpp"
#include "vector/vector.hpp"

namespace tare::detail {
namespace {

DatedBuffers kept_at_owners(Queue& host, const TrialSplit& split, const FactorData& model) {
  if (split.team.alone()) return {};
  const DatedRows kept = split.kept.rows();
  const ToOwners route(split.team, split_users(split.team, model), kept.entries.users);
  return {route.entries(host, kept.entries), upload(host, route.send(kept.ages)), kept.scale};
}

Side load_solved_users(Queue& queue, const TrialSplit& split, const FactorData& model) {
  if (!model.own_users) return load_side(queue, model.users, model.rank, split.solved);
  return load_side(queue, fetch_users(split.team, model, download(queue, split.solved)),
                   model.rank);
}

}  // namespace

SortedSide::SortedSide(Queue& queue, const Team& holders, const Entries& rows,
                       const FactorData& model, bool by_item)
    : queue_(queue), holders_(holders), rows_(by_item ? rows.transposed() : rows) {
  const Objective& objective = model.objective;
  kernels::Groups groups = group_by_user(queue, rows_);
  order_ = clone(queue, groups.order);
  Entries unweighted = rows_;
  unweighted.weights = {};
  if (!objective.biased) {
    rule_ = objective.confidence;
    unweighted.values = {};
    const Buffer<Index> places(queue, rows.size() + 1);
    for_each(queue, places.size(),
             kernels::MarkFirstOfPairs{rows_.users, rows_.items, order_, places});
    run(queue, kernels::ExclusiveScan{places});
    pair_starts_ = {queue, download_one(queue, places, rows.size())};
    for_each(queue, rows.size(), kernels::ListMarkedRows{places, pair_starts_});
    for_each(queue, groups.offsets.size(), kernels::OffsetsAmongPairs{places, groups.offsets});
    groups.order = {queue, pair_starts_.size()};
    for_each(queue, pair_starts_.size(),
             kernels::Gather<kernels::Position>{order_, pair_starts_, groups.order});
    item_scales_ = upload(queue, model.item_power.scales(rows.item_count));
    pair_items_ = {queue, item_scales_.empty() ? 0 : pair_starts_.size()};
    for_each(queue, pair_items_.size(),
             kernels::Gather<std::int32_t>{rows.items, groups.order, pair_items_});
  }
  side_.rows = orient(queue, std::move(groups), rows_.items, unweighted);
  side_.rows.weights = {queue, side_.rows.columns.size()};
}

const WeighedSide& SortedSide::under(Span<const float> weights) {
  const Span<float> sorted = side_.rows.weights;
  if (rule_) {
    const SidePositives side(queue_, rows_, weights, *rule_);
    for_each(queue_, sorted.size(),
             kernels::RateSortedPairs{order_, pair_starts_, side.rows.values, side.rows.weights,
                                      side.rule, sorted});
    for_each(queue_, pair_items_.size(), kernels::ScaleByKey{pair_items_, item_scales_, sorted});
  } else if (weights.empty()) {
    for_each(queue_, sorted.size(), kernels::Fill<float>{sorted, 1});
  } else {
    for_each(queue_, sorted.size(), kernels::Gather<float>{weights, order_, sorted});
  }
  run(queue_, kernels::SumRowWeights{side_.rows.rows(), side_.rows.totals});
  sum_everywhere(holders_, queue_, side_.rows.totals);
  if (!sorted.empty()) {
    side_.weight_range = reduce(queue_, sorted.size(), kernels::FindExtent<float>{sorted});
  }
  return side_;
}

SortedTrial::SortedTrial(Queue& device, const TrialSplit& rows, const FactorData& model)
    : queue(device),
      split(rows),
      moved(kept_at_owners(queue, split, model)),
      by_item(queue, split.team, kept().entries, model, /*by_item=*/true),
      by_user(queue, Team(), split.own.entries.entries(), model, /*by_item=*/false) {
  if (!split.own.ages.empty()) places = places_from_end(queue, Team(), split.own.rows());
}

TrialModel::TrialModel(SortedTrial& trial, const TrialFit& fit, const LogWeighting& weighting)
    : trial_(trial),
      queue_(trial.queue),
      model_(fit.model.data()),
      steps_(queue_, model_, fit.settings),
      kept_weights_(weights_by_value(queue_, trial.kept().entries, weighting)),
      own_weights_(weights_by_value(queue_, trial.split.own.entries.entries(), weighting)),
      held_users_(load_side(queue_, model_.users, model_.rank)),
      trained_items_(load_side(queue_, model_.items, model_.rank)),
      trained_users_(load_solved_users(queue_, trial.split, model_)),
      items_(queue_, trained_items_.factors.rows, model_.rank, model_.objective.biased),
      users_(queue_, trained_users_.factors.rows, model_.rank, model_.objective.biased) {}

void TrialModel::restart(const Side& from, const Side& side) const {
  copy(queue_, from.storage, side.storage);
  copy(queue_, from.biases, side.biases);
}

// With no decay a side is solved all the same, so that no candidate gains by the half-sweep itself.
void TrialModel::decay_items(const Decay& decay) {
  Buffer<float> decayed;
  if (decay.any()) {
    double scale = 0;
    decayed = weights_by_age(queue_, trial_.split.team, trial_.kept().under(kept_weights_), decay,
                             model_.objective.biased ? nullptr : &scale);
  }
  restart(trained_items_, items_);
  const Span<const float> weights = decay.any() ? Span<const float>(decayed) : kept_weights_;
  steps_.solve_items(trial_.split.team, trial_.by_item.under(weights), held_users_, items_);
}

std::vector<float> TrialModel::losses(const Decay& decay) {
  Buffer<float> decayed;
  if (decay.any()) {
    decayed = weights_by_place(queue_, Team(), trial_.split.own.rows().under(own_weights_).entries,
                               trial_.places, decay);
  }
  restart(trained_users_, users_);
  const WeighedSide& entries =
      trial_.by_user.under(decay.any() ? Span<const float>(decayed) : own_weights_);
  steps_.solve_users(entries, items_, users_);
  // Processes may round differently, and must all walk the same way.
  return trial_.split.team.broadcast<float>(model_.objective.biased ? squared_errors()
                                                                    : ranking_losses(entries.rows));
}

std::vector<float> TrialModel::squared_errors() const {
  constexpr Index kTrialUsersPerTask = 256;
  const TrialSplit& split = trial_.split;
  const EntryBuffers& held = split.held;
  const Buffer<float> scores(queue_, held.users.size());
  run(queue_, kernels::ScorePairs{held.users, held.items, users_.span(), items_.span(), scores,
                                  model_.objective.mean, model_.low, model_.high});
  const Buffer<float> errors(queue_, held.user_count);
  for_each(
      queue_, errors.size(),
      kernels::AverageSquaredErrors{split.held_offsets, scores, held.values, held.weights, errors},
      kTrialUsersPerTask);
  const std::vector<float> all = download(queue_, errors);
  std::vector<float> losses;
  losses.reserve(split.scored_users.size());
  for (const std::int32_t user : split.scored_users) losses.push_back(all[user]);
  return losses;
}

std::vector<float> TrialModel::ranking_losses(const Orientation& seen) const {
  const kernels::Search search{
      .queries = users_.factors, .items = items_.factors, .excluded = {seen.offsets, seen.columns}};
  std::vector<float> losses =
      download(queue_, user_metrics(queue_, search, *trial_.split.relevant, kRankedItems).ndcg);
  for (float& loss : losses) loss = 1 - loss;
  return losses;
}

}  // namespace tare::detail
