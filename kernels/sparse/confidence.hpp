#pragma once

#include <cmath>

#include "tare/confidence.hpp"

#include "runtime/span.hpp"

namespace tare::kernels {

struct ConfidenceRule {
  Confidence form = Confidence::linear;
  float base = 0;
  float scale = 1;
  float unit = 1;
  /// Whether the rows' weights scale the confidence, in place of the count that it is made from.
  bool weighs_result = false;

  /// The confidence of a pair with a positive count.
  TARE_HOST_DEVICE double operator()(double count, double mean_weight) const {
    if (form == Confidence::binary) return base + scale * mean_weight;
    constexpr double kLn2 = 0.6931471805599453;
    const double units = count / unit;
    return base + scale * (form == Confidence::linear ? units : std::log1p(units) / kLn2);
  }
};

/// Adds up the rows of one pair.
struct PairEvents {
  double count = 0;
  double unweighted_count = 0;
  double total_weight = 0;
  double rows = 0;  ///< Those with an event.

  TARE_HOST_DEVICE void add(double value, double weight) {
    unweighted_count += value;
    if (weight * value == 0) return;
    count += weight * value;
    total_weight += weight;
    rows += 1;
  }

  /// 0 if there is no event.
  TARE_HOST_DEVICE float confidence(const ConfidenceRule& rule) const {
    if (rows == 0) return 0;
    return static_cast<float>(rule.weighs_result
                                  ? rule(unweighted_count, 1) * (count / unweighted_count)
                                  : rule(count, total_weight / rows));
  }
};

}  // namespace tare::kernels
