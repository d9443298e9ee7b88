#pragma once

#include <numbers>
#include <vector>

#include "weighting/ratios/basis.hpp"

namespace tare::detail {

/// uLSIF's leave-one-out score at each lambda. Row i of both samples is left out together, for as
/// many rows as both have, which is 2 or more. The rows must be unweighted.
std::vector<double> leave_one_out(const RatioProblem& problem, const Centers& centers, double sigma,
                                  const std::vector<double>& lambdas);

/// What `held_out_losses` gives for weights of 1.
inline constexpr double kLossOfOnes = 2 * std::numbers::ln2;

/// How badly uLSIF's ratio under a learned kernel tells held-out source rows from target rows, at
/// each lambda: E_source[ln(1 + w)] + E_target[ln(1 + 1 / w)]. Unlike the squared error, this is
/// not ruled by the few largest weights. The problem is that of one process.
std::vector<double> held_out_losses(const RatioProblem& problem, const Centers& centers,
                                    double sigma, const std::vector<double>& lambdas);

}  // namespace tare::detail
