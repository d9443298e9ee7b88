#include "optim/convex.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "optim/symmetric.hpp"

namespace tare::detail {
namespace {

// Backtracks from a full step along the descent direction `step`. Empty if no length improves on
// `from` in this precision, or if the evaluations run out.
std::optional<Iterate> line_search(ConvexFunction& function, const Iterate& from,
                                   std::span<const double> step) {
  constexpr int kMostTrials = 50;
  const double slope = dot(from.gradient, step);
  double length = 1;
  for (int trial = 0; trial < kMostTrials && slope < 0 && !function.exhausted(); ++trial) {
    std::vector<double> x = from.x;
    add_scaled(length, step, x);
    Iterate to = function.evaluate(std::move(x));
    const double rise = to.value - from.value;
    const double end_slope = dot(to.gradient, step);
    if (!std::isfinite(rise + end_slope)) {
      length *= 0.1;
      continue;
    }
    // Near the minimum Armijo's decrease drowns in rounding, and the slope decides in its place.
    const bool level = rise <= from.value_error + to.value_error;
    if (level && (rise <= 1e-4 * length * slope || end_slope <= 0.8 * -slope)) return to;
    // Go to where the slope would vanish if it were linear.
    length *= std::clamp(slope / (slope - end_slope), 0.1, 0.5);
  }
  return std::nullopt;
}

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

void Secants::add(Secant secant) {
  constexpr std::size_t kMemory = 20;
  if (latest_.size() == kMemory) latest_.pop_front();
  latest_.push_back(std::move(secant));
}

std::vector<double> Secants::direction(
    const std::vector<double>& gradient,
    const std::function<void(std::vector<double>&)>& initial) const {
  std::vector<double> step = subtracted(std::vector<double>(gradient.size()), gradient);
  std::vector<double> parts(latest_.size());
  for (std::size_t k = latest_.size(); k-- > 0;) {
    parts[k] = dot(latest_[k].step, step) / latest_[k].curvature;
    add_scaled(-parts[k], latest_[k].change, step);
  }
  initial(step);
  for (std::size_t k = 0; k < latest_.size(); ++k) {
    const double correction = dot(latest_[k].change, step) / latest_[k].curvature;
    add_scaled(parts[k] - correction, latest_[k].step, step);
  }
  return step;
}

Iterate minimize_lbfgs(ConvexFunction& function, Iterate start, double first_scale) {
  Iterate at = std::move(start);
  Secants history;
  double scale = first_scale;
  const auto initial = [&](std::vector<double>& step) {
    for (std::size_t i = 0; i < step.size(); ++i) step[i] *= scale / at.diagonal[i];
  };
  while (!function.should_stop(at)) {
    std::optional<Iterate> next =
        line_search(function, at, history.direction(at.gradient, initial));
    if (!next) {
      if (history.empty()) break;
      history = {};
      scale = first_scale;
      continue;
    }
    Secants::Secant secant{subtracted(next->x, at.x), subtracted(next->gradient, at.gradient)};
    secant.curvature = dot(secant.step, secant.change);
    at = std::move(*next);

    double step_norm = 0;
    double change_norm = 0;
    for (std::size_t i = 0; i < at.x.size(); ++i) {
      step_norm += secant.step[i] * secant.step[i] * at.diagonal[i];
      change_norm += secant.change[i] * secant.change[i] / at.diagonal[i];
    }
    // The function is flat along this step: it says nothing of the curvature but to go further.
    if (secant.curvature <= 1e-10 * step_norm) {
      scale *= 2;
      continue;
    }
    scale = secant.curvature / change_norm;
    history.add(std::move(secant));
  }
  return at;
}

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
