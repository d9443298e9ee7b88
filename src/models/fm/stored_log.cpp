// What a warm start or an update reads of a machine.

#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "models/factorization/evidence.hpp"
#include "models/fm/fm_data.hpp"

namespace tare::detail {

FactorData stored_log(Context& context, const FmModel& model) {
  const FmData& machine = model.data();
  const auto side_of = [&](const FmSide& side) {
    FactorSide result{.ids = {machine.space, &side.ids}};
    if (!side.features.ids.empty()) result.features = {machine.space, &side.features};
    return result;
  };
  FactorData log{.kind = "fm",
                 .users = side_of(machine.space->sides[0]),
                 .items = side_of(machine.space->sides[1]),
                 .seen_offsets = machine.seen_offsets,
                 .seen_items = machine.seen_items,
                 .popularity = machine.popularity,
                 .evidence = machine.evidence,
                 .settings = machine.settings};
  pad_seen_offsets(log);
  if (machine.seen_offsets.empty() || machine.evidence.known) return log;

  log.evidence.known = true;
  const std::int32_t users = log.users.ids->size();
  const HostRows rows = stored_rows(log, {0, users});
  const RatingsView pairs{rows.users, rows.items, {}, {}, users, log.items.ids->size()};
  std::vector<float> labels = model.predict(context, pairs).values.to_vector();
  for (float& label : labels)
    label = machine.task == FmTask::regression ? label : std::round(label);
  log.evidence.values = Array(std::move(labels));
  return log;
}

StoredSettings settings_of(const FmData& model) {
  if (!model.settings.empty()) return model.settings;
  const auto text = [](auto value) { return fmt::format("{}", value); };
  const bool sampled = model.samples() > 1;
  StoredSettings settings{{"rank", text(model.rank)},
                          {"task", name_of(model.task)},
                          {"form", name_of(model.form)},
                          {"solver", sampled ? "mcmc" : "als"}};
  if (!sampled) settings.insert({{"l2", text(model.l2)}, {"linear_l2", text(model.linear_l2)}});
  if (model.task == FmTask::regression) settings["clip"] = text(std::isfinite(model.labels.low));
  const FmSpace& space = *model.space;
  for (const FmSide& side : space.sides) {
    if (!side.identity) settings["identity"] = "false";
  }
  std::vector<std::int32_t> starts;
  for (std::size_t field = 1; space.sides.empty() && field + 1 < space.field_bounds.size();
       ++field) {
    starts.push_back(space.columns[space.field_bounds[field]]);
  }
  if (!starts.empty()) settings["field_starts"] = fmt::format("{}", fmt::join(starts, ","));
  return settings;
}

}  // namespace tare::detail
