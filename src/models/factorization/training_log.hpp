#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/factorization/factor_data.hpp"
#include "models/factorization/placement.hpp"
#include "models/factorization/positives.hpp"

namespace tare::detail {

/// A checked share of a log at home, as the entries to train on, and the statistics of the whole
/// that defaults scale with.
class TrainingLog {
 public:
  /// Ratings.
  TrainingLog(const Placement& placement, const RatingsView& log, View<float> weights);
  /// Positive-only data, merged into pairs whose weights are their confidences. `rule` may have an
  /// automatic form.
  TrainingLog(const Placement& placement, const RatingsView& log, View<float> weights,
              kernels::ConfidenceRule rule, std::vector<std::string>& warnings);

  /// Scales the confidences, and notes it in the outline. At most once.
  void apply_item_power(Queue& home, float power);

  Entries entries;
  /// What the data says of a model: whether it is biased, its mean, range and confidence rule.
  FactorData outline;
  double weight = 0;                ///< Of all entries.
  double mean_weight = 0;           ///< Of an entry.
  float deviation = 1;              ///< Of the ratings; 1 if all are equal, or there are none.
  Array<std::int32_t> item_counts;  ///< Of positive-only data: each item's pairs, on the host.

 private:
  void weigh(const Placement& placement);

  std::optional<DeviceRatings> rows_;
  Resident<float> weights_;
  PositivePairs pairs_;
};

}  // namespace tare::detail
