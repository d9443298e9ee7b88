#pragma once

#include <cmath>
#include <string_view>

#include "core/checks.hpp"
#include "gaussian/gaussian.hpp"

namespace tare::detail {

inline void require_bandwidth(double sigma, std::string_view name = "sigma") {
  require(sigma >= kernels::kLeastSigma && sigma <= kernels::kGreatestSigma,
          "{} is {}; it must be between {:g} and {:g}", name, sigma, kernels::kLeastSigma,
          kernels::kGreatestSigma);
}

/// Scott's rule for a density estimate. The median distance would smooth most of a shift away.
inline double scott_bandwidth(double deviation, double rows, double dimensions) {
  return deviation * std::pow(rows, -1 / (dimensions + 4));
}

}  // namespace tare::detail
