#include "verdict/adapt/home_log.hpp"

#include <utility>

#include "core/checks.hpp"
#include "data/log_checks.hpp"
#include "models/factorization/evidence.hpp"
#include "models/factorization/positives.hpp"
#include "models/factorization/user_shares.hpp"
#include "parallel/team.hpp"

namespace tare::detail {

HomeLog::HomeLog(const Placement& placement, const RatingsView& log, View<float> weights,
                 bool dated)
    : placement_(placement),
      log_(log),
      rows_(queue(), log),
      timed_(team().any(!log.times.empty())),
      rated_(team().any(!log.values.empty())) {
  require(team().any(log.size() > 0), "the training log has no rows");
  require(!timed_ || log.times.size() == log.size(), "only some shares of the log have times");
  weights_ = checked_weights(queue(), team(), weights, log.size());
  if (!timed_ || !dated) return;
  const Resident<std::int64_t> times(queue(), log.times);
  scale_ = AgeScale(queue(), team(), times);
  ages_ = scale_.ages(queue(), times);
  if (!team().any(!log.parts_of_seconds().empty())) return;
  std::vector<Age> fine(log.size(), DatedRows::kOldestFineAge);
  for (std::size_t row = 0; const std::int32_t part : log.parts_of_seconds().to_vector())
    fine[row++] -= part;
  fine_ages_ = upload(queue(), fine);
}

RatingsView HomeLog::view() const {
  RatingsView resident = log_;
  resident.users = view_of(queue(), rows_.users);
  resident.items = view_of(queue(), rows_.items);
  resident.values = view_of(queue(), rows_.values);
  resident.times = {};
  queue().wait();
  return resident;
}

DatedRows HomeLog::rows() const {
  return {{rows_.users, rows_.items, rows_.values, weights_, rows_.user_count, rows_.item_count},
          ages_,
          scale_,
          fine_ages_};
}

void HomeLog::check_fit_for(const LogWeighting& weighting) const {
  check_weighting(weighting);
  for (const auto& [side, decay] :
       {std::pair{"users", weighting.users}, {"items", weighting.items}}) {
    require(decay.any() || decay == Decay(), "`{0}.floor` needs `{0}.half_life`", side);
  }
  require(timed_ || !(weighting.users.any() || weighting.items.any()),
          "the weighting decays with time, and the log has no times");
  require(rated_ || weighting.value_weights.empty(),
          "the weighting has `value_weights`, and the log has no ratings");
}

TargetRows HomeLog::join(const RatingsView& target, bool positive_only) const {
  Queue& home = queue();
  const IdSpace own_users = users_of(target);
  const DeviceRatings rows =
      positive_only ? TestRows(home, team(), target, own_users, items_of(log_), {}).rows
                    : DeviceRatings(home, target, own_users, items_of(log_));
  const auto whole = [&](const auto& share) {
    return team().alone() ? clone(home, share) : upload(home, team().gather(download(home, share)));
  };
  return {.entries = {whole(rows.users),
                      whole(rows.items),
                      whole(rows.values),
                      {},
                      target.user_count,
                      log_.item_count},
          .log_users = places_in(own_users, users_of(log_))};
}

void HomeLog::solve_sides(FactorData& model, const AlsSettings& settings, Span<const float> weights,
                          const LogWeighting& weighting, const GivenSides& given) const {
  Queue& home = queue();
  const DatedRows trained = rows().under(weights);
  const auto item_weights = [&] {
    if (!weighting.items.any()) {
      return checked_weights(home, team(), given.items, trained.size(), "item weight");
    }
    model.decay_origin = {scale_.latest};
    return Resident(weights_by_age(home, team(), trained, weighting.items,
                                   model.objective.biased ? nullptr : &model.decay_origin.scale));
  };
  const auto user_weights = [&] {
    if (weighting.users.any()) {
      return Resident(weights_by_place(home, team(), trained.entries,
                                       places_from_end(home, team(), trained), weighting.users));
    }
    if (!team().any(!given.users.empty())) return Resident(home, view_of(home, weights));
    return checked_weights(home, team(), given.users, trained.size(), "user weight");
  };
  // The weights are freed once they are sorted.
  const auto solve = [&](const auto& side_weights, bool by_item) {
    const WeighedSide entries =
        sort_side(model, settings, trained.entries, side_weights(), by_item);
    solve_side(model, settings, entries, by_item);
  };
  if (weighting.items.any() || team().any(!given.items.empty())) solve(item_weights, true);
  solve(user_weights, false);
}

void HomeLog::store_dated_rows(FactorData& model) const {
  HostRows rows{download(queue(), rows_.users), download(queue(), rows_.items),
                download(queue(), rows_.values), download(queue(), weights_),
                log_.times.to_vector()};
  if (!team().alone()) {
    const ToOwners route(team(), split_users(team(), model), rows_.users);
    rows.users = route.send(rows.users);
    rows.items = route.send(rows.items);
    rows.values = route.send(rows.values);
    rows.weights = route.send(rows.weights);
    rows.times = route.send(rows.times);
  }
  store_rows(queue(), std::move(rows), model, team());
}

WeighedSide HomeLog::sort_side(const FactorData& model, const AlsSettings& settings,
                               const Entries& trained, Span<const float> weights,
                               bool by_item) const {
  Entries entries = trained;
  entries.weights = weights;
  EntryBuffers pairs;
  if (!model.objective.biased) {
    const SidePositives side(queue(), trained, weights, model.objective.confidence);
    pairs = merge_positives(placement_, side.rows, side.rule);
    scale_by_item(queue(), pairs.items, model.item_power.scales(pairs.item_count), pairs.weights);
    entries = pairs.entries();
  }
  const ModelShape shape{.users = entries.user_count,
                         .items = entries.item_count,
                         .rank = model.rank,
                         .exact = settings.exact,
                         .positive_only = !model.objective.biased,
                         .owners = split_users(team(), model)};
  return {by_item                          ? placement_.by_item(entries, shape)
          : model.implicit_factors.empty() ? placement_.by_user(entries, shape)
                                           : sorted_by_user(placement_.device(), entries),
          weight_range_of(queue(), entries, team())};
}

void HomeLog::solve_side(FactorData& model, const AlsSettings& settings, const WeighedSide& entries,
                         bool by_item) const {
  Queue& device = placement_.device();
  const HalfSteps steps(device, model, settings);
  const Side users = load_side(device, model.users, model.rank);
  const Side items = load_side(device, model.items, model.rank);
  if (by_item) {
    steps.solve_items(team(), entries, users, items);
  } else {
    steps.solve_users(entries, items, users);
  }
  const Side& solved = by_item ? items : users;
  if (!is_finite(device, solved)) {
    throw Diverged("the weights of a side are too extreme for single precision; rescale them");
  }
  FactorSide& stored = by_item ? model.items : model.users;
  stored = {stored.ids, download_factors(device, solved.factors),
            Array(download(device, solved.biases))};
}

}  // namespace tare::detail
