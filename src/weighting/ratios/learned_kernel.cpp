// Among many features, distances are ruled by those in which the samples do not differ, and a
// kernel method sees little of the shift. So there are two candidates: all features alike, which
// sees a shift in how they go together, and each as far as it helps to tell the samples apart.
// Cross-validation picks one, with its bandwidth and penalty, if it beats weights of 1.

#include "weighting/ratios/learned_kernel.hpp"

#include <algorithm>
#include <cmath>

#include "data/features/subsample.hpp"
#include "weighting/ratios/bandwidth.hpp"
#include "weighting/ratios/least_squares.hpp"

namespace tare::detail {
namespace {

using Eigen::MatrixXf;
using Eigen::VectorXf;

// Minimises b.Cb / 2 - gaps.b + penalty |b|_1 by coordinate descent, where C is the covariance of
// the standardised columns under `shares`. Only the columns of C that b needs are computed.
VectorXf lasso(const MatrixXf& columns, const VectorXf& shares, VectorXf gaps, float penalty) {
  constexpr int kMostSweeps = 200;
  VectorXf slopes = VectorXf::Zero(gaps.size());
  std::vector<VectorXf> covariances(gaps.size());
  float moved = 1;
  for (int sweep = 0; sweep < kMostSweeps && moved > 1e-3F * penalty; ++sweep) {
    moved = 0;
    for (Index k = 0; k < gaps.size(); ++k) {
      const float free = slopes[k] + gaps[k];
      const float step = std::copysign(std::max(std::abs(free) - penalty, 0.0F), free) - slopes[k];
      if (step == 0) continue;
      if (covariances[k].size() == 0) {
        covariances[k] = columns.transpose() * VectorXf(shares.cwiseProduct(columns.col(k)));
      }
      gaps -= step * covariances[k];
      slopes[k] += step;
      moved = std::max(moved, std::abs(step));
    }
  }
  return slopes;
}

struct Metric {
  std::vector<double> stretch;
  double deviation = 0;   // The largest of the stretched features'.
  double dimensions = 0;  // How many features count, in effect.
};

// A lasso tells the samples apart by each feature, and by a bump at its mean that shows a change of
// spread. Its penalty is the largest gap that noise would give. No dimensions if it finds nothing.
Metric by_relevance(const Pilot& pilot) {
  const Index rows = pilot.source.rows() + pilot.target.rows();
  const Index width = pilot.columns;
  MatrixXf columns(rows, 2 * width);
  VectorXf signed_shares(rows);
  for (Index i = 0; i < rows; ++i) {
    const bool target = i >= pilot.source.rows();
    const Pilot::Part& part = target ? pilot.target : pilot.source;
    const Index row = target ? i - pilot.source.rows() : i;
    signed_shares[i] =
        (target ? 1.0F : -1.0F) * part.weights[row] / static_cast<float>(part.rows());
    for (Index k = 0; k < width; ++k) columns(i, k) = part.points[row * width + k];
  }
  const VectorXf shares = signed_shares.cwiseAbs() / 2;
  const auto standardize = [&](Index k) {
    auto column = columns.col(k);
    const float range = column.maxCoeff() - column.minCoeff();
    const bool flat = range <= 1e-5F * column.cwiseAbs().maxCoeff();
    column.array() -= column[0];  // Keeps an offset out of the float sums.
    column.array() -= shares.dot(column);
    const float deviation = flat ? 0 : std::sqrt(shares.dot(column.cwiseAbs2()));
    column *= deviation > 0 ? 1 / deviation : 0;
    return deviation;
  };
  std::vector<double> deviations(width);
  for (Index k = 0; k < width; ++k) {
    deviations[k] = standardize(k);
    const float low = columns.col(k).minCoeff();
    const float high = columns.col(k).maxCoeff();
    const bool binary = std::ranges::all_of(std::span(&columns(0, k), rows),
                                            [&](float x) { return x == low || x == high; });
    for (Index i = 0; i < rows; ++i) {
      columns(i, width + k) = binary ? 0 : 1 / (2 + columns(i, k) * columns(i, k));
    }
    standardize(width + k);
  }

  const double penalty = std::sqrt(2 * pilot.noise() * std::log(2 * width + 1));
  const VectorXf slopes =
      lasso(columns, shares, columns.transpose() * signed_shares, static_cast<float>(penalty));
  Metric metric{.stretch = std::vector<double>(width), .deviation = 1};
  for (Index k = 0; k < width; ++k) metric.stretch[k] = std::hypot(slopes[k], slopes[width + k]);
  const double most = std::ranges::max(metric.stretch);
  for (Index k = 0; k < width; ++k) {
    if (metric.stretch[k] == 0) continue;
    metric.dimensions += metric.stretch[k] / most;
    metric.stretch[k] = std::sqrt(metric.stretch[k] / most) / deviations[k];
  }
  return metric;
}

std::vector<RatioTrial> try_metric(Context& context, const Pilot& pilot, const Metric& metric,
                                   const RatioOptions& options) {
  Queue& queue = queue_of(context);
  Samples samples = pilot.pooled(queue);
  stretch_features(queue, metric.stretch, samples);
  const double median =
      sampled_median_distance(queue, as_matrix(samples.pooled, samples.columns()), options.seed);
  if (median == 0) return {};
  const RatioProblem problem{context, queue, Team(), samples, options, median, nullptr, true};
  const Centers centers(problem);
  const std::vector lambdas{1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3};
  std::vector<RatioTrial> trials;
  for (const double sigma : {median / 8, median / 4, median / 2, median}) {
    report(context, {"cross-validating", std::ssize(trials), 0});
    require_bandwidth(sigma, "a bandwidth from the distances between rows");
    const std::vector<double> losses = held_out_losses(problem, centers, sigma, lambdas);
    for (std::size_t l = 0; l < lambdas.size(); ++l) {
      trials.push_back({sigma, lambdas[l], losses[l]});
    }
  }
  return trials;
}

}  // namespace

LearnedKernel learn_kernel(Context& context, const Pilot& pilot, const RatioOptions& options) {
  std::vector<Metric> metrics{by_relevance(pilot)};
  const Samples plain = pilot.pooled(queue_of(context));
  if (plain.varying_columns > 1 || metrics.front().dimensions == 0) {
    metrics.push_back({std::vector(pilot.columns, 1.0), plain.largest_deviation,
                       static_cast<double>(plain.varying_columns)});
  }

  // A gap of z standard errors lowers the loss by z^2 noise / 4, so this asks for two.
  RatioTrial best{.sigma = 1, .lambda = 1, .score = kLossOfOnes - pilot.noise()};
  Metric chosen{.stretch = std::vector<double>(pilot.columns), .deviation = 1};
  LearnedKernel kernel{.options = options};
  for (const Metric& metric : metrics) {
    if (metric.dimensions == 0) continue;
    for (const RatioTrial& trial : try_metric(context, pilot, metric, options)) {
      kernel.trials.push_back(trial);
      if (trial.score >= best.score) continue;
      best = trial;
      chosen = metric;
    }
  }

  const Pilot::Part& fewer =
      pilot.source.distinct_rows() < pilot.target.distinct_rows() ? pilot.source : pilot.target;
  const double rows = fewer.distinct_rows();
  kernel.stretch = chosen.stretch;
  if (options.method == RatioMethod::kde) {
    kernel.options.sigma = scott_bandwidth(chosen.deviation, rows, chosen.dimensions);
    kernel.trials.clear();
    return kernel;
  }
  kernel.options.sigma = best.sigma;
  // The penalty stands for a fixed number of rows. Weights go into means, where their noise
  // averages out and the penalty's pull does not, so they take a step less than is best row by row.
  kernel.options.lambda = best.lambda * fewer.fraction / 3;
  if (options.method == RatioMethod::rulsif && !options.beta) {
    // Damping at sqrt(rows) keeps its own bias below the sampling error (Ionides 2008).
    kernel.options.beta = std::max(0.9, 1 - 1 / std::sqrt(rows));
  }
  return kernel;
}

}  // namespace tare::detail
