#pragma once

// Which rows each replicate counts, and how often.

#include <cstdint>
#include <optional>
#include <vector>

#include "replicates/replicates.hpp"
#include "weighting/survey/design.hpp"

namespace tare::detail {

struct Resampling {
  int count() const { return static_cast<int>(rscales.size()); }
  /// The replicates with their padding to whole groups.
  Index width() const { return kernels::round_up(count(), kernels::kReplicateLanes); }

  std::vector<kernels::ResampledRow> rows;
  std::vector<double> rscales;
  double scale = 1;
  /// The bootstrap's, as in `kernels::ReplicateWeights`.
  Buffer<std::uint8_t> draws;
  /// The jackknife's. Its last replicates keep every row, and are there to move the target.
  std::vector<std::int32_t> strata;
  std::vector<float> gains;
};

/// Drops each cluster in turn. If they are more than `most`, it drops random groups of them, at
/// least two a stratum. `unchanged` further replicates drop nothing.
Resampling jackknife(const SampleDesign& design, std::optional<int> most, int unchanged,
                     kernels::Random random);

/// Rao and Wu's rescaled bootstrap. A stratum of more than 256 clusters is cut into random blocks,
/// each drawn from on its own, which leaves the variance unbiased.
Resampling bootstrap(Queue& queue, const SampleDesign& design, std::optional<int> count,
                     kernels::Random random);

}  // namespace tare::detail
