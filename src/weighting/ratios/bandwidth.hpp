#pragma once

#include <string_view>

#include "core/checks.hpp"
#include "gaussian/gaussian.hpp"

namespace tare::detail {

inline void require_bandwidth(double sigma, std::string_view name = "sigma") {
  require(sigma >= kernels::kLeastSigma && sigma <= kernels::kGreatestSigma,
          "{} is {}; it must be between {:g} and {:g}", name, sigma, kernels::kLeastSigma,
          kernels::kGreatestSigma);
}

}  // namespace tare::detail
