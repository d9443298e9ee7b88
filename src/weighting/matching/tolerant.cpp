// Slack, KS and probabilistic matching: each histogram need only lie in a set around the target's,
// by default that of the histograms that sampling alone would explain.

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include <fmt/format.h>

#include "optim/box.hpp"
#include "optim/convex.hpp"
#include "optim/roots.hpp"
#include "weighting/matching/problem.hpp"
#include "weighting/matching/sets.hpp"

namespace tare {
namespace detail {
namespace {

constexpr double kDefaultSignificance = 0.05;

// One coordinate's two samples.
struct TwoSamples {
  std::span<const double> source;
  std::span<const double> target;
  double source_size;
  double target_size;  // Infinite for exact shares.
  bool ordered;

  double inverse_size() const { return 1 / source_size + 1 / target_size; }
};

struct AllowedSet {
  std::function<Projected(const Projection&)> project;  // Null leaves the coordinate out.
  double largest_total = 1;  // Of a histogram in the set, or 1 if the method keeps the total.
  bool fixes_total = false;  // Whether the set does so itself.
};

using SetMaker = AllowedSet (*)(const TwoSamples&, std::optional<double> limit,
                                const MatchOptions&);

// The misfit that two multinomial samples of the target exceed with the given chance.
double simulated_misfit(const TwoSamples& samples, double chance, std::uint64_t seed) {
  constexpr int kDraws = 2000;
  std::mt19937_64 engine(seed);
  const auto draw = [&](double size) {
    std::vector<double> shares(samples.target.begin(), samples.target.end());
    if (std::isinf(size)) return shares;
    const std::int64_t rows = std::llround(size);
    std::int64_t rows_left = rows;
    double share_left = 1;
    for (double& share : shares) {
      const double odds = share < share_left ? share / share_left : 1;
      const std::int64_t count = std::binomial_distribution(rows_left, odds)(engine);
      rows_left -= count;
      share_left -= share;
      share = static_cast<double>(count) / static_cast<double>(rows);
    }
    return shares;
  };
  std::vector<double> misfits(kDraws);
  for (double& misfit : misfits) {
    std::vector<double> difference = draw(samples.source_size);
    add_scaled(-1, draw(samples.target_size), difference);
    misfit = dot(difference, difference) / 2;
  }
  std::ranges::sort(misfits);
  return misfits[static_cast<std::size_t>((1 - chance) * (kDraws - 1))];
}

// The value that chi-square exceeds with the given chance, by the series of the incomplete gamma
// function.
double chi_square_limit(int freedom, double chance) {
  const double a = freedom / 2.0;
  double log_gamma = freedom % 2 == 0 ? 0 : std::log(std::tgamma(0.5));  // Of a + 1.
  for (int twice = freedom; twice > 0; twice -= 2) log_gamma += std::log(twice / 2.0);
  const auto excess = [&](double x) {
    double sum = 1;
    double term = 1;
    for (int k = 1; term > 1e-17 * sum; ++k) {
      term *= x / (a + k);
      sum += term;
    }
    return sum * std::exp(a * std::log(x) - x - log_gamma) - (1 - chance);
  };
  return 2 * find_root(excess, 0, a + 10 * std::sqrt(a) + 40);
}

AllowedSet slack_set(const TwoSamples& samples, std::optional<double> limit,
                     const MatchOptions& options) {
  if (!limit && options.significance) {
    limit = simulated_misfit(samples, *options.significance, options.seed);
  }
  const double spread = std::max(1 - dot(samples.target, samples.target), 0.0);
  const double radius = limit.value_or(samples.inverse_size() * spread / 2);
  return {[=](const Projection& projection) { return project_to_ball(projection, radius); },
          1 + std::sqrt(2 * radius * static_cast<double>(samples.target.size()))};
}

AllowedSet ks_set(const TwoSamples& samples, std::optional<double> limit,
                  const MatchOptions& options) {
  const double chance = options.significance.value_or(kDefaultSignificance);
  const double width =
      limit.value_or(std::sqrt(-std::log(chance / 2) / 2 * samples.inverse_size()));
  const auto project = samples.ordered ? project_to_band : project_to_box;
  return {.project = [=](const Projection& projection) { return project(projection, width); },
          .fixes_total = samples.ordered};
}

AllowedSet g_set(const TwoSamples& samples, std::optional<double> limit,
                 const MatchOptions& options) {
  // Exact shares count as a sample far larger than the source. Bins that neither has do not exist.
  const double source_size = samples.source_size;
  const double rows = std::min(samples.target_size, 1e6 * source_size);
  std::vector<double> smoothed(samples.target.size());
  int bins = 0;
  for (std::size_t t = 0; t < smoothed.size(); ++t) {
    if (samples.source[t] == 0 && samples.target[t] == 0) continue;
    smoothed[t] = rows * samples.target[t] + 1;
    ++bins;
  }
  for (double& share : smoothed) share /= rows + bins;
  if (!limit)
    limit = chi_square_limit(bins - 1, options.significance.value_or(kDefaultSignificance));
  return {[=](const Projection& projection) {
    return project_to_g_ball({projection.point, projection.metric, smoothed}, source_size,
                             rows + bins, *limit);
  }};
}

// The product of all blocks' sets, under the metric in which a gradient step of length 1 is safe.
class AllowedSets {
 public:
  AllowedSets(const MatchingProblem& problem, std::vector<AllowedSet> sets, bool keeps_total)
      : problem_(problem), sets_(std::move(sets)), metric_(problem.scale.size()) {
    const bool implied = std::ranges::any_of(sets_, &AllowedSet::fixes_total);
    const bool adds_total = keeps_total && !implied;
    if (keeps_total) problem.require_total_possible();
    const auto matched = [](const AllowedSet& set) { return set.project != nullptr; };
    const auto count = static_cast<double>(std::ranges::count_if(sets_, matched) + adds_total);
    for (std::size_t b = 0; b < sets_.size(); ++b) {
      if (!matched(sets_[b])) continue;
      add_scaled(count, problem.blocks[b].of(problem.scale), problem.blocks[b].of(metric_));
      largest_total_ = std::min(largest_total_, keeps_total ? 1 : sets_[b].largest_total);
    }
    if (adds_total) metric_.back() = count;
  }

  /// 0 for the moments that are not matched.
  const std::vector<double>& metric() const { return metric_; }
  double largest_total() const { return largest_total_; }

  std::vector<double> project(std::vector<double> point) const {
    for (std::size_t b = 0; b < sets_.size(); ++b) {
      if (!sets_[b].project) continue;
      const MomentBlock& block = problem_.blocks[b];
      const Projected nearest =
          sets_[b].project({block.of(point), block.of(metric_), block.of(problem_.target)});
      if (!nearest) {
        throw Infeasible(fmt::format("'{}' cannot come within its limit, because {}", block.name,
                                     problem_.unreachable_in_words(b)));
      }
      std::ranges::copy(*nearest, block.of(point).begin());
    }
    point.back() = 1;
    return point;
  }

 private:
  const MatchingProblem& problem_;
  std::vector<AllowedSet> sets_;
  std::vector<double> metric_;
  double largest_total_ = kInfinity;
};

// FISTA on the dual, with one pass a step. By Moreau's identity the proximal step from y is
//   r = m(y) - metric y,   u = (project(r) - r) / metric.
// The momentum restarts whenever it points uphill.
DualSolution solve_fista(MatchingProblem& problem, const AllowedSets& sets) {
  constexpr int kStepsBetweenChecks = 50;
  const std::vector<double>& metric = sets.metric();
  const std::size_t size = metric.size();
  std::vector<double> duals(size);
  std::vector<double> ahead(size);
  std::vector<double> next(size);
  std::vector<double> nearest;
  double residual = 0;
  const auto take_step = [&](const kernels::PassSums& moments) {
    std::vector<double> point = moments.weights;
    for (std::size_t i = 0; i < size; ++i) point[i] -= metric[i] * ahead[i];
    nearest = sets.project(point);
    residual = 0;
    for (std::size_t i = 0; i < size; ++i) {
      if (metric[i] == 0) continue;
      next[i] = (nearest[i] - point[i]) / metric[i];
      residual = std::max(residual, std::abs(nearest[i] - moments.weights[i]) / problem.scale[i]);
    }
    return residual;
  };

  Momentum momentum;
  for (int step = 1;; ++step) {
    problem.measure(ahead, take_step);
    if (residual <= problem.options.tolerance) break;
    // Of all histograms in the sets, `nearest` has the least product with `next`.
    if (step % kStepsBetweenChecks == 0 || problem.exhausted()) {
      problem.refute(next, nearest, sets.largest_total());
    }
    if (problem.exhausted()) break;

    double uphill = 0;
    for (std::size_t i = 0; i < size; ++i) {
      uphill += (ahead[i] - next[i]) * metric[i] * (next[i] - duals[i]);
    }
    const double carry = momentum.next(uphill > 0);
    for (std::size_t i = 0; i < size; ++i) ahead[i] = next[i] + carry * (next[i] - duals[i]);
    duals = next;
  }
  return {std::move(ahead), residual, MatchSolver::fista};
}

Matching match_within(Context& context, const Coordinates& coordinates, const MatchOptions& options,
                      SetMaker make_set, bool needs_total) {
  return team_of(context).together([&] {
    require(options.lambda.empty(), "`lambda` applies to soft matching only");
    require(options.distance == Distance::quadratic,
            "slack, KS and probabilistic matching take the quadratic distance only");
    require(options.solver == MatchSolver::automatic || options.solver == MatchSolver::fista,
            "slack, KS and probabilistic matching are solved by FISTA only");

    MatchingProblem problem(context, {coordinates}, options);
    const std::vector<double> limits = problem.per_block(options.limit, 0, "limit");
    std::vector<AllowedSet> sets;
    for (std::size_t b = 0; b < coordinates.size(); ++b) {
      const double target_size = coordinates[b].target_size();
      const TwoSamples samples{problem.blocks[b].of(problem.scale),
                               problem.blocks[b].of(problem.target), problem.rows.effective_size,
                               target_size > 0 ? target_size : kInfinity, coordinates[b].ordered()};
      const auto limit = options.limit.empty() ? std::nullopt : std::optional(limits[b]);
      const bool left_out = std::isinf(limits[b]) || problem.is_constant(b);
      sets.push_back(left_out ? AllowedSet() : make_set(samples, limit, options));
    }
    const AllowedSets allowed(problem, std::move(sets), needs_total || problem.keeps_total());
    return problem.result(solve_fista(problem, allowed));
  });
}

}  // namespace
}  // namespace detail

Matching slack_match(Context& context, const Coordinates& coordinates,
                     const MatchOptions& options) {
  return detail::match_within(context, coordinates, options, detail::slack_set, false);
}

Matching ks_match(Context& context, const Coordinates& coordinates, const MatchOptions& options) {
  return detail::match_within(context, coordinates, options, detail::ks_set, true);
}

Matching probabilistic_match(Context& context, const Coordinates& coordinates,
                             const MatchOptions& options) {
  return detail::match_within(context, coordinates, options, detail::g_set, true);
}

}  // namespace tare
