#include "models/factorization/training_log.hpp"

#include <cmath>

#include "core/checks.hpp"
#include "vector/vector.hpp"

namespace tare::detail {

TrainingLog::TrainingLog(const Placement& placement, const RatingsView& log, View<float> weights) {
  Queue& queue = placement.home();
  const Team& team = placement.team();
  const WholeLog whole(team, log);
  require(whole.rows > 0, "the training log has no rows");
  require(whole.has_values, "the training log has no rating column");
  const DeviceRatings& rows = rows_.emplace(queue, log);
  weights_ = checked_weights(queue, team, weights, log.size());
  entries = {rows.users, rows.items, rows.values, weights_, rows.user_count, rows.item_count};
  weigh(placement);

  const auto range =
      team.sum(reduce(queue, entries.size(), kernels::FindExtent<float>{entries.values}));
  outline.low = static_cast<float>(range.low);
  outline.high = static_cast<float>(range.high);
  kernels::WeightedMoments moments{entries.values, entries.weights};
  const auto raw = team.sum(reduce(queue, entries.size(), moments));
  moments.centre = outline.objective.mean = static_cast<float>(raw[1] / raw[0]);
  const auto central = team.sum(reduce(queue, entries.size(), moments));
  deviation = static_cast<float>(std::sqrt(central[2] / raw[0]));
  if (deviation == 0) deviation = 1;
}

TrainingLog::TrainingLog(const Placement& placement, const RatingsView& log, View<float> weights,
                         kernels::ConfidenceRule rule, std::vector<std::string>& warnings) {
  rule.form = confidence_for(WholeLog(placement.team(), log).has_values, rule.form);
  pairs_ = positive_pairs(placement, log, weights, rule, warnings);
  entries = pairs_.entries();
  outline.objective = {.biased = false, .confidence = rule};
  weigh(placement);
  item_counts = count_items(placement.home(), placement.team(), entries);
}

void TrainingLog::apply_item_power(Queue& home, float power) {
  outline.item_power = {power, item_counts};
  scale_by_item(home, pairs_.items, outline.item_power.scales(pairs_.item_count), pairs_.weights);
  entries = pairs_.entries();
}

void TrainingLog::weigh(const Placement& placement) {
  weight = total_weight(placement.home(), entries, placement.team());
  mean_weight = weight / static_cast<double>(placement.team().sum(entries.size()));
}

}  // namespace tare::detail
