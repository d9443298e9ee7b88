#pragma once

#include <vector>

#include "weighting/ratios/samples.hpp"

namespace tare::detail {

/// Some thousand random rows of each sample, on the host and the same on every process, to choose a
/// kernel on. Copies of a row are one row of their total weight: a held-out row would score well
/// under any bandwidth if its copy were trained on.
struct Pilot {
  struct Part {
    std::vector<float> points;
    std::vector<float> weights;  ///< At mean 1.
    double fraction = 1;         ///< Of the sample's rows, that these stand for.

    Index rows() const { return std::ssize(weights); }
    /// Those of the whole sample, without copies.
    double distinct_rows() const { return static_cast<double>(rows()) / fraction; }
    double effective_size() const;
  };

  /// Collective.
  Pilot(Queue& queue, const Samples& samples, const RatioOptions& options);

  /// As the samples of one process.
  Samples pooled(Queue& queue) const;
  /// The variance of a difference between the two parts' means, in that of a row.
  double noise() const { return 1 / source.effective_size() + 1 / target.effective_size(); }

  Part source;
  Part target;
  Index columns;
  std::uint64_t seed;
};

}  // namespace tare::detail
