#pragma once

// Matching histograms and means at once. Call these inside `Team::together`.

#include <cmath>
#include <vector>

#include "tare/matching.hpp"

namespace tare::detail {

/// What the weighted source should have. Either part may be empty.
struct MatchTargets {
  Coordinates coordinates;
  FeatureEncoder encoder;
  std::vector<double> means;  ///< Of each encoded feature.
};

/// The mean of each encoded feature of a target's rows.
std::vector<double> feature_means(Context& context, const FeatureEncoder& encoder,
                                  const Table& target, View<float> target_weights);

/// The means of a target's rows. A target of one row states them.
MatchTargets means_of(Context& context, const Table& source, const Table& target,
                      const FeatureOptions& features, View<float> target_weights);

/// `options.lambda` has one value, or one for each coordinate and then each encoded column; none
/// is exact. See `match_penalized` for `largest_dual`.
Matching match_jointly(Context& context, const Table& source, const MatchTargets& targets,
                       const MatchOptions& options, double largest_dual = HUGE_VAL);

}  // namespace tare::detail
