#include "verdict/differences.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include <fmt/core.h>

namespace tare::detail {
namespace {

using Values = std::vector<double>;

constexpr double kBasisPoints = 1e4;

// The ratios of one half, scaled to sum to 1, and 0 elsewhere.
Values shares_of(const ScoredRows& rows, Half half) {
  Values shares = rows.ratios;
  for (std::size_t i = 0; i < shares.size(); ++i) {
    if (half != Half::both && rows.halves[i] != static_cast<int>(half)) shares[i] = 0;
  }
  const double total = std::reduce(shares.begin(), shares.end());
  for (double& share : shares) share = total > 0 ? share / total : 0;
  return shares;
}

// The sum over clusters of (sum share x value)^2.
double squared_cluster_sums(const ScoredRows& rows, const Values& shares, const Values& values) {
  Values sums(std::ranges::max(rows.clusters) + 1);
  for (std::size_t i = 0; i < values.size(); ++i) sums[rows.clusters[i]] += shares[i] * values[i];
  return std::inner_product(sums.begin(), sums.end(), sums.begin(), 0.0);
}

// The variance of the part of `centred` that the bins explain additively, found by backfitting.
double explained_variance(const ScoredRows& rows, const Values& shares, const Values& centred) {
  constexpr int kRounds = 8;
  Values residuals = centred;
  for (int round = 0; round < kRounds; ++round) {
    for (const std::vector<std::uint16_t>& bins : rows.bins) {
      Values masses(std::ranges::max(bins) + 1);
      Values sums(masses.size());
      for (std::size_t i = 0; i < bins.size(); ++i) {
        masses[bins[i]] += shares[i];
        sums[bins[i]] += shares[i] * residuals[i];
      }
      for (std::size_t i = 0; i < bins.size(); ++i) {
        if (masses[bins[i]] > 0) residuals[i] -= sums[bins[i]] / masses[bins[i]];
      }
    }
  }
  double variance = 0;
  for (std::size_t i = 0; i < shares.size(); ++i) {
    variance += shares[i] * std::pow(centred[i] - residuals[i], 2);
  }
  return variance;
}

}  // namespace

MeanDifference estimate(const ScoredRows& rows, const Differences& differences, Half half) {
  const Values shares = shares_of(rows, half);
  const auto seeds = static_cast<double>(differences.size());
  Values centred(shares.size());
  Values seed_means;
  for (const std::vector<float>& of_seed : differences) {
    seed_means.push_back(std::inner_product(shares.begin(), shares.end(), of_seed.begin(), 0.0));
    for (std::size_t i = 0; i < centred.size(); ++i) centred[i] += of_seed[i] / seeds;
  }
  const double mean = std::reduce(seed_means.begin(), seed_means.end()) / seeds;
  for (double& value : centred) value -= mean;

  double variance = squared_cluster_sums(rows, shares, centred);
  // Not divided by the seeds: the user trains once.
  for (const double seed_mean : seed_means) {
    variance += std::pow(seed_mean - mean, 2) / std::max(seeds - 1, 1.0);
  }
  if (rows.target_size > 0)
    variance += explained_variance(rows, shares, centred) / rows.target_size;
  return {mean, std::sqrt(variance)};
}

Comparison::Comparison(const ScoredRows& rows, Differences of_rows)
    : differences(std::move(of_rows)) {
  std::ranges::transform(kHalves, estimates_.begin(),
                         [&](Half half) { return estimate(rows, differences, half); });
}

Differences splice(const ScoredRows& rows, Differences first, const Differences& second) {
  for (std::size_t seed = 0; seed < first.size(); ++seed) {
    for (std::size_t i = 0; i < rows.halves.size(); ++i) {
      if (rows.halves[i] == 1) first[seed][i] = second[seed][i];
    }
  }
  return first;
}

double effective_clusters(const ScoredRows& rows) {
  return 1 / squared_cluster_sums(rows, shares_of(rows, Half::both), Values(rows.ratios.size(), 1));
}

bool enough_clusters(const ScoredRows& rows, std::vector<std::string>& warnings) {
  constexpr double kFewestClusters = 20;
  const double clusters = effective_clusters(rows);
  if (clusters >= kFewestClusters) return true;
  warnings.push_back(
      fmt::format("the scored rows are worth {:.0f} independent ones; a verdict needs {}", clusters,
                  kFewestClusters));
  return false;
}

Finding decide(const MeanDifference& picked, const std::vector<MeanDifference>& candidates) {
  if (picked.mean < -2 * picked.standard_error) return Finding::helps;
  const auto loses = [](const MeanDifference& e) { return e.mean > 2 * e.standard_error; };
  return std::ranges::all_of(candidates, loses) ? Finding::hurts : Finding::cannot_tell;
}

double GainScale::error(double difference) const {
  return squared ? std::sqrt(std::max(baseline + difference, 0.0)) : baseline + difference;
}

double GainScale::gain(const MeanDifference& e) const {
  return baseline == 0 ? 0 : kBasisPoints * (error(0) - error(e.mean)) / std::abs(error(0));
}

double GainScale::standard_error(const MeanDifference& e) const {
  const double slope = squared ? 1 / (error(0) + error(e.mean)) : 1;
  return baseline == 0 ? 0 : kBasisPoints * e.standard_error * slope / std::abs(error(0));
}

}  // namespace tare::detail
