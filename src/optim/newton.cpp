#include <algorithm>
#include <cmath>
#include <utility>

#include "optim/convex.hpp"
#include "optim/symmetric.hpp"

namespace tare::detail {
namespace {

// Solves (H + damping diagonal) step = -gradient. The damping fades with the gradient, which keeps
// convergence quadratic, and grows for as long as rounding leaves the matrix indefinite.
std::vector<double> newton_step(const Iterate& at, const Hessian& hessian) {
  const auto gradient = as_vector(at.gradient);
  const auto diagonal = as_vector(at.diagonal);
  const double norm = std::sqrt(gradient.dot(gradient.cwiseQuotient(diagonal)));

  double damping = std::max(1e-10, 0.01 * std::min(1.0, norm));
  // Few rows leave most directions nearly flat, and the way along those grows with the variables.
  // The higher floor covers what Woodbury's identity loses to cancellation.
  if (hessian.factored) damping = std::max(1e-8, damping / static_cast<double>(gradient.size()));
  for (int attempt = 0; attempt < 8; ++attempt, damping *= 100) {
    const VectorXd damped = as_vector(hessian.diagonal) + damping * diagonal;
    std::optional<VectorXd> step;
    if (hessian.factored) {
      step = solve_factored(damped, hessian.cells, -gradient);
    } else {
      MatrixXd matrix = as_square(hessian.cells, gradient.size());
      matrix.diagonal() += damped;
      step = solve_definite(std::move(matrix), -gradient);
    }
    if (step) return to_vector(*step);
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
