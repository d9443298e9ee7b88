#include <algorithm>
#include <cmath>
#include <utility>

#include "optim/convex.hpp"
#include "optim/symmetric.hpp"

namespace tare::detail {
namespace {

// Solves (H + damping diagonal) step = -gradient. The damping fades with the gradient, which keeps
// convergence quadratic, and grows for as long as rounding leaves the matrix indefinite.
std::vector<double> newton_step(const Iterate& at, const std::vector<double>& hessian) {
  const auto gradient = as_vector(at.gradient);
  const auto diagonal = as_vector(at.diagonal);
  const double norm = std::sqrt(gradient.dot(gradient.cwiseQuotient(diagonal)));

  double damping = std::max(1e-10, 0.01 * std::min(1.0, norm));
  for (int attempt = 0; attempt < 8; ++attempt, damping *= 100) {
    MatrixXd matrix = as_square(hessian, gradient.size());
    matrix.diagonal() += damping * diagonal;
    if (const auto step = solve_definite(std::move(matrix), -gradient)) return to_vector(*step);
  }
  return std::vector<double>(at.x.size());
}

}  // namespace

Iterate minimize_newton(ConvexFunction& function, Iterate start) {
  Iterate at = std::move(start);
  while (!function.should_stop(at)) {
    std::optional<Iterate> next = line_search(function, at, newton_step(at, function.hessian(at)));
    if (!next) break;
    at = std::move(*next);
  }
  return at;
}

}  // namespace tare::detail
