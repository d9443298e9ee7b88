#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "tare/ratios.hpp"

#include "data/features/points.hpp"
#include "weighting/adjustment.hpp"

namespace tare::detail {

/// sum_t coefficients_t k(x, center_t)
struct Mixture {
  std::vector<float> centers;
  std::vector<double> coefficients;
  double sigma = 0;
};

/// The ratio at features x is `scale` times the lesser of `cap` and:
///
///   logistic            exp(slopes.x + intercept + log_factor), with no centers in the numerator
///   with a denominator  exp(log_factor) numerator(x) / denominator(x)
///   without             numerator(x)
struct RatioModel {
  RatioMethod method = RatioMethod::logistic;
  FeatureEncoder encoder;
  Scaling scaling;
  Mixture numerator;
  Mixture denominator;
  double log_factor = 0;
  double cap = HUGE_VAL;
  double scale = 1;
  std::optional<Adjustment> adjustment;

  /// The ratio before `scale`, at features that are standardised already.
  Buffer<double> evaluate(Queue& queue, MatrixSpan<const float> features) const;
};

}  // namespace tare::detail
