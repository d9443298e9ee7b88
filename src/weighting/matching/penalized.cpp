// Hard and soft matching minimise the convex dual
//
//   D(u) = E[w s - distance(w)] - target . u + sum u^2 / (2 lambda),   s = u . f
//
// whose gradient is m - target + u / lambda. A hard block has 1 / lambda = 0.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "core/numbers.hpp"
#include "optim/convex.hpp"
#include "weighting/matching/problem.hpp"

namespace tare {
namespace detail {
namespace {

constexpr std::size_t kMostNewtonDuals = 4097;

// The Hessian's rank is at most the number of rows, so a wide table's step is solved among those.
// The factor may take as much room as the largest whole matrix.
bool has_few_rows(const MatchingProblem& problem) {
  const std::size_t duals = problem.target.size();
  const auto rows = static_cast<std::size_t>(problem.rows.total());
  return duals >= 128 && 3 * rows <= duals && rows * duals <= kMostNewtonDuals * kMostNewtonDuals;
}

class Dual final : public ConvexFunction {
 public:
  Dual(MatchingProblem& problem, const std::vector<double>& lambda, double largest_dual)
      : problem_(problem),
        largest_dual_(largest_dual),
        start_(problem.target.size()),
        softness_(start_.size()),
        free_(start_.size()),
        binned_(start_.size()) {
    bool total_implied = false;
    for (std::size_t b = 0; b < lambda.size(); ++b) {
      if (std::isinf(lambda[b])) problem.require_reachable(b);
      total_implied = total_implied || (std::isinf(lambda[b]) && problem.blocks[b].binned() &&
                                        problem.pooled.empty());
      add_block(problem.blocks[b], lambda[b]);
    }
    const bool keeps_total = problem.keeps_total() || !problem.binned() || !problem.pooled.empty();
    if (keeps_total) problem.require_total_possible();
    if (keeps_total && !total_implied) {
      using enum MomentBlock::Kind;
      add_block({"", static_cast<int>(size()) - 1, 1, problem.binned() ? bins : number}, kInfinity);
    }
    may_be_infeasible_ = std::ranges::count(lambda, kInfinity) > 0;
  }

  std::size_t size() const { return start_.size(); }
  const std::vector<double>& start() const { return start_; }
  const std::vector<MomentBlock>& matched() const { return matched_; }
  std::vector<double> softness() const {
    std::vector<double> all(size());
    for (std::size_t i = 0; i < size(); ++i) all[i] = free_[i] ? softness_[i] : kInfinity;
    return all;
  }
  /// Makes `should_stop` true from this many passes on.
  void pause_at(int passes) { pause_ = passes; }

  Iterate evaluate(std::vector<double> duals) override {
    Iterate at{.x = std::move(duals)};
    problem_.measure(at.x, [&](const kernels::PassSums& moments) {
      complete(at, moments);
      return at.residual;
    });
    return at;
  }

  Hessian hessian(const Iterate& at) override {
    const bool factored = has_few_rows(problem_);
    Hessian matrix{softness_, factored ? problem_.jacobian_factor(at.x) : problem_.jacobian(at.x),
                   factored};
    for (std::size_t i = 0; i < size(); ++i) {
      if (free_[i]) continue;
      matrix.diagonal[i] = 1;
      for (std::size_t cell = i; cell < matrix.cells.size(); cell += size()) matrix.cells[cell] = 0;
      if (!factored) std::fill_n(&matrix.cells[i * size()], size(), 0.0);
    }
    return matrix;
  }

  bool exhausted() const override { return problem_.exhausted(); }

  // A proof of infeasibility costs a pass, so it is sought only while progress is slow.
  bool should_stop(const Iterate& at) override {
    constexpr int kStepsBetweenChecks = 8;
    if (at.residual <= problem_.options.tolerance || overgrown(at)) return true;
    if (steps_++ % kStepsBetweenChecks == 0) {
      if (at.residual > 0.1 * checked_residual_ || steps_ > 8 * kStepsBetweenChecks) refute(at);
      checked_residual_ = at.residual;
    }
    return exhausted() || problem_.passes() >= pause_;
  }

  bool overgrown(const Iterate& at) const {
    for (std::size_t i = 0; i < size(); ++i) {
      if (binned_[i] && softness_[i] > 0 && std::abs(at.x[i]) > largest_dual_) return true;
    }
    return false;
  }

  // If the hard blocks conflict, their duals grow without bound along a proof of it.
  void refute(const Iterate& at) const {
    if (!may_be_infeasible_) return;
    std::vector<double> duals = at.x;
    for (std::size_t i = 0; i < size(); ++i) {
      if (softness_[i] > 0) duals[i] = 0;
    }
    problem_.refute(std::move(duals), problem_.target, 1);
  }

 private:
  void add_block(const MomentBlock& block, double lambda) {
    if (!std::isfinite(1 / lambda)) return;
    matched_.push_back(block);
    const bool can_exclude =
        std::isinf(lambda) && block.binned() && problem_.rule.range_of(1).low == 0;
    for (int i = block.first; i < block.first + block.count; ++i) {
      if (problem_.pooled.contains(i)) continue;
      binned_[i] = block.binned();
      // Under entropy no finite dual empties a bin, so such a bin is emptied from the start.
      const bool excluded = can_exclude && problem_.target[i] == 0 && problem_.scale[i] > 0;
      if (excluded) start_[i] = kernels::kExcluded;
      free_[i] = problem_.scale[i] > 0 && !excluded;
      softness_[i] = 1 / lambda;
    }
  }

  void complete(Iterate& at, const kernels::PassSums& moments) const {
    // Under entropy a bin's curvature is its moment; the target bounds the step while that is
    // small.
    const bool entropy = problem_.rule.link != kernels::Link::linear;
    at.gradient.assign(size(), 0);
    at.diagonal.assign(size(), 1);
    at.value = moments.dual;
    at.residual = 0;
    double magnitude = 1 + std::abs(moments.dual);
    for (std::size_t i = 0; i < size(); ++i) {
      if (!free_[i]) continue;
      const double target = problem_.target[i];
      const double scale = problem_.scale[i];
      const double term = at.x[i] * (at.x[i] * softness_[i] / 2 - target);
      at.value += term;
      magnitude += std::abs(term);
      at.gradient[i] = moments.weights[i] - target + at.x[i] * softness_[i];
      const double curvature =
          entropy && binned_[i] ? std::max({moments.weights[i], target, 1e-9 * scale}) : scale;
      at.diagonal[i] = curvature + softness_[i];
      at.residual = std::max(at.residual, std::abs(at.gradient[i]) / scale);
    }
    at.value_error = (1e-12 + moments.error) * magnitude;
  }

  MatchingProblem& problem_;
  double largest_dual_;
  std::vector<double> start_;
  std::vector<double> softness_;  // 1 / lambda
  std::vector<bool> free_;        // The other duals keep their start.
  std::vector<bool> binned_;
  std::vector<MomentBlock> matched_;
  bool may_be_infeasible_ = false;
  int pause_ = std::numeric_limits<int>::max();
  int steps_ = 0;
  double checked_residual_ = kInfinity;
};

// Each step solves one block with the others fixed, exactly if no row is clipped. Under entropy
// that takes ln(target / m), and the Jacobi step is (target - m) / max(target, m).
Iterate gauss_seidel(Dual& dual, Iterate at, kernels::Link link) {
  for (std::size_t turn = 0; !dual.should_stop(at); ++turn) {
    const MomentBlock& block = dual.matched()[turn % dual.matched().size()];
    for (int i = block.first; i < block.first + block.count; ++i) {
      const double step = -at.gradient[i] / at.diagonal[i];
      const double size = std::min(std::abs(step), 0.99);
      at.x[i] += link == kernels::Link::linear ? step : std::copysign(std::log1p(-size), step);
    }
    at = dual.evaluate(std::move(at.x));
  }
  return at;
}

// Raking every coordinate in the same pass is exact if they are independent, and converges in a few
// passes if they nearly are. It goes on for as long as it gains a digit a pass.
Iterate rake_all_at_once(Dual& dual, const MatchingProblem& problem, Iterate at) {
  for (bool gaining = true; gaining && !dual.should_stop(at);) {
    std::vector<double> duals = at.x;
    for (const MomentBlock& block : problem.blocks) {
      // Only the first coordinate corrects the total.
      const auto errors = block.of(at.gradient);
      const double total =
          block.first == 0 ? 1 : std::accumulate(errors.begin(), errors.end(), 1.0);
      for (int i = block.first; i < block.first + block.count; ++i) {
        const double target = problem.target[i];
        if (target > 0) duals[i] += std::log(total * target / (target + at.gradient[i]));
      }
    }
    if (!std::ranges::all_of(duals, [](double u) { return std::isfinite(u); })) break;
    Iterate next = dual.evaluate(std::move(duals));
    gaining = next.residual < 0.1 * at.residual;
    if (!std::isfinite(next.value)) break;
    if (gaining || next.value < at.value) at = std::move(next);
  }
  return at;
}

// The passes that cost as much as Newton's factorizations will.
double passes_per_newton(const MatchingProblem& problem) {
  const auto duals = static_cast<double>(problem.target.size());
  const auto rows = static_cast<double>(problem.rows.total());
  const double work = duals * (has_few_rows(problem) ? 6 * rows * rows : duals * duals);
  return work / (10 * rows * problem.blocks.size());
}

// L-BFGS solves most histograms in tens of passes, and then Newton takes over.
int lbfgs_budget(const MatchingProblem& problem) {
  constexpr double kFewestPasses = 40;
  const double passes = kFewestPasses + passes_per_newton(problem);
  return problem.passes() + static_cast<int>(std::min(passes, problem.options.max_passes / 2.0));
}

// Means are correlated with each other and with bins, which costs L-BFGS hundreds of passes.
bool starts_with_newton(const MatchingProblem& problem) {
  const bool has_bins = std::ranges::any_of(problem.blocks, &MomentBlock::binned);
  return !problem.binned() && (!has_bins || passes_per_newton(problem) < 1000);
}

DualSolution solve_dual(MatchingProblem& problem, const std::vector<double>& lambda,
                        double largest_dual) {
  MatchSolver solver = problem.options.solver;
  const bool small = problem.target.size() <= kMostNewtonDuals || has_few_rows(problem);
  require(problem.options.limit.empty() && !problem.options.significance,
          "`limit` and `significance` apply to slack, KS and probabilistic matching only");
  require(solver != MatchSolver::fista, "FISTA solves slack, KS and probabilistic matching only");
  require(solver != MatchSolver::gauss_seidel || problem.binned(),
          "Gauss-Seidel cannot match means");
  require(solver != MatchSolver::newton || small,
          "Newton takes at most {} bins or features, and there are {}; use L-BFGS",
          kMostNewtonDuals - 1, problem.target.size() - 1);

  Dual dual(problem, lambda, largest_dual);
  Iterate at = dual.evaluate(dual.start());
  const bool may_switch = solver == MatchSolver::automatic && small;
  if (solver == MatchSolver::automatic) {
    const bool raking = problem.binned() && problem.rule.link == kernels::Link::exponential &&
                        std::ranges::min(lambda) == kInfinity && problem.pooled.empty();
    if (raking) at = rake_all_at_once(dual, problem, std::move(at));
    solver = small && starts_with_newton(problem) ? MatchSolver::newton : MatchSolver::lbfgs;
  }
  const auto solved = [&] { return at.residual <= problem.options.tolerance; };
  if (solver == MatchSolver::lbfgs && !solved()) {
    if (may_switch) dual.pause_at(lbfgs_budget(problem));
    at = minimize_lbfgs(dual, std::move(at), 1 / static_cast<double>(dual.matched().size()));
    dual.pause_at(problem.options.max_passes);
    if (may_switch && !solved() && !dual.exhausted()) solver = MatchSolver::newton;
  }
  if (solver == MatchSolver::newton) at = minimize_newton(dual, std::move(at));
  if (solver == MatchSolver::gauss_seidel)
    at = gauss_seidel(dual, std::move(at), problem.rule.link);
  if (!solved()) dual.refute(at);
  return {std::move(at.x), at.residual, solver, dual.softness()};
}

}  // namespace

Matching match_penalized(MatchingProblem& problem, double fallback, double largest_dual) {
  std::vector<double> lambda = problem.per_block(problem.options.lambda, fallback, "lambda");
  for (std::size_t b = 0; b < lambda.size(); ++b) {
    if (std::isfinite(lambda[b]) && problem.is_futile(b)) lambda[b] = 0;
  }
  // Pools the levels with no source row first, and more only if that is not enough.
  constexpr std::array kFewestRows{1, 5, 25};
  for (std::size_t stage = problem.options.pool_rare ? 0 : kFewestRows.size();;) {
    try {
      return problem.result(solve_dual(problem, lambda, largest_dual));
    } catch (const Infeasible&) {
      bool changed = false;
      while (!changed && stage < kFewestRows.size()) {
        changed = pool_rare_levels(problem, lambda, kFewestRows[stage++]);
      }
      if (!changed || problem.exhausted()) throw;
    }
  }
}

}  // namespace detail

Matching soft_match(Context& context, const Coordinates& coordinates, const MatchOptions& options) {
  return detail::team_of(context).together([&] {
    detail::MatchingProblem problem(context, {coordinates}, options);
    return match_penalized(problem, kDefaultLambda);
  });
}

Matching hard_match(Context& context, const Coordinates& coordinates, const MatchOptions& options) {
  detail::require(options.lambda.empty(), "`lambda` applies to soft matching only");
  MatchOptions exact = options;
  exact.lambda = {std::numeric_limits<double>::infinity()};
  return soft_match(context, coordinates, exact);
}

Matching rake(Context& context, const Coordinates& coordinates, const MatchOptions& options) {
  MatchOptions entropy = options;
  entropy.distance = Distance::entropy;
  return hard_match(context, coordinates, entropy);
}

}  // namespace tare
