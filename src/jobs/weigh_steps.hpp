#pragma once

// The steps of `weigh`, which `validate` and saved models share. All are collective.

#include <optional>
#include <string>
#include <vector>

#include "tare/verdict.hpp"

#include "jobs/weigh_request.hpp"
#include "weighting/matching/means.hpp"

namespace tare::detail {

/// What a method hands to `review`.
struct MethodResult {
  Weighed weighed;
  /// The bins to measure the balance on; none for the tables' columns.
  Coordinates coordinates;
  /// Whether the weights keep to `max_weight` and `min_weight` already.
  bool bounded = false;
  /// The decays, if each side gets weights of its own.
  std::optional<LogWeighting> sides;
};

/// `options.method` is a matching.
MethodResult by_matching(const WeighRequest& request);

/// The shares and means that the margins give, for the columns that `options.columns` names, in its
/// order; for all if it names none.
MatchTargets margin_targets(const WeighRequest& request);
/// The population's size, as it was given or as exact margins count it.
std::optional<double> known_population(const WeighRequest& request);

/// Names the columns of tables that are still far from the target's, and says what would help.
std::optional<std::string> imbalance_warning(const WeighRequest& request, const Weighed& weighed);

/// What follows every method: clips and flattens, measures the balance, and weighs the sides.
Weighed review(const WeighRequest& request, MethodResult result);

/// The weightings that `validate` tries: those that the settings fix, and a search over what they
/// leave open. `shift` bins the request's rows. The candidates borrow the request.
Candidates candidates_for(const WeighRequest& request, const VerdictOptions& options,
                          const Coordinates& shift, const Learner& learner);

}  // namespace tare::detail
