// Folding in is half a sweep of exact ALS: new rows against the model's other side, which is fixed.

#include "serving/fold_in.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>
#include <utility>

#include "tare/recommend.hpp"

#include "core/checks.hpp"
#include "models/factorization/evidence.hpp"
#include "models/factorization/half_step.hpp"
#include "models/factorization/positives.hpp"
#include "models/factorization/row_decay.hpp"
#include "models/factorization/user_sets.hpp"
#include "models/factorization/user_shares.hpp"
#include "parallel/team.hpp"
#include "serving/priors.hpp"

namespace tare {
namespace {

using namespace detail;
using Indices = std::vector<std::int32_t>;

/// The rows whose user is in `users` and whose item is in `items`. Those of a rating model have
/// values.
HostRows usable_rows(Queue& queue, const FactorData& model, const RatingsView& log,
                     const IdSpace& users, const IdSpace& items, const View<float>& weights,
                     std::vector<std::string>& warnings) {
  const DeviceRatings joined(queue, log, users, items);
  HostRows rows{
      download(queue, joined.users), download(queue, joined.items), download(queue, joined.values),
      download(queue, checked_weights(queue, weights, log.size())), log.times.to_vector()};
  std::vector<bool> usable(log.size());
  for (Index i = 0; i < log.size(); ++i) usable[i] = rows.users[i] >= 0 && rows.items[i] >= 0;
  rows.keep(usable);
  if (model.objective.biased && rows.values.empty() && rows.size() > 0) {
    require(std::isfinite(model.high),
            "the history needs ratings, as the model has no highest one");
    rows.values.assign(rows.size(), model.high);
    warnings.push_back(fmt::format(
        "the history has no ratings, so each row counts as the model's highest, {}", model.high));
  }
  return rows;
}

/// The stored rows of the model's users `known`, and then `fresh`. Only the order of a user's rows
/// matters, so the stored times are moved to before the fresh ones.
HostRows after_past(const FactorData& model, const Indices& known, HostRows fresh) {
  const std::int64_t start = fresh.times.empty() ? 0 : std::ranges::min(fresh.times);
  HostRows rows;
  for (std::int32_t user = 0; user < std::ssize(known); ++user) {
    if (known[user] == kUnknown) continue;
    const UserRange range{known[user], known[user] + Index{1}};
    require_held(model, range);
    HostRows past = stored_rows(model, range);
    past.users.assign(past.size(), user);
    past.times.resize(past.size(), model.evidence.latest);
    for (std::int64_t& time : past.times) time = start - 1 - (model.evidence.latest - time);
    rows.append(past);
  }
  if (rows.size() == 0) return fresh;
  fresh.times.resize(fresh.size(), start);
  rows.append(fresh);
  return rows;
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

/// Uploads the rows, with the targets and weights that training would have given them. Their users
/// are the rows to solve, whichever side those are of.
EntryBuffers training_terms(Queue& queue, const FactorData& model, bool for_users,
                            const HostRows& history, Index row_count, Index column_count,
                            std::vector<std::string>& warnings) {
  EntryBuffers rows{upload(queue, history.users),         upload(queue, history.items),
                    upload(queue, history.values),        upload(queue, history.weights),
                    static_cast<std::int32_t>(row_count), static_cast<std::int32_t>(column_count)};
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

/// Scales pairs by their items' counts: the `named` columns, or else the `solved` rows, whose
/// counts go into the model.
void scale_as_trained(Queue& queue, FactorData& model, bool for_users, const Indices& named,
                      const Indices& solved, EntryBuffers& pairs) {
  ItemPower& power = model.item_power;
  if (power.power == 0) return;
  if (!for_users) {
    Indices counts = power.counts.to_vector();
    counts.resize(std::max<std::size_t>(counts.size(), std::ranges::max(solved) + 1));
    const Indices added = count_items(queue, Team(), pairs.entries().transposed()).to_vector();
    for (std::size_t row = 0; row < solved.size(); ++row) counts[solved[row]] = added[row];
    power.counts = Array(std::move(counts));
  }
  std::vector<float> scales;
  for (const std::int32_t item : for_users ? named : solved) scales.push_back(power.scale(item));
  scale_by_item(queue, for_users ? pairs.items : pairs.users, scales, pairs.weights);
}

Buffer<float> background_of(Queue& queue, const FactorData& model, const FactorSide& side) {
  const float alpha = model.objective.alpha;
  if (alpha == 0) return {};
  const std::scoped_lock lock(side.background->lock);
  std::vector<float>& values = side.background->values[memory_of(queue)];
  if (values.empty()) {
    values = download(queue, scaled_gram(queue, load_side(queue, side, model.rank).factors, alpha));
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

/// Solves for the users of `history`, which are the rows `solved` of the model's side: `kUnknown`,
/// or past its end, for new ones. Only the fixed rows that the history names are copied, so a short
/// one is cheap in any model.
Side solve(Queue& queue, FactorData& model, bool for_users, HostRows history, Indices solved,
           std::vector<std::string>& warnings) {
  const FactorSide& own = for_users ? model.users : model.items;
  const FactorSide& fixed = for_users ? model.items : model.users;
  const Indices named_rows = compact_columns(history.items);
  const auto sources = upload(queue, named_rows);
  EntryBuffers entries = training_terms(queue, model, for_users, history, std::ssize(solved),
                                        sources.size(), warnings);
  scale_as_trained(queue, model, for_users, named_rows, solved, entries);
  const Orientation rows = sorted_by_user(queue, entries.entries());
  const kernels::Extent weight_range = weight_range_of(queue, entries.entries());

  const Side named = load_side(queue, fixed, model.rank, sources);
  const Buffer<float> background = background_of(queue, model, fixed);
  Side side(queue, rows, fixed.ids->size(), model.rank, model.objective);
  std::ranges::replace_if(solved, [&](std::int32_t id) { return id >= own.ids->size(); }, kUnknown);
  if (const RowPriors priors(queue, model, own, solved); !priors.empty()) {
    priors.solve(queue, model.objective, entries.entries(), named.span(), background, side);
  } else if (for_users && !model.implicit_factors.empty()) {
    const Side y = load_side(queue, {.factors = model.implicit_factors}, model.rank, sources);
    UserSets(queue, rows, weight_range)
        .update_with_centres(y.factors, model.objective, named.span(), side, {.exact = true});
  } else {
    update_side(queue, model.objective, rows, weight_range, named.span(), side, {.exact = true},
                {.background = background});
  }
  if (!is_finite(queue, side)) {
    throw Diverged("folding in overflowed: the history's values or weights are too large");
  }
  return side;
}

void warn_of_skipped(const RatingsView& log, const HostRows& used, std::string_view reason,
                     std::vector<std::string>& warnings) {
  if (used.size() == log.size()) return;
  warnings.insert(warnings.begin(), fmt::format("{} of the history's {} rows {}, and are left out",
                                                log.size() - used.size(), log.size(), reason));
}

}  // namespace

UserProblem detail::user_problem(Queue& queue, FactorData model, std::int32_t user,
                                 HostRows history) {
  const Indices items = compact_columns(history.items);
  std::vector<std::string> unheard;
  EntryBuffers entries = training_terms(queue, model, true, history, 1, std::ssize(items), unheard);
  scale_as_trained(queue, model, true, items, {user}, entries);
  const Side side(queue, sorted_by_user(queue, entries.entries()), model.items.ids->size(),
                  model.rank, model.objective);
  UserProblem problem{.rows = {download(queue, entries.users), download(queue, entries.items),
                               download(queue, entries.values), download(queue, entries.weights)},
                      .penalty = download_one(queue, side.penalties),
                      .background = download(queue, background_of(queue, model, model.items))};
  for (std::int32_t& item : problem.rows.items) item = items[item];
  problem.rows.values.resize(problem.rows.size(), 1);
  problem.rows.weights.resize(problem.rows.size(), 1);
  if (const RowPriors priors(queue, model, model.users, {user}); !priors.empty()) {
    problem.penalty = priors.stiffness.front() + (priors.replaces_penalty ? 0 : problem.penalty);
    problem.has_prior = true;
  }
  return problem;
}

FoldedIn fold_in_users(Context& context, const FactorModel& model, const RatingsView& history,
                       const FoldInOptions& options) {
  team_of(context).require_alone("folding in");
  Queue& queue = queue_of(context);
  FactorData data = model.data();
  std::vector<std::string> warnings;
  HostRows rows = usable_rows(queue, data, history, users_of(history), space_of(model.item_ids()),
                              options.weights, warnings);
  warn_of_skipped(history, rows, "have an item that the model does not know", warnings);
  const Index used = rows.size();

  // Without ids, a history is of new users, unless their past is asked for.
  Indices known(history.user_count, kUnknown);
  if (history.user_ids != nullptr) {
    known = history.user_ids->indices_in(model.user_ids());
  } else if (options.keep_past) {
    std::iota(known.begin(), known.begin() + std::min(history.user_count, model.user_ids().size()),
              0);
  }
  if (options.keep_past) {
    if (data.seen_offsets.empty() && std::ranges::count(known, kUnknown) < history.user_count) {
      warnings.emplace_back("the model holds no seen items, so a user's past does not count");
    }
    rows = after_past(data, known, std::move(rows));
  }
  std::vector<bool> has_rows(history.user_count);
  for (const std::int32_t user : rows.users) has_rows[user] = true;
  if (const auto idle = std::ranges::count(has_rows, false); idle > 0) {
    warnings.push_back(fmt::format("{} of the history's users have no known item", idle));
  }

  // Users of whom nothing is known have a zero factor, and so get the popular items.
  const bool no_counts = !data.objective.biased && !rows.values.empty() &&
                         std::ranges::count(rows.values, 0) == rows.size();
  const Side solved = rows.size() == 0 || no_counts
                          ? Side(queue, history.user_count, data.rank, data.objective.biased)
                          : solve(queue, data, true, rows, known, warnings);
  data.users = download_side(queue, solved, users_of(history));
  data.folded_in = !options.keep_past;
  data.own_users.reset();
  if (!data.weighting.users.any()) rows.times.clear();
  store_rows(queue, std::move(rows), data);
  return {FactorModel(std::move(data)), used, std::move(warnings)};
}

FoldedIn fold_in_items(Context& context, const FactorModel& model, const RatingsView& history,
                       const FoldInOptions& options) {
  team_of(context).require_alone("folding in");
  Queue& queue = queue_of(context);
  FactorData data = model.data();
  require_whole(data);
  const std::int32_t old_count = model.item_ids().size();
  HostRows all_rows = stored_rows(data, {0, model.user_ids().size()});
  // An item that only the graph or the features know is new too.
  const bool described =
      data.items.graph || data.items.projection || data.items.first_untrained < old_count;
  std::vector<bool> trained(old_count, !described || data.seen_offsets.empty());
  for (const std::int32_t item : all_rows.items) trained[item] = true;

  const Ids history_items = ids_of(items_of(history));
  Ids all_items = model.item_ids();
  Ids new_items;
  Indices places;
  for (std::int32_t i = 0; i < history_items.size(); ++i) {
    const std::string_view name = history_items.name(i);
    // A log without ids shares the model's indices, so its new items are those past them.
    const std::int32_t place =
        history.item_ids == nullptr && i < old_count ? i : all_items.add(name);
    require(place == i || history.item_ids != nullptr,
            "the new item {} has no id, and '{}' is taken", i, name);
    if (place < old_count && trained[place]) continue;
    new_items.add(name);
    places.push_back(place);
  }
  RatingsView named = history;
  named.item_ids = &history_items;
  std::vector<std::string> warnings;
  HostRows rows = usable_rows(queue, data, named, space_of(model.user_ids()), space_of(new_items),
                              options.weights, warnings);
  require(rows.size() > 0,
          "the history has no row with a new item and a user that the model knows");
  warn_of_skipped(history, rows, "have a known item or an unknown user", warnings);

  HostRows by_item = rows;
  std::swap(by_item.users, by_item.items);
  const FactorSide added =
      download_side(queue, solve(queue, data, false, std::move(by_item), places, warnings), {});
  const Index count = all_items.size();
  data.items = {.ids = std::make_shared<const Ids>(std::move(all_items)),
                .factors = with_rows_at(data.items.factors, added.factors, places, count),
                .biases = with_rows_at(data.items.biases, added.biases, places, count),
                .projection = data.items.projection,
                .graph = data.items.graph,
                .features = data.items.features};
  if (!data.implicit_factors.empty()) {
    data.implicit_factors = with_rows_at(data.implicit_factors,
                                         std::vector<float>(added.factors.size()), places, count);
  }
  const Index used = rows.size();
  if (!data.seen_offsets.empty()) {
    for (std::int32_t& item : rows.items) item = places[item];
    if (!all_rows.times.empty()) rows.times.resize(rows.size(), data.evidence.latest + 1);
    all_rows.append(rows);
    store_rows(queue, std::move(all_rows), data);
    if (!model.data().evidence.known) data.evidence = {};
  }
  return {FactorModel(std::move(data)), used, std::move(warnings)};
}

}  // namespace tare
