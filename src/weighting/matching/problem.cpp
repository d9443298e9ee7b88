#include "weighting/matching/problem.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>
#include <utility>

#include <fmt/format.h>

#include "core/checks.hpp"
#include "core/host_arrays.hpp"
#include "optim/convex.hpp"
#include "weighting/binning/coordinate.hpp"
#include "weighting/summary.hpp"

namespace tare::detail {
namespace {

constexpr std::size_t kMostBlamed = 30;

MatchOptions checked(const MatchOptions& options) {
  check_fields(options);
  require_ordered_bounds(options.min_weight, options.max_weight);
  require(options.min_ratio <= options.max_ratio, "`min_ratio={}` is above `max_ratio={}`",
          options.min_ratio, options.max_ratio);
  require(options.ratio_total.value_or(1) > 0, "`ratio_total` must be positive");
  return options;
}

Index common_rows(const Coordinates& coordinates) {
  require(!coordinates.empty(), "there are no coordinates to match");
  const CoordinateState& first = coordinates.front().state();
  Index bins = 0;
  for (const Coordinate& coordinate : coordinates) {
    require(coordinate.state().rows == first.rows, "'{}' has {} source rows, but '{}' has {}",
            coordinate.name(), coordinate.state().rows, first.name, first.rows);
    bins += coordinate.bin_count();
  }
  require(bins < 1 << 28, "the coordinates have {} bins in all; use fewer", bins);
  return first.rows;
}

BinColumns source_bins_of(const RowStream& rows, const Coordinates& coordinates) {
  BinColumns columns;
  for (const Coordinate& coordinate : coordinates) {
    columns.add(rows, coordinate.source_bins(), coordinate.bin_count());
  }
  return columns;
}

bool bounds_ratios(const MatchOptions& options) {
  return options.min_ratio > 0 || std::isfinite(options.max_ratio);
}

// What a weight of 1 in the solver becomes in the result, if it is not scaled to mean 1 afterwards.
double final_unit(const WeightedRows& rows, const MatchOptions& options) {
  if (options.population) return *options.population / static_cast<double>(rows.total());
  return options.raw ? rows.mean_weight : 1;
}

// The multiplier that leaves a row its base weight.
double ratio_unit(const WeightedRows& rows, const MatchOptions& options) {
  const std::optional<double> total = options.population ? options.population : options.ratio_total;
  return total && rows.weighted ? rows.mean_weight * static_cast<double>(rows.total()) / *total : 1;
}

kernels::WeightRule bounded_rule(const WeightedRows& rows, const MatchOptions& options) {
  kernels::WeightRule rule = rows.rule;
  rule.link =
      options.distance == Distance::quadratic ? kernels::Link::linear : kernels::Link::exponential;
  const double unit = 1 / final_unit(rows, options);
  rule.floor = options.min_weight * unit;
  // No optimum gives one row more than the weight of all. A cap there keeps every trial step
  // finite.
  const double never_reached = std::max(2 * static_cast<double>(rows.total()), rule.floor);
  rule.cap = std::min(options.max_weight * unit, never_reached);
  rule.ratios = {options.min_ratio * ratio_unit(rows, options),
                 std::min(options.max_ratio * ratio_unit(rows, options), rule.ratios.high)};
  if (rule.ratios.low * rule.largest_base > rule.cap ||
      rule.ratios.high * rule.least_base < rule.floor) {
    throw Infeasible("some base weights allow no weight under " + bounds_in_words(options));
  }
  return rule;
}

// The most that E[w s] can be: all weight above the floor on the highest score, or each weight at
// the bound that its score favours. Unless `bounded`, the rule's bounds are set aside.
double reach(const kernels::ScoreTotals& scores, const WeightedRows& rows, double floor,
             bool bounded, double largest_total) {
  const auto count = static_cast<double>(rows.total());
  const double highest = largest_total == 1 ? scores.highest : std::max(scores.highest, 0.0);
  const double at_floor = floor * (scores.positive + scores.negative) / count;
  const double spare = largest_total - floor * rows.positive_rows / count;
  return std::min(at_floor + spare * highest,
                  (bounded ? scores.bounded : rows.rule.cap * scores.positive) / count);
}

std::string list_in_words(std::vector<std::string> names) {
  const std::string last = names.back();
  names.pop_back();
  return names.empty() ? last : fmt::format("{} and {} at once", fmt::join(names, ", "), last);
}

}  // namespace

std::string bounds_in_words(const MatchOptions& options) {
  std::vector<std::string> bounds;
  if (options.min_weight > 0) bounds.push_back(fmt::format("a floor of {}", options.min_weight));
  if (std::isfinite(options.max_weight))
    bounds.push_back(fmt::format("a cap of {}", options.max_weight));
  if (bounds_ratios(options)) {
    bounds.push_back(fmt::format("a range of ratios from {:.6g} to {:.6g}", options.min_ratio,
                                 options.max_ratio));
  }
  return fmt::format("{}", fmt::join(bounds, " and "));
}

MatchingProblem::MatchingProblem(Context& context, MatchTargets wanted,
                                 const MatchOptions& match_options, const Table* source)
    : options(checked(match_options)),
      targets(std::move(wanted)),
      rows(source != nullptr ? checked_rows(context, *source, "source")
                             : RowStream(context, common_rows(targets.coordinates)),
           options.base_weights, "base weight"),
      rule(bounded_rule(rows, options)),
      context_(context),
      features_(rows, rule, source_bins_of(rows, targets.coordinates),
                source != nullptr ? std::optional(encode(context, targets.encoder, *source))
                                  : std::nullopt) {
  using enum MomentBlock::Kind;
  for (const Coordinate& coordinate : targets.coordinates) {
    blocks.push_back({coordinate.name(), static_cast<int>(target.size()), coordinate.bin_count(),
                      coordinate.ordered() ? ordered_bins : bins});
    std::ranges::copy(coordinate.target_shares(), std::back_inserter(target));
    binned_names_.insert(coordinate.name());
  }
  if (!blocks.empty()) unweighted = scale = bin_shares(rows, features_.bins());
  for (const MomentBlock& block : blocks) {
    const std::span<double> shares = block.of(target);
    if (!options.drop_unreachable || dot(block.of(scale), shares) == 0) continue;
    for (int i = block.first; i < block.first + block.count; ++i) target[i] *= scale[i] > 0 ? 1 : 0;
    const double left = std::accumulate(shares.begin(), shares.end(), 0.0);
    for (double& share : shares) share /= left;
  }

  std::ranges::copy(targets.means, std::back_inserter(target));
  target.push_back(1);
  scale.resize(target.size(), 1);
  std::ranges::copy(features_.weighted_means(rows.base), std::back_inserter(unweighted));
  add_columns();

  // The solvers start where every multiplier is 1, unless a bound clips it.
  if (source == nullptr && rule.floor <= rule.least_base && rule.cap >= rule.largest_base &&
      rule.ratios.low <= 1 && rule.ratios.high >= 1) {
    latest_duals_.resize(scale.size());
    latest_ = {scale, kernels::WeightRule{.link = rule.link}.weigh(0, 0).dual};
  }
}

bool MatchingProblem::bounded() const {
  return std::isfinite(options.max_weight) || options.min_weight > 0 || bounds_ratios(options);
}

void MatchingProblem::count_pass() { report(context_, {"matching", passes_++, 0}); }

void MatchingProblem::measure(std::span<const double> duals,
                              const std::function<double(const kernels::PassSums&)>& residual_of) {
  constexpr double kSafetyFactor = 128;
  while (true) {
    count_pass();
    const kernels::PassSums& moments = moments_at(duals, coarse_);
    const double residual = residual_of(moments);
    if (moments.error == 0 || exhausted() || residual > kSafetyFactor * moments.error) return;
    coarse_ = false;
  }
}

const kernels::PassSums& MatchingProblem::moments_at(std::span<const double> duals, bool coarse) {
  const bool known = std::ranges::equal(duals, latest_duals_) && (coarse || latest_.error == 0);
  if (!known) {
    latest_ = features_.moments(duals, coarse);
    latest_duals_.assign(duals.begin(), duals.end());
  }
  return latest_;
}

std::vector<double> MatchingProblem::jacobian(std::span<const double> duals) {
  count_pass();
  return features_.jacobian(duals);
}

std::vector<double> MatchingProblem::jacobian_factor(std::span<const double> duals) {
  count_pass();
  if (all_features_.empty()) all_features_ = rows.team.gather(features_.to_vector());
  std::vector<double> factor = all_features_;
  const std::vector<float> curvatures = features_.curvatures(duals).values.to_vector();
  for (auto cell = factor.begin(); const float own : rows.team.gather(curvatures)) {
    const double root = std::sqrt(own / static_cast<double>(rows.total()));
    for (const auto end = cell + std::ssize(duals); cell != end; ++cell) *cell *= root;
  }
  return factor;
}

void MatchingProblem::refute(std::vector<double> duals, std::span<const double> nearest,
                             double largest_total) const {
  std::vector<double> least(blocks.size() + 1, duals.back());  // The last is for the total.
  for (std::size_t b = 0; b < blocks.size(); ++b) {
    least[b] = dot(blocks[b].of(duals), blocks[b].of(nearest));
  }
  double margin = 1e-9;
  for (const double dual : duals) {
    if (dual > kernels::kExcluded) margin = std::max(margin, 1e-9 * std::abs(dual));
  }
  const auto proves = [&](bool with_bounds) {
    const double wanted = std::accumulate(least.begin(), least.end(), 0.0);
    return wanted > reach(features_.score_totals(duals), rows, with_bounds ? rule.floor : 0,
                          with_bounds, largest_total) +
                        margin;
  };
  if (!proves(true)) return;

  // Leaves out of the proof what it can do without. Each attempt is a pass, so many blocks are
  // tried in groups, for as long as a round halves them.
  std::vector<std::size_t> needed = count_up<std::size_t>(std::ssize(blocks));
  for (bool narrowing = true; narrowing;) {
    const std::vector<std::size_t> tried = std::exchange(needed, {});
    const std::size_t step = (tried.size() + kMostBlamed - 1) / kMostBlamed;
    for (std::size_t first = 0; first < tried.size(); first += step) {
      const auto group = std::span(tried).subspan(first, std::min(step, tried.size() - first));
      const std::vector<double> kept = duals;
      const std::vector<double> kept_least = least;
      for (const std::size_t b : group) {
        least[b] = 0;
        std::ranges::fill(blocks[b].of(duals), 0);
      }
      if (duals == kept || proves(true)) continue;
      duals = kept;
      least = kept_least;
      needed.insert(needed.end(), group.begin(), group.end());
    }
    narrowing = step > 1 && needed.size() <= std::max(tried.size() / 2, kMostBlamed);
  }
  if (needed.size() > kMostBlamed) {
    std::ranges::stable_sort(needed, {}, [&](std::size_t b) {
      const auto own = blocks[b].of(duals);
      return -std::inner_product(own.begin(), own.end(), own.begin(), 0.0);
    });
  }
  std::vector<std::string> names;
  for (const std::size_t b : std::span(needed).first(std::min(needed.size(), kMostBlamed))) {
    names.push_back("'" + blocks[b].name + "'");
  }
  if (needed.size() > kMostBlamed)
    names.push_back(fmt::format("{} more", needed.size() - kMostBlamed));
  if (names.empty()) names.emplace_back("the total");
  const bool blames_bounds = bounded() && !proves(false);
  throw Infeasible(fmt::format("no weights match {}{}; soft matching comes as near as it can",
                               list_in_words(names),
                               blames_bounds ? " under " + bounds_in_words(options) : ""));
}

void MatchingProblem::require_total_possible() const {
  const double share = rows.positive_rows / static_cast<double>(rows.total());
  if (rule.ratios.high < 1 - 1e-12 || rule.ratios.low > 1 + 1e-12) {
    throw Infeasible(fmt::format("the weights' total takes a mean {}, and there is {}",
                                 multiplier_in_words(1), bounds_in_words(options)));
  }
  if (rule.cap * share >= 1 - 1e-12 && rule.floor * share <= 1 + 1e-12) return;
  throw Infeasible(fmt::format("no weights have a mean of {:.6g} under {}",
                               final_unit(rows, options), bounds_in_words(options)));
}

std::string MatchingProblem::multiplier_in_words(double multiplier) const {
  return bounds_ratios(options)
             ? fmt::format("ratio of {:.6g}", multiplier / ratio_unit(rows, options))
             : fmt::format("weight of {:.6g}", multiplier * final_unit(rows, options));
}

double MatchingProblem::weigh(std::span<const double> duals, Matching& result) const {
  const RowBuffer<float> weights(rows.queue, rows.size());
  const RowBuffer<float> multipliers(rows.queue, rows.base.size());
  const double unit = final_unit(rows, options);
  features_.write_weights(duals, unit, /*new_rows=*/false, weights, multipliers);
  // Bounded weights have mean 1 already, and scaling them by a rounding error would break a bound.
  const bool scaled = options.raw || options.population.has_value();
  const double factor = set_weights(rows, weights, scaled || bounded(), result);
  if (rows.weighted) {
    scale_weights(rows, multipliers, options.population ? unit * rule.base_scale : factor);
  }
  result.multipliers = rows.weighted ? multipliers : weights;
  return unit * factor;
}

std::vector<double> MatchingProblem::per_block(const std::vector<double>& given, double fallback,
                                               std::string_view option) const {
  if (given.size() <= 1)
    return std::vector(blocks.size(), given.empty() ? fallback : given.front());
  std::vector<std::string> names;
  names.reserve(blocks.size());
  for (const MomentBlock& block : blocks) names.push_back(block.name);
  require(given.size() == blocks.size(), "`{}` has {} values; give one, or one for each of {}",
          option, given.size(), fmt::join(names, ", "));
  return given;
}

}  // namespace tare::detail
