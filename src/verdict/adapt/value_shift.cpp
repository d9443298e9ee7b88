#include "verdict/adapt/value_shift.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/numbers.hpp"

namespace tare::detail {
namespace {

// Stars get a bin each. Other ratings are cut at quantiles, with enough target rows in a bin.
std::vector<float> rating_edges(std::vector<float> target, const std::vector<float>& log) {
  constexpr std::size_t kMostLevels = 12;
  constexpr std::size_t kMostQuantiles = 10;
  constexpr std::size_t kRowsPerBin = 25;
  std::vector<float> edges;
  for (const std::vector<float>* values : {&std::as_const(target), &log}) {
    for (const float value : *values) {
      if (edges.size() > kMostLevels) break;
      if (std::ranges::count(edges, value) == 0) edges.push_back(value);
    }
  }
  if (edges.size() > kMostLevels) {
    std::ranges::sort(target);
    const std::size_t bins =
        std::clamp<std::size_t>(target.size() / kRowsPerBin, 2, kMostQuantiles);
    edges.clear();
    for (std::size_t bin = 0; bin < bins; ++bin)
      edges.push_back(target[target.size() * bin / bins]);
  }
  std::ranges::sort(edges);
  edges.erase(std::ranges::unique(edges).begin(), edges.end());
  edges.erase(edges.begin());
  return edges;
}

}  // namespace

ValueShift::ValueShift(Queue& queue, const TrialSplit& split) {
  constexpr Index kRowsForLevels = 1 << 16;
  const EntryBuffers& log = split.kept.entries;
  const std::vector<float> target = download(queue, split.held.values);
  const Share share = split.team.share(log.values.size());
  const Index first_rows = std::clamp<Index>(kRowsForLevels - share.first, 0, share.size);
  edges_ =
      rating_edges(target, split.team.gather(download(queue, log.values.subspan(0, first_rows))));

  const auto bin_count = static_cast<std::int32_t>(edges_.size() + 1);
  const Buffer<std::int32_t> bins(queue, log.values.size());
  for_each(queue, bins.size(), kernels::BinRatings{log.values, upload(queue, edges_), bins});
  const std::vector<Index> totals =
      download(queue, KeyTotals(queue, split.team, bins, bin_count, log.weights).sums);
  const auto total = static_cast<double>(std::reduce(totals.begin(), totals.end()));
  for (const Index sum : totals) log_shares_.push_back(static_cast<double>(sum) / total);

  for (std::vector<double>& of_half : half_counts_) of_half.resize(bin_count);
  const std::vector<Index> offsets = download(queue, split.held_offsets);
  for (std::size_t i = 0; i < split.scored_users.size(); ++i) {
    const std::int32_t user = split.scored_users[i];
    for (Index row = offsets[user]; row < offsets[user + 1]; ++row) {
      const auto bin = std::ranges::upper_bound(edges_, target[row]) - edges_.begin();
      half_counts_[split.scored.halves[i]][bin] += 1;
    }
  }
}

std::vector<double> ValueShift::counts(Half half) const {
  if (half != Half::both) return half_counts_[static_cast<int>(half)];
  std::vector<double> sums = half_counts_[0];
  std::ranges::transform(sums, half_counts_[1], sums.begin(), std::plus());
  return sums;
}

// Pearson's statistic, against its mean and two standard deviations when nothing differs.
bool ValueShift::evident() const {
  const std::vector<double> seen = counts(Half::both);
  const double rows = std::reduce(seen.begin(), seen.end());
  double statistic = 0;
  for (std::size_t bin = 0; bin < seen.size(); ++bin) {
    const double expected = rows * log_shares_[bin];
    if (expected > 0) statistic += std::pow(seen[bin] - expected, 2) / expected;
  }
  const auto freedom = static_cast<double>(edges_.size());
  return freedom > 0 && statistic > freedom + 2 * std::sqrt(2 * freedom);
}

// The target gets a few rows more, spread as the log's, so that no bin's weight is 0.
LogWeighting ValueShift::weighting(Half half, double power) const {
  constexpr double kGreatestRatio = 20;
  std::vector<double> ratios = counts(half);
  const auto added = static_cast<double>(ratios.size());
  const double rows = std::reduce(ratios.begin(), ratios.end()) + added;
  double mean = 0;
  for (std::size_t bin = 0; bin < ratios.size(); ++bin) {
    const double share = log_shares_[bin];
    const double ratio = share > 0 ? (ratios[bin] / share + added) / rows : 1;
    ratios[bin] = std::pow(std::min(ratio, kGreatestRatio), power);
    mean += share * ratios[bin];
  }
  LogWeighting weighting{.value_edges = edges_};
  for (const double ratio : ratios) {
    weighting.value_weights.push_back(static_cast<float>(three_digits(ratio / mean)));
  }
  return weighting;
}

}  // namespace tare::detail
