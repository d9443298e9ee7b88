#pragma once

// Elementwise steps that get two samples ready for a density ratio, and finish its weights.

#include <cmath>

#include "points/rows.hpp"
#include "runtime/dispatch.hpp"
#include "runtime/sort.hpp"

namespace tare::kernels {

/// shares[i] = weights[order[i]] / total. Empty weights are all 1.
struct GatherShares {
  Span<const float> weights;
  Span<const Position> order;
  double total;
  Span<double> shares;
  TARE_HOST_DEVICE void operator()(Index i) const {
    shares[i] = (weights.empty() ? 1 : weights[order[i]]) / total;
  }
};

/// out[order[i]] = scale ratios[i] base_weights[order[i]]. An empty order keeps the rows in place,
/// and empty base weights are all 1.
struct ScatterRatios {
  Span<const double> ratios;
  double scale;
  Span<const Position> order;
  Span<const float> base_weights;
  Span<float> out;
  TARE_HOST_DEVICE void operator()(Index i) const {
    const Index row = order.empty() ? i : order[i];
    const double ratio = scale * ratios[i];
    out[row] = static_cast<float>(base_weights.empty() ? ratio : ratio * base_weights[row]);
  }
};

/// values = min(exp(values + shift), cap)
struct Exponentiate {
  Span<double> values;
  double shift;
  double cap;
  TARE_HOST_DEVICE void operator()(Index i) const {
    const double value = std::exp(values[i] + shift);
    values[i] = value > cap ? cap : value;
  }
};

/// Replaces sums_i = sum_j shares_j k(x_i, y_j) by its logarithm. A sum that is too small for the
/// float kernels is taken again, by log-sum-exp.
struct LogDensity {
  MatrixSpan<const float> x;
  MatrixSpan<const float> y;
  Span<const double> shares;
  double sigma;
  Span<double> sums;

  TARE_HOST_DEVICE void operator()(Index i) const {
    constexpr double kLeastTrusted = 1e-20;
    sums[i] = sums[i] >= kLeastTrusted ? std::log(sums[i]) : log_sum_exp(i);
  }

  TARE_HOST_DEVICE double log_sum_exp(Index i) const {
    constexpr double kNegligible = 60;
    double top = -1e300;
    double sum = 0;
    for (Index j = 0; j < y.rows; ++j) {
      const double exponent = -squared_distance(x, i, y, j) / (2 * sigma * sigma);
      if (shares[j] == 0 || exponent < top - kNegligible) continue;
      const double higher = std::fmax(top, exponent);
      sum = sum * std::exp(top - higher) + shares[j] * std::exp(exponent - higher);
      top = higher;
    }
    return top + std::log(sum);
  }
};

}  // namespace tare::kernels
