#pragma once

#include <vector>

#include "weighting/ratios/basis.hpp"

namespace tare::detail {

/// uLSIF's leave-one-out score at each lambda. Row i of both samples is left out together, for as
/// many rows as both have, which is 2 or more. The rows must be unweighted.
std::vector<double> leave_one_out(const RatioProblem& problem, const Centers& centers, double sigma,
                                  const std::vector<double>& lambdas);

}  // namespace tare::detail
