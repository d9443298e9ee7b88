#include "optim/linear.hpp"

#include <algorithm>
#include <cmath>

#include "tare/error.hpp"

#include "dense/dense.hpp"
#include "optim/cg.hpp"

namespace tare::detail {

using kernels::AddScaled;
using kernels::dot;
using kernels::Rescale;

namespace {

class NewtonSolver {
 public:
  NewtonSolver(Queue& queue, const DesignMatrix& design, const LabelledRows& rows, double l2)
      : queue_(queue), design_(design), rows_(rows), l2_(l2) {}

  // Returns the objective, and leaves its gradient and the loss's curvatures behind.
  double differentiate() {
    const double loss = sum_rows(kernels::DifferentiateLoss{rows_, scores_, per_row_, curvatures_});
    design_.multiply_transposed(per_row_, gradient_);
    add_penalty(parameters_, gradient_);
    return loss + penalty(parameters_, parameters_);
  }

  double gradient_norm() const { return std::sqrt(dot<double>(queue_, gradient_, gradient_)); }

  // Solves (X' diag(curvatures) X + 2 l2) step = gradient, and returns gradient.step.
  double find_step(double accuracy) {
    constexpr int kMostCgSteps = 500;
    const Buffer<double> diagonal(queue_, step_.size());
    design_.multiply_transposed(curvatures_, diagonal, true);
    for_each(queue_, penalised_, Rescale<double>{diagonal, diagonal, 1, 2 * l2_});
    const auto hessian = [&](Span<const double> in, Span<double> out) {
      design_.multiply(in, per_row_, curvatures_);
      design_.multiply_transposed(per_row_, out);
      add_penalty(in, out);
    };
    conjugate_gradients<double>(queue_, hessian, gradient_, step_,
                                {.max_steps = kMostCgSteps, .tolerance = accuracy}, diagonal);
    return dot<double>(queue_, gradient_, step_);
  }

  // Halves the step until Armijo's rule holds. Returns false if it never does.
  bool descend(double objective, double promised) {
    constexpr int kMostHalvings = 40;
    design_.multiply(step_, per_row_);
    const double start = penalty(parameters_, parameters_);
    const double cross = penalty(parameters_, step_);
    const double square = penalty(step_, step_);
    for (int halvings = 0; halvings < kMostHalvings; ++halvings) {
      const double length = std::ldexp(1.0, -halvings);
      const double trial = sum_rows(kernels::LossAlong{rows_, scores_, per_row_, -length}) + start -
                           2 * length * cross + length * length * square;
      if (trial <= objective - 1e-4 * length * promised) {
        for_each(queue_, step_.size(), AddScaled<double>{-length, step_, parameters_});
        for_each(queue_, design_.rows(), AddScaled<double>{-length, per_row_, scores_});
        return true;
      }
    }
    return false;
  }

  std::vector<double> parameters() const { return download(queue_, parameters_); }

 private:
  template <class Body>
  double sum_rows(const Body& body) const {
    return design_.team().sum(reduce(queue_, design_.rows(), body));
  }

  double penalty(Span<const double> a, Span<const double> b) const {
    return l2_ * reduce(queue_, penalised_, kernels::Dot<double>{a, b});
  }

  void add_penalty(Span<const double> in, Span<double> out) const {
    for_each(queue_, penalised_, AddScaled<double>{2 * l2_, in, out});
  }

  Queue& queue_;
  const DesignMatrix& design_;
  LabelledRows rows_;
  double l2_;
  Index penalised_ = design_.parameter_count() - 1;
  Buffer<double> parameters_ = kernels::zeros<double>(queue_, design_.parameter_count());
  Buffer<double> gradient_{queue_, design_.parameter_count()};
  Buffer<double> step_{queue_, design_.parameter_count()};
  Buffer<double> scores_ = kernels::zeros<double>(queue_, design_.rows());
  Buffer<double> curvatures_{queue_, design_.rows()};
  Buffer<double> per_row_{queue_, design_.rows()};
};

}  // namespace

LinearFit fit_linear(Context& context, const DesignMatrix& design, const LabelledRows& rows,
                     const LinearOptions& options) {
  NewtonSolver solver(queue_of(context), design, rows, options.l2);
  LinearFit fit{.objective = solver.differentiate()};
  const double first_norm = solver.gradient_norm();
  if (!std::isfinite(fit.objective + first_norm)) {
    throw Diverged("the linear model overflowed; scale its features, labels and weights down");
  }
  const double rounding = 1e-14 * fit.objective;  // What is left of an exact fit's objective.
  fit.converged = first_norm == 0;
  while (!fit.converged && fit.iterations < options.max_iterations) {
    report(context, {"fitting a linear model", fit.iterations++, 0});
    // Solving more exactly as the gradient falls keeps the convergence superlinear.
    const double accuracy = std::clamp(std::sqrt(solver.gradient_norm() / first_norm), 1e-4, 0.1);
    const double promised = solver.find_step(accuracy);
    fit.residual = promised / (fit.objective + rounding);
    fit.converged = fit.residual <= options.tolerance;
    if (!solver.descend(fit.objective, promised)) break;
    fit.objective = solver.differentiate();
  }
  fit.parameters = solver.parameters();
  return fit;
}

}  // namespace tare::detail
