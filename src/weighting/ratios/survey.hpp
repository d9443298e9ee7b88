#pragma once

#include "weighting/ratios/samples.hpp"

namespace tare::detail {

/// What a few hundred rows of each sample show.
struct Survey {
  double median_distance = 0;  ///< Between rows that differ; 0 if none do.
  /// The share of the target with few or no source rows like it; 0 if chance could explain it.
  double uncovered = 0;
};

Survey survey(Queue& queue, const Samples& samples);

}  // namespace tare::detail
