// Bickel et al. 2007. Source rows are labelled -1 and target rows 1, and the fit minimises
// mean ln(1 + exp(-y (theta.x + b))) + lambda |theta|^2 / 2. Then w = (N / S) exp(theta.x + b).

#include <algorithm>
#include <cmath>

#include "dense/dense.hpp"
#include "optim/linear.hpp"
#include "vector/vector.hpp"
#include "weighting/ratios/methods.hpp"

namespace tare::detail {

namespace {

// A normal prior on the slopes, under which the log odds of standardised rows have a deviation of
// about 2.5. As in Stein's rule, it counts d - 2 features, since shrinking fewer gains nothing. The
// penalty is a share of the loss's curvature, so its pull fades with the size of the smaller
// sample, however large the other. The least share keeps separable samples finite.
double default_penalty(const Samples& samples) {
  constexpr double kPriorWidth = 2.5;
  constexpr double kLeastShare = 1e-3;
  const double noise = 1 / static_cast<double>(samples.source.all_rows()) +
                       1 / static_cast<double>(samples.target.all_rows());
  const auto features = static_cast<double>(samples.varying_columns - 2);
  const double p = samples.source.total / (samples.source.total + samples.target.total);
  return p * (1 - p) * std::max(features * noise / (kPriorWidth * kPriorWidth), kLeastShare);
}

}  // namespace

RatioFit fit_logistic(const RatioProblem& problem) {
  Queue& queue = problem.queue;
  const Sample& source = problem.samples.source;
  const Sample& target = problem.samples.target;
  const Index rows = source.held_rows() + target.held_rows();
  const Buffer<float> labels(queue, rows);
  const Buffer<float> weights(queue, rows);
  const auto enter = [&](const Sample& sample, Index first, float label) {
    const Index count = sample.held_rows();
    for_each(queue, count, kernels::Fill<float>{labels.subspan(first, count), label});
    for_each(queue, count,
             kernels::Rescale<double, float>{sample.shares, weights.subspan(first, count),
                                             sample.total / (source.total + target.total)});
  };
  enter(source, 0, -1);
  enter(target, source.held_rows(), 1);

  RatioFit fit;
  fit.report.lambda = problem.options.lambda.value_or(default_penalty(problem.samples));
  LinearOptions solver{.l2 = fit.report.lambda / 2, .max_iterations = problem.options.max_passes};
  solver.tolerance = problem.options.tolerance.value_or(solver.tolerance);
  const DesignMatrix design(queue, as_matrix(problem.samples.pooled, problem.samples.columns()),
                            problem.team);
  const LinearFit linear =
      fit_linear(problem.context, design, {Loss::logistic, labels, weights}, solver);
  fit.report.status = linear.converged ? Status::converged : Status::max_passes;
  fit.report.passes = linear.iterations;
  fit.report.residual = linear.residual;
  fit.report.objective = linear.objective;
  fit.model = {.numerator = {.coefficients = linear.parameters},
               .log_factor = std::log(source.total / target.total)};
  return fit;
}

}  // namespace tare::detail
