#pragma once

// The matching of tables when no method is named. Call these inside `Team::together`.

#include "weighting/matching/means.hpp"

namespace tare::detail {

/// Effective sizes. That of a target is 0 if it is exact.
struct SampleSizes {
  double source = 0;
  double target = 0;

  /// The n for which a difference between the samples' means has 1 / n of a row's variance.
  double joint() const { return target > 0 ? 1 / (1 / source + 1 / target) : source; }
};

double effective_rows(Context& context, const Table& table, View<float> weights,
                      std::string_view sample);

/// The bins for each number column, where `columns` are the coordinates' names.
int automatic_bins(const SampleSizes& sizes, const std::vector<std::string>& columns);

/// The coordinates, and beside them the mean of each number column that they bin.
MatchTargets with_means(Context& context, const Table& source, const Table& target,
                        const Coordinates& coordinates, View<float> target_weights);

/// Matches an exact target exactly if it can, and otherwise as strongly as the sizes warrant. It
/// is never infeasible, but for bounds that rule out the total. Sets the `options` that it used.
Matching match_automatically(Context& context, const Table& source, const MatchTargets& targets,
                             const SampleSizes& sizes, MatchOptions& options);

}  // namespace tare::detail
