#include <cmath>

#include "weighting/ratios/bandwidth.hpp"
#include "weighting/ratios/methods.hpp"

namespace tare::detail {
namespace {

// Scott's rule, for the smaller sample. The median distance would smooth most of a shift away.
double scott_bandwidth(const Samples& samples) {
  const auto rows = static_cast<double>(samples.fewer_rows());
  return samples.largest_deviation *
         std::pow(rows, -1 / static_cast<double>(samples.varying_columns + 4));
}

Mixture density_of(Queue& queue, const Sample& sample, double sigma) {
  return {sample.all_points(queue), sample.all_shares(queue), sigma};
}

}  // namespace

RatioFit fit_kde(const RatioProblem& problem) {
  const Samples& samples = problem.samples;
  const double sigma = problem.options.sigma.value_or(scott_bandwidth(samples));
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
