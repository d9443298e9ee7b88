#pragma once

// The sets of histograms that slack, KS and probabilistic matching allow, as projections.

#include <optional>
#include <span>
#include <vector>

#include "core/numbers.hpp"

namespace tare::detail {

/// Asks for the histogram m of a set that minimises sum (m - point)^2 / metric. Where the metric is
/// 0 the bin is empty: m and the point are 0 there.
struct Projection {
  std::span<const double> point;
  std::span<const double> metric;
  std::span<const double> target;
};

/// Empty if the set has no histogram that is 0 in the empty bins.
using Projected = std::optional<std::vector<double>>;

/// |m - target|^2 / 2 <= limit
Projected project_to_ball(const Projection& projection, double limit);

/// Each share is within `limit` of the target's.
Projected project_to_box(const Projection& projection, double limit);

/// Each cumulative share is within `limit` of the target's, and the total is the target's.
Projected project_to_band(const Projection& projection, double limit);

/// The G statistic of two samples of these sizes, with shares m and the target, is at most `limit`.
Projected project_to_g_ball(const Projection& projection, double source_size, double target_size,
                            double limit);

}  // namespace tare::detail
