#include "weighting/survey/linearization.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "optim/convex.hpp"
#include "optim/roots.hpp"

namespace tare::detail {
namespace {

// The chance of |T| < t: a finite series, or for many degrees a corrected normal (Abramowitz and
// Stegun, 26.7).
double student_chance(double t, Index degrees) {
  const auto n = static_cast<double>(degrees);
  if (degrees > 2000) return std::erf(t * (1 - 0.25 / n) / std::sqrt(2 + t * t / n));
  const double angle = std::atan(t / std::sqrt(n));
  const double cosine = std::cos(angle);
  const bool odd = degrees % 2 == 1;
  double sum = 0;
  double term = odd ? cosine : 1;
  for (Index k = odd ? 3 : 2; k <= degrees; k += 2) {
    sum += term;
    term *= cosine * cosine * static_cast<double>(k - 1) / static_cast<double>(k);
  }
  return odd ? 2 * std::numbers::inv_pi * (angle + std::sin(angle) * sum) : std::sin(angle) * sum;
}

}  // namespace

// Soft matching takes so many bins that it fits some of the outcome's noise, which shrinks a
// residual by 1 - its leverage. Exact calibration of one sample keeps the usual residuals of
// Deville and Sarndal, from a regression under the base weights.
Linearization::Linearization(const SampleDesign& design, const WeighedSample& sample)
    : design_(design), sample_(sample), inflated_weights_(sample.size()) {
  constexpr double kMostLeverage = 0.9;
  const bool soft = std::ranges::any_of(sample.softness, [](double s) { return s > 0; });
  for (Index i = 0; i < sample.size(); ++i) {
    const double leverage = soft ? std::min(sample.leverage(i), kMostLeverage) : 0;
    inflated_weights_[i] = sample.rows[i].weight() / (1 - leverage);
  }
  if (soft && design.clustered()) leave_clusters_out();
  if (!soft && sample.calibrated && sample.arms.size() == 1) {
    regression_inverse_ = sample.inverse_under([&](Index i) { return regression_weight(i); });
  }
}

// The base weight, but for a row of a bin that was emptied, which has no feature to fit it.
double Linearization::regression_weight(Index i) const {
  const float free = sample_.rows[i].free;
  return (sample_.exponential ? free == 0 : free < -1e20F) ? 0 : sample_.base[i];
}

// The fit absorbs whole clusters. With L a cluster's matrix of leverages, its residuals from a fit
// without it are those at hand under the weights (I - L)^-1 w = w + L w + L^2 w + ... Ten terms
// inflate no more than the cap on a row's leverage does.
void Linearization::leave_clusters_out() {
  constexpr int kTerms = 10;
  constexpr double kMostWork = 2e8;
  // The variance measures a cluster from its stratum's mean, and a fit to the stratum takes that
  // mean too. In a small stratum, counting that twice would err more than the rows' leverages do.
  constexpr Index kFewestClusters = 5;
  const SparseMatrix& features = sample_.features;
  const Index width = sample_.feature_count();
  const Index clusters = std::ssize(design_.cluster_strata);
  if (static_cast<double>(clusters * width * width) > kMostWork) return;

  std::vector<double> weights(sample_.size());
  for (Index i = 0; i < sample_.size(); ++i) weights[i] = sample_.rows[i].weight();
  for (int term = 1; term < kTerms; ++term) {
    std::vector<double> sums(clusters * width);
    const auto of_cluster = [&](Index c) { return std::span(sums).subspan(c * width, width); };
    for (Index i = 0; i < sample_.size(); ++i) {
      const std::span<double> own = of_cluster(design_.row_clusters[i]);
      for (Index e = features.offsets[i]; e < features.offsets[i + 1]; ++e) {
        own[features.columns[e]] += weights[i] * features.values[e];
      }
    }
    sample_.team.sum_each(sums);
    for (Index c = 0; c < clusters; ++c) {
      std::ranges::copy(sample_.solve(of_cluster(c)), of_cluster(c).begin());
    }
    for (Index i = 0; i < sample_.size(); ++i) {
      const double fitted = row_dot(features, i, of_cluster(design_.row_clusters[i]));
      weights[i] = sample_.rows[i].weight() + sample_.curvature(i) * fitted;
    }
  }
  for (Index i = 0; i < sample_.size(); ++i) {
    const Stratum& stratum = design_.strata[design_.cluster_strata[design_.row_clusters[i]]];
    if (stratum.clusters >= kFewestClusters) inflated_weights_[i] = weights[i];
  }
}

// Counting a row once more moves the figure by its weight times its slope, and the duals then take
// back the part x . beta that the features explain. A change in the target's Z t moves it by beta.
double Linearization::variance(std::span<const double> slopes, double by_population) const {
  const WeighedSample& sample = sample_;
  const std::vector<double> beta = sample.solve(column_sums(
      sample.team, sample.features, [&](Index i) { return sample.curvature(i) * slopes[i]; }));
  const bool usual = !regression_inverse_.empty();
  const auto by_base_weight = [&](Index i) { return regression_weight(i) * slopes[i]; };
  const std::vector<double> fit =
      usual ? symmetric_times(regression_inverse_,
                              column_sums(sample.team, sample.features, by_base_weight))
            : beta;

  double by_base[kNoArm + 1] = {};
  std::vector<double> by_target(beta.size());
  for (std::size_t a = 0; sample.calibrated && a < sample.arms.size(); ++a) {
    const WeighedSample::Arm& arm = sample.arms[a];
    if (sample.rescales && !usual)
      by_base[a] = dot(arm.of(beta), arm.of(sample.moments)) / arm.base_total;
    add_scaled(arm.mass / sample.base_population, arm.of(beta), arm.of(by_target));
  }
  const double at_target_means = dot(sample.target_means, by_target);
  std::vector<double> influence(sample.size());
  for (Index i = 0; i < sample.size(); ++i) {
    const double explained = sample.calibrated ? row_dot(sample.features, i, fit) : 0;
    const double as_target = sample.target_means.empty()
                                 ? 0
                                 : row_dot(sample.target_features, i, by_target) - at_target_means;
    influence[i] = inflated_weights_[i] * (slopes[i] - explained) +
                   sample.base[i] * by_base[sample.row_arms[i]] +
                   sample.population_weight(i) * (as_target + by_population);
  }

  double of_target = 0;
  for (std::size_t j = 0; !sample.target_covariance.empty() && j < beta.size(); ++j) {
    const auto row = std::span(sample.target_covariance).subspan(j * beta.size(), beta.size());
    of_target += beta[j] * dot(row, beta);
  }
  return design_.variance(influence) + std::max(of_target, 0.0);
}

double student_bound(double confidence, Index degrees_of_freedom) {
  constexpr double kNone = std::numeric_limits<double>::quiet_NaN();
  const auto excess = [&](double t) { return student_chance(t, degrees_of_freedom) - confidence; };
  return degrees_of_freedom < 1 ? kNone : find_positive_root(excess).value_or(kNone);
}

}  // namespace tare::detail
