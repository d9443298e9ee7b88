#pragma once

#include <optional>
#include <string>

#include "weighting/ratios/samples.hpp"

namespace tare::detail {

/// What a few hundred rows of each sample show.
struct Survey {
  double median_distance = 0;  ///< Between rows that differ; 0 if none do.
  std::optional<std::string> poor_overlap;
};

Survey survey(Queue& queue, const Samples& samples);

}  // namespace tare::detail
