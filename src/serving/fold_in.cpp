// Folding in is half a sweep of exact ALS: new rows against the model's other side, which is fixed.

#include <algorithm>
#include <cmath>
#include <mutex>
#include <utility>

#include "tare/recommend.hpp"

#include "core/checks.hpp"
#include "models/factorization/positives.hpp"
#include "models/factorization/row_decay.hpp"
#include "models/factorization/user_sets.hpp"
#include "models/metrics.hpp"
#include "parallel/team.hpp"
#include "vector/vector.hpp"

namespace tare {
namespace {

using namespace detail;
using Indices = std::vector<std::int32_t>;

/// The rows of a history that are used, on the host.
struct History {
  Indices rows;     ///< Among the new users or items.
  Indices columns;  ///< Among the model's other side.
  std::vector<float> values;
  std::vector<float> weights;
  std::vector<std::int64_t> times;
};

/// Keeps the rows whose user is in `users` and whose item is in `items`.
History usable_rows(Queue& queue, const RatingsView& log, const IdSpace& users,
                    const IdSpace& items, View<float> weights) {
  const DeviceRatings joined(queue, log, users, items);
  History kept{download(queue, joined.users), download(queue, joined.items),
               download(queue, joined.values),
               download(queue, checked_weights(queue, weights, log.size())), log.times.to_vector()};
  std::vector<bool> usable(log.size());
  for (Index i = 0; i < log.size(); ++i) usable[i] = kept.rows[i] >= 0 && kept.columns[i] >= 0;
  const auto compact = [&](auto& column) {
    std::size_t size = 0;
    for (std::size_t i = 0; i < column.size(); ++i) {
      if (usable[i]) column[size++] = column[i];
    }
    column.resize(size);
  };
  compact(kept.rows);
  compact(kept.columns);
  compact(kept.values);
  compact(kept.weights);
  compact(kept.times);
  return kept;
}

/// The weights that the model's decay for this side gives the rows, or none.
Buffer<float> decay_as_trained(Queue& queue, const FactorData& model, bool for_users,
                               const std::vector<std::int64_t>& row_times, const EntryBuffers& rows,
                               std::vector<std::string>& warnings) {
  const LogWeighting& weighting = model.weighting;
  const Decay& decay = for_users ? weighting.users : weighting.items;
  if (!decay.any()) return {};
  if (row_times.empty()) {
    warnings.emplace_back(
        "the model weighs recent rows more, but the history has no times, so all count alike");
    return {};
  }
  const Buffer<std::int64_t> times = upload(queue, row_times);
  DecayOrigin origin = model.decay_origin;
  const bool from_origin = !for_users && !model.objective.biased;
  const AgeScale scale(queue, Team(), times,
                       for_users ? std::nullopt : std::optional(origin.latest));
  const Buffer<Age> ages = scale.ages(queue, times);
  const DatedRows dated{for_users ? rows.entries() : rows.entries().transposed(), ages, scale};
  return for_users
             ? weights_by_place(queue, Team(), dated.entries, places_from_end(queue, Team(), dated),
                                decay)
             : weights_by_age(queue, Team(), dated, decay, from_origin ? &origin.scale : nullptr);
}

/// Uploads the rows, with the targets and weights that training would have given them.
EntryBuffers training_terms(Queue& queue, const FactorData& model, bool for_users, History history,
                            std::int32_t row_count, std::int32_t column_count,
                            std::vector<std::string>& warnings) {
  if (model.objective.biased && history.values.empty()) {
    require(std::isfinite(model.high),
            "the history needs ratings, as the model has no highest one");
    history.values.assign(history.rows.size(), model.high);
    warnings.push_back(fmt::format(
        "the history has no ratings, so each row counts as the model's highest, {}", model.high));
  }
  EntryBuffers rows{upload(queue, history.rows),
                    upload(queue, history.columns),
                    upload(queue, history.values),
                    upload(queue, history.weights),
                    row_count,
                    column_count};
  if (!model.weighting.value_weights.empty()) {
    rows.weights = clone(queue, weights_by_value(queue, rows.entries(), model.weighting));
  }
  Buffer<float> decayed = decay_as_trained(queue, model, for_users, history.times, rows, warnings);
  if (model.objective.biased) {
    if (!decayed.empty()) rows.weights = std::move(decayed);
    return rows;
  }
  const SidePositives side(queue, rows.entries(), decayed.empty() ? rows.weights : decayed,
                           model.objective.confidence);
  EntryBuffers pairs = merge_positives(queue, side.rows, side.rule);
  require(!pairs.users.empty(), "no usable row of the history has a positive count");
  return pairs;
}

/// The columns of new users' `pairs` are `named` items. New items add their counts to the model's.
void scale_as_trained(Queue& queue, FactorData& model, bool for_users, const Indices& named,
                      EntryBuffers& pairs) {
  ItemPower& power = model.item_power;
  if (power.power == 0) return;
  Indices items = named;
  if (!for_users) {
    Indices counts = power.counts.to_vector();
    counts.resize(model.items.ids->size());
    items.clear();
    for (const std::int32_t count :
         count_items(queue, Team(), pairs.entries().transposed()).to_vector()) {
      items.push_back(static_cast<std::int32_t>(counts.size()));
      counts.push_back(count);
    }
    power.counts = Array(std::move(counts));
  }
  std::vector<float> scales(items.size());
  std::ranges::transform(items, scales.begin(),
                         [&](std::int32_t item) { return power.scale(item); });
  scale_by_item(queue, for_users ? pairs.items : pairs.users, scales, pairs.weights);
}

/// Some rows of a side, or all of them if `sources` is empty, padded for the kernels.
struct FixedRows {
  FixedRows(Queue& queue, const kernels::FactorSpan& side, Span<const std::int32_t> sources) {
    const Index rank = side.factors.columns;
    const Index rows = sources.empty() ? side.factors.rows : sources.size();
    storage = kernels::zeros<float>(queue, rows * kernels::padded_rank(rank));
    factors = {storage.data(), rows, rank, kernels::padded_rank(rank)};
    for_each(queue, rows * rank, kernels::CopyRows{side.factors, factors, sources});
    biases = {queue, side.biases.empty() ? 0 : rows};
    for_each(queue, biases.size(),
             kernels::CopyRows{as_matrix(side.biases, 1), as_matrix(biases, 1), sources});
  }

  Buffer<float> storage;
  MatrixSpan<float> factors;
  Buffer<float> biases;
};

Buffer<float> background_of(Queue& queue, const FactorSide& side, const kernels::FactorSpan& span,
                            float alpha) {
  if (alpha == 0) return {};
  const std::scoped_lock lock(side.background->lock);
  std::vector<float>& values = side.background->values[memory_of(queue)];
  if (values.empty()) {
    values = download(queue, scaled_gram(queue, FixedRows(queue, span, {}).factors, alpha));
  }
  return upload(queue, values);
}

/// Renumbers `columns` from 0, and returns the old number of each new one.
Indices compact_columns(Indices& columns) {
  Indices used = columns;
  std::ranges::sort(used);
  used.erase(std::ranges::unique(used).begin(), used.end());
  for (std::int32_t& column : columns) {
    column = static_cast<std::int32_t>(std::ranges::lower_bound(used, column) - used.begin());
  }
  return used;
}

/// Only the fixed rows that the history names are copied, so a short one is cheap in any model.
FactorSide solve(Queue& queue, FactorData& model, const FactorSide& fixed, History history,
                 const IdSpace& solved, std::vector<std::string>& warnings) {
  const Indices named_rows = compact_columns(history.columns);
  const auto sources = upload(queue, named_rows);
  const bool for_users = &fixed == &model.items;
  EntryBuffers entries = training_terms(queue, model, for_users, std::move(history), solved.count,
                                        static_cast<std::int32_t>(sources.size()), warnings);
  scale_as_trained(queue, model, for_users, named_rows, entries);
  const RatingMatrix matrix(queue, entries.entries());

  const ResidentSide whole(queue, fixed, model.rank);
  const FixedRows named(queue, whole.span(), sources);
  const Side side(queue, matrix.by_user, fixed.ids->size(), model.rank, model.objective);
  if (for_users && !model.implicit_factors.empty()) {
    const Resident<float> y(queue, model.implicit_factors);
    UserSets(queue, matrix.by_user, matrix.weight_range)
        .update_with_centres(FixedRows(queue, {as_matrix(y, model.rank)}, sources).factors,
                             model.objective, {named.factors, named.biases}, side, {.exact = true});
  } else {
    update_side(queue, model.objective, matrix.by_user, matrix.weight_range,
                {named.factors, named.biases}, side, {.exact = true},
                {.background = background_of(queue, fixed, whole.span(), model.objective.alpha)});
  }

  if (!is_finite(queue, side)) {
    throw Diverged("folding in overflowed: the history's values or weights are too large");
  }
  return download_side(queue, side, solved);
}

void keep_seen(Queue& queue, const Indices& users, const Indices& items, FactorData& model) {
  const UserItems seen(queue, upload(queue, users), upload(queue, items), model.users.ids->size());
  model.seen_offsets = Array(download(queue, seen.offsets));
  model.seen_items = Array(download(queue, seen.items));
}

Array<float> concatenated(View<float> first, View<float> second) {
  std::vector<float> all = first.to_vector();
  const std::vector<float> rest = second.to_vector();
  all.insert(all.end(), rest.begin(), rest.end());
  return Array(std::move(all));
}

std::vector<std::string> skipped_warning(const RatingsView& log, const History& used,
                                         std::string_view reason) {
  const Index skipped = log.size() - std::ssize(used.rows);
  if (skipped == 0) return {};
  return {
      fmt::format("{} of the history's {} rows {}, and are left out", skipped, log.size(), reason)};
}

}  // namespace

FoldedIn fold_in_users(Context& context, const FactorModel& model, const RatingsView& history,
                       const FoldInOptions& options) {
  team_of(context).require_alone("folding in");
  require(model.data().users.projection == nullptr,
          "this model gets a new user's factor from their features, not from a history");
  Queue& queue = queue_of(context);
  const History used =
      usable_rows(queue, history, users_of(history), space_of(model.item_ids()), options.weights);
  require(!used.rows.empty(), "the history has no item that the model knows");
  auto warnings = skipped_warning(history, used, "have an item that the model does not know");

  std::vector<bool> has_rows(history.user_count);
  for (const std::int32_t user : used.rows) has_rows[user] = true;
  if (const auto idle = std::ranges::count(has_rows, false); idle > 0) {
    warnings.push_back(
        fmt::format("{} of the history's users have no known item, and so a zero factor", idle));
  }

  FactorData data = model.data();
  data.users = solve(queue, data, data.items, used, users_of(history), warnings);
  keep_seen(queue, used.rows, used.columns, data);
  data.seen_users.reset();
  return {FactorModel(std::move(data)), std::ssize(used.rows), std::move(warnings)};
}

FoldedIn fold_in_items(Context& context, const FactorModel& model, const RatingsView& history,
                       const FoldInOptions& options) {
  team_of(context).require_alone("folding in");
  require(model.data().items.projection == nullptr,
          "this model gets a new item's factor from its features, not from a history");
  Queue& queue = queue_of(context);
  const std::int32_t old_count = model.item_ids().size();
  const Ids history_items = ids_of(items_of(history));
  Ids all_items = model.item_ids();
  Ids new_items;
  // A log without ids shares the model's indices, so its new items are those past them.
  for (std::int32_t i = history.item_ids == nullptr ? old_count : 0; i < history_items.size();
       ++i) {
    const std::string_view name = history_items.name(i);
    const bool is_new = all_items.add(name) >= old_count;
    require(is_new || history.item_ids != nullptr, "the new item {} has no id, and '{}' is taken",
            i, name);
    if (is_new) new_items.add(name);
  }
  RatingsView named = history;
  named.item_ids = &history_items;
  History used =
      usable_rows(queue, named, space_of(model.user_ids()), space_of(new_items), options.weights);
  require(!used.rows.empty(),
          "the history has no row with a new item and a user that the model knows");
  auto warnings = skipped_warning(history, used, "have a known item or an unknown user");
  std::swap(used.rows, used.columns);

  FactorData data = model.data();
  const FactorSide added = solve(queue, data, data.users, used, space_of(new_items), warnings);
  data.items = {std::make_shared<const Ids>(std::move(all_items)),
                concatenated(data.items.factors, added.factors),
                concatenated(data.items.biases, added.biases)};
  if (!data.implicit_factors.empty()) {
    data.implicit_factors =
        concatenated(data.implicit_factors, std::vector<float>(added.factors.size()));
  }
  if (!data.seen_offsets.empty()) {
    const std::vector<Index> offsets = data.seen_offsets.to_vector();
    Indices items = data.seen_items.to_vector();
    Indices users;
    for (std::int32_t user = 0; user < model.user_ids().size(); ++user) {
      users.resize(offsets[user + 1], user);
    }
    users.insert(users.end(), used.columns.begin(), used.columns.end());
    for (const std::int32_t item : used.rows) items.push_back(old_count + item);
    keep_seen(queue, users, items, data);
  }
  return {FactorModel(std::move(data)), std::ssize(used.rows), std::move(warnings)};
}

}  // namespace tare
