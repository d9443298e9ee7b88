// The diagnostics that need nothing but the weights.

#include "weights/weights.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "tare/diagnostics.hpp"

#include "core/checks.hpp"
#include "diagnostics/diagnostics.hpp"
#include "vector/vector.hpp"
#include "weighting/summary.hpp"

namespace tare {
namespace {

using namespace detail;

Resident<float> some_weights(Queue& queue, const Team& team, View<float> weights) {
  require(team.any(!weights.empty()), "there are no weights");
  return checked_weights(queue, team, weights, weights.size());
}

class SortedWeights {
 public:
  SortedWeights(Queue& queue, const Team& team, Span<const float> weights)
      : queue_(queue), team_(team), rows_(team.sum(weights.size())), bits_(queue, weights.size()) {
    require(weights.size() <= kernels::kMostSortedRows,
            "there are {} weights, and one device takes at most {}", weights.size(),
            kernels::kMostSortedRows);
    for_each(queue, bits_.size(), kernels::WeightBits{weights, bits_});
    const auto unused = kernels::zeros<kernels::Position>(queue, bits_.size());
    run(queue, kernels::SortByKey<std::uint32_t>{bits_, unused, 31});
  }

  double at(Index rank) const {
    if (team_.alone()) return std::bit_cast<float>(download_one(queue_, bits_, rank));
    std::uint32_t least = 0;  // The least bits that more than `rank` weights keep within.
    for (std::uint32_t bit = 1U << 30; bit > 0; bit /= 2) {
      if (counts_at_most({std::bit_cast<float>(least + bit - 1)}).front() <= rank) least += bit;
    }
    return std::bit_cast<float>(least);
  }

  double quantile(double level) const {
    const double place = level * static_cast<double>(rows_ - 1);
    const auto below = static_cast<Index>(place);
    return std::lerp(at(below), at(std::min(below + 1, rows_ - 1)), place - std::floor(place));
  }

  std::vector<Index> counts_at_most(const std::vector<double>& limits) const {
    std::vector<std::uint32_t> keys;
    keys.reserve(limits.size());
    for (const double limit : limits)
      keys.push_back(std::bit_cast<std::uint32_t>(static_cast<float>(limit)));
    const Buffer<Index> counts(queue_, std::ssize(limits));
    for_each(queue_, counts.size(), kernels::CountAtMost{bits_, upload(queue_, keys), counts});
    team_.combine(queue_, counts);
    return download(queue_, counts);
  }

 private:
  Queue& queue_;
  Team team_;
  Index rows_;
  Buffer<std::uint32_t> bits_;
};

void add_histogram(const SortedWeights& sorted, WeightSummary& summary) {
  constexpr int kBins = 40;
  const double low =
      std::min(std::max(sorted.at(summary.zeros), summary.mean / 1000), 0.4 * summary.mean);
  const double high = std::max(sorted.at(summary.rows - 1), 2.5 * summary.mean);
  for (int bin = 0; bin < kBins; ++bin) {
    summary.edges.push_back(low * std::pow(high / low, static_cast<double>(bin) / kBins));
  }
  summary.edges.push_back(high);
  std::vector<Index> counts = sorted.counts_at_most(summary.edges);
  counts.front() = summary.zeros;
  for (int bin = 0; bin < kBins; ++bin) {
    summary.shares.push_back(static_cast<double>(counts[bin + 1] - counts[bin]) /
                             static_cast<double>(summary.rows));
  }
}

// The sum of the clipped weights rises piecewise linearly with the scale. Newton's method, kept
// inside a bracket, finds where it is the row count.
void scale_to_mean_one(Queue& queue, const Team& team, kernels::ScaledClip& clip) {
  constexpr int kMostPasses = 300;
  const Index rows = clip.weights.size();
  const auto goal = static_cast<double>(team.sum(rows));
  const auto sums_at = [&](double scale) {
    clip.scale = scale;
    return team.sum(reduce(queue, rows, kernels::SumScaledClip{clip}));
  };
  double low = 1e-100;  // These two take every float to its bound.
  double high = 1e100;
  const double slack = 1e-12 * goal;
  if (sums_at(low)[0] > goal + slack || sums_at(high)[0] < goal - slack) {
    throw Infeasible(
        fmt::format("these weights cannot have mean 1 between min_weight {} and max_weight {}",
                    clip.low, clip.high));
  }
  double scale = 1;
  for (int pass = 0; pass < kMostPasses; ++pass) {
    const auto sums = sums_at(scale);
    if (std::abs(sums[0] - goal) <= slack) return;
    (sums[0] < goal ? low : high) = scale;
    const double newton = scale * (1 + (goal - sums[0]) / sums[1]);
    scale = newton > low && newton < high ? newton : std::sqrt(low * high);
  }
}

WeightSummary summarize(Queue& queue, const Team& team, View<float> weights) {
  const Resident<float> resident = some_weights(queue, team, weights);
  const kernels::WeightTotals totals =
      team.sum(reduce(queue, weights.size(), kernels::SumWeights{resident}));
  const SortedWeights sorted(queue, team, resident);
  const Index rows = team.sum(weights.size());
  WeightSummary summary{.rows = rows,
                        .zeros = sorted.counts_at_most({0}).front(),
                        .mean = totals.sum / static_cast<double>(rows),
                        .effective_size = totals.effective_size()};
  for (const double level : {0.0, 0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99, 1.0}) {
    summary.quantiles.push_back({level, sorted.quantile(level)});
  }
  add_histogram(sorted, summary);
  return summary;
}

Weighting adjust(Queue& queue, const Team& team, View<float> weights,
                 const AdjustOptions& options) {
  require(options.flatten >= 0 && options.flatten <= 1, "flatten is {}; it must be from 0 to 1",
          options.flatten);
  const double level = options.clip_quantile.value_or(1);
  require(level > 0 && level <= 1, "clip_quantile is {}; it must be above 0 and at most 1", level);
  require(options.min_weight >= 0 && options.min_weight <= options.max_weight &&
              options.max_weight > 0 && std::isfinite(options.min_weight),
          "min_weight is {} and max_weight is {}; they must be in that order, from 0 up",
          options.min_weight, options.max_weight);
  const Index rows = weights.size();
  const Resident<float> given = some_weights(queue, team, weights);
  const Resident<float> base =
      checked_weights(queue, team, options.base_weights, rows, "base weight");

  Buffer<float> adjusted(queue, rows);
  for_each(queue, rows, kernels::Flatten{given, base, options.flatten, adjusted});
  const double ceiling =
      level < 1 ? SortedWeights(queue, team, adjusted).quantile(level) : HUGE_VAL;
  require(ceiling > 0, "the weight at clip_quantile {} is 0, so clipping would leave none", level);
  kernels::ScaledClip clip{adjusted, base, ceiling, options.min_weight, options.max_weight};
  if (!options.raw) scale_to_mean_one(queue, team, clip);
  for_each(queue, rows, kernels::StoreScaledClip{clip});
  Weighting result;
  set_weights(queue, team, std::move(adjusted), /*raw=*/true, result);
  return result;
}

WeightedMean mean_of(Queue& queue, const Team& team, View<double> values, View<float> weights) {
  const Resident<double> outcomes(queue, values);
  const Resident<float> resident = checked_weights(queue, team, weights, values.size());
  const auto plain =
      team.sum(reduce(queue, values.size(), kernels::OutcomeSums{outcomes, resident}));
  require(plain[0] > 0, "no row has both a value and a weight");
  const double mean = plain[1] / plain[0];
  require(std::isfinite(mean), "a value is infinite, so there is no mean");
  const auto centred =
      team.sum(reduce(queue, values.size(), kernels::OutcomeSums{outcomes, resident, mean}));
  return {mean, std::sqrt(centred[2]) / plain[0], static_cast<std::int64_t>(plain[3])};
}

}  // namespace

WeightSummary summarize_weights(Context& context, View<float> weights) {
  const Team team = team_of(context);
  return team.together([&] { return summarize(queue_of(context), team, weights); });
}

Weighting adjust_weights(Context& context, View<float> weights, const AdjustOptions& options) {
  const Team team = team_of(context);
  return team.together([&] { return adjust(queue_of(context), team, weights, options); });
}

WeightedMean weighted_mean(Context& context, View<double> values, View<float> weights) {
  const Team team = team_of(context);
  return team.together([&] { return mean_of(queue_of(context), team, values, weights); });
}

}  // namespace tare
