#include <cmath>

#include "weighting/ratios/bandwidth.hpp"
#include "weighting/ratios/methods.hpp"

namespace tare::detail {
namespace {

Mixture density_of(Queue& queue, const Sample& sample, double sigma) {
  return {sample.all_points(queue), sample.all_shares(queue), sigma};
}

}  // namespace

RatioFit fit_kde(const RatioProblem& problem) {
  const Samples& samples = problem.samples;
  const double sigma = problem.options.sigma.value_or(
      scott_bandwidth(samples.largest_deviation, static_cast<double>(samples.fewer_rows()),
                      static_cast<double>(samples.varying_columns)));
  require_bandwidth(sigma);
  const double target_sigma = problem.options.target_sigma.value_or(sigma);
  RatioFit fit;
  fit.report.sigma = sigma;
  fit.model = {
      .numerator = density_of(problem.queue, samples.target, target_sigma),
      .denominator = density_of(problem.queue, samples.source, sigma),
      .log_factor = static_cast<double>(samples.varying_columns) * std::log(sigma / target_sigma)};
  return fit;
}

}  // namespace tare::detail
