#pragma once

#include <vector>

#include "weighting/ratios/pilot.hpp"

namespace tare::detail {

struct LearnedKernel {
  std::vector<double> stretch;  ///< A factor for each feature; all 0 if the samples do not differ.
  RatioOptions options;         ///< The caller's, with the settings that were chosen.
  std::vector<RatioTrial> trials;
};

/// Chooses the kernel of kde, kliep or the LSIF family. Every process comes to the same one alone.
LearnedKernel learn_kernel(Context& context, const Pilot& pilot, const RatioOptions& options);

}  // namespace tare::detail
