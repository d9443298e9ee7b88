#pragma once

// The variance of a smooth figure of the weights, from each row's influence on it.

#include <span>
#include <vector>

#include "weighting/survey/design.hpp"
#include "weighting/survey/sample.hpp"

namespace tare::detail {

class Linearization {
 public:
  /// Both must outlive this object.
  Linearization(const SampleDesign& design, const WeighedSample& sample);

  /// `slopes` are the figure's derivatives by each weight, and `by_population` is that by the sum
  /// of the base weights. Collective.
  double variance(std::span<const double> slopes, double by_population = 0) const;

 private:
  void leave_clusters_out();
  double regression_weight(Index i) const;

  const SampleDesign& design_;
  const WeighedSample& sample_;
  std::vector<double> inflated_weights_;
  /// For an exact calibration of one sample: that of its regression under the base weights.
  std::vector<double> regression_inverse_;
};

/// The t that Student's distribution stays within, either way, with the chance `confidence`.
double student_bound(double confidence, Index degrees_of_freedom);

}  // namespace tare::detail
