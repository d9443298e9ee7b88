// The diagnostics that need nothing but the weights.

#include <algorithm>
#include <cmath>

#include "tare/diagnostics.hpp"

#include "core/checks.hpp"
#include "diagnostics/diagnostics.hpp"
#include "weighting/binning/shares.hpp"
#include "weighting/binning/sorted.hpp"
#include "weighting/diagnostics/adjust.hpp"
#include "weighting/summary.hpp"

namespace tare {
namespace {

using namespace detail;

// Checks weights that are not optional.
WeightedRows weighed_rows(Context& context, View<float> weights) {
  const RowStream rows(context, weights.size());
  require(rows.total() > 0, "there are no weights");
  return {rows, weights, "weight"};
}

// Interpolates between the two nearest of `rows` weights.
double weight_quantile(SortedValues<float>& sorted, Index rows, double level) {
  const double place = level * static_cast<double>(rows - 1);
  const auto below = static_cast<Index>(place);
  const double low = sorted.tie_at(below).value;
  return std::lerp(low, sorted.tie_at(std::min(below + 1, rows - 1)).value,
                   place - std::floor(place));
}

void add_histogram(SortedValues<float>& sorted, WeightSummary& summary) {
  constexpr int kBins = 40;
  const double low = std::min(std::max(sorted.tie_at(summary.zeros).value, summary.mean / 1000),
                              0.4 * summary.mean);
  const double high = std::max(sorted.tie_at(summary.rows - 1).value, 2.5 * summary.mean);
  for (int bin = 0; bin < kBins; ++bin) {
    summary.edges.push_back(low * std::pow(high / low, static_cast<double>(bin) / kBins));
  }
  summary.edges.push_back(high);
  std::vector<Index> counts = sorted.counts_at_most({summary.edges.begin(), summary.edges.end()});
  counts.front() = summary.zeros;
  for (int bin = 0; bin < kBins; ++bin) {
    summary.shares.push_back(static_cast<double>(counts[bin + 1] - counts[bin]) /
                             static_cast<double>(summary.rows));
  }
}

// The sum of the clipped weights rises piecewise linearly with the scale. Newton's method, kept
// inside a bracket, finds where it is `goal`.
double scale_for_total(const WeightedRows& rows, const RowBuffer<float>& weights,
                       const Adjustment& clip, double goal) {
  constexpr int kMostPasses = 300;
  const auto sums_at = [&](double scale) {
    return rows.sum({weights, rows.base}, [&](const RowChunk& chunk) {
      return kernels::SumScaledClip{
          {chunk[weights], chunk[rows.base], clip.ceiling, clip.low, clip.high, scale}};
    });
  };
  double low = 1e-100;  // These two take every float to its bound.
  double high = 1e100;
  const double slack = 1e-12 * goal;
  if (sums_at(low)[0] > goal + slack || sums_at(high)[0] < goal - slack) {
    throw Infeasible(fmt::format(
        "these weights cannot have mean {:.6g} between `min_weight={}` and `max_weight={}`",
        goal / static_cast<double>(rows.total()), clip.low, clip.high));
  }
  double scale = 1;
  for (int pass = 0; pass < kMostPasses; ++pass) {
    const auto sums = sums_at(scale);
    if (std::abs(sums[0] - goal) <= slack) break;
    (sums[0] < goal ? low : high) = scale;
    const double newton = scale * (1 + (goal - sums[0]) / sums[1]);
    scale = newton > low && newton < high ? newton : std::sqrt(low * high);
  }
  return scale;
}

}  // namespace

Adjustment detail::adjust(Context& context, const AdjustOptions& options, Weighting& result) {
  check_fields(options);
  require_ordered_bounds(options.min_weight, options.max_weight);
  const WeightedRows given = weighed_rows(context, result.weights);
  const WeightedRows rows(given, options.base_weights, "base weight");
  Adjustment adjustment{.flatten = options.flatten,
                        .low = options.min_weight,
                        .high = options.max_weight,
                        .clip_quantile = options.clip_quantile.value_or(1)};
  const RowBuffer<float> weights = flattened(rows, given.base, rows.base, options.flatten);
  if (adjustment.clip_quantile < 1) {
    SortedValues<float> sorted(rows, weights);
    adjustment.ceiling = weight_quantile(sorted, rows.total(), adjustment.clip_quantile);
  }
  require(adjustment.ceiling > 0,
          "the weight at `clip_quantile={}` is 0, so clipping would leave none",
          adjustment.clip_quantile);
  if (!options.raw || options.population) {
    const double total = options.population.value_or(rows.total());
    adjustment.scale = scale_for_total(rows, weights, adjustment, total);
  }
  clip_weights(rows, weights, rows.base, adjustment, result);
  return adjustment;
}

WeightSummary summarize_weights(Context& context, View<float> weights) {
  return team_of(context).together([&] {
    const WeightedRows rows = weighed_rows(context, weights);
    SortedValues<float> sorted(rows, rows.base);
    WeightSummary summary{.rows = rows.total(),
                          .zeros = rows.total() - static_cast<Index>(rows.positive_rows),
                          .mean = rows.mean_weight,
                          .effective_size = rows.effective_size};
    for (const double level : {0.0, 0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99, 1.0}) {
      summary.quantiles.push_back({level, weight_quantile(sorted, rows.total(), level)});
    }
    add_histogram(sorted, summary);
    return summary;
  });
}

Weighting adjust_weights(Context& context, View<float> weights, const AdjustOptions& options) {
  return team_of(context).together([&] {
    Weighting result{Array<float>(weights, nullptr)};
    adjust(context, options, result);
    return result;
  });
}

WeightedMean weighted_mean(Context& context, View<double> values, View<float> weights) {
  return team_of(context).together([&]() -> WeightedMean {
    const WeightedRows rows({context, values.size()}, weights, "weight");
    const Array<double> outcomes = rows.place(values);
    const auto sums_around = [&](double center) {
      return rows.sum({outcomes, rows.base}, [&](const RowChunk& chunk) {
        return kernels::OutcomeSums{chunk[outcomes], chunk[rows.base], center};
      });
    };
    const auto plain = sums_around(0);
    require(plain[0] > 0, "no row has both a value and a weight");
    const double mean = plain[1] / plain[0];
    require(std::isfinite(mean), "a value is infinite, so there is no mean");
    return {mean, std::sqrt(sums_around(mean)[2]) / plain[0], static_cast<std::int64_t>(plain[3])};
  });
}

}  // namespace tare
