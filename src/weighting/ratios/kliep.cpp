// KLIEP (Sugiyama et al. 2008) maximises the target's mean of ln w, over alpha >= 0 with the
// source's mean of w at 1. With b the source's mean of phi, beta = b alpha lies on the simplex, as
// the shares of a mixture do. The gradient g in beta has g.beta = 1, and the objective is within
// ln max g of its optimum.
//
// A learned kernel adds lambda b.ln(alpha), which pulls alpha toward 1, and divides by 1 + lambda.

#include <cmath>

#include "core/checks.hpp"
#include "core/numbers.hpp"
#include "dense/dense.hpp"
#include "points/rows.hpp"
#include "ratios/basis.hpp"
#include "weighting/ratios/bandwidth.hpp"
#include "weighting/ratios/basis.hpp"

namespace tare::detail {
namespace {

// 1 / b, or 0 for a centre that no source row comes near: its coefficient could grow without bound.
VectorXd inverse_means(const RatioProblem& problem, const Centers& centers, double sigma) {
  const Sample& source = problem.samples.source;
  Basis basis(problem.queue, source.points, centers, sigma,
              rows_per_block(problem.queue, centers.count));
  VectorXd means = summed(problem.team, basis.first_moment(source.shares, {0, source.held_rows()}));
  for (double& mean : means) mean = mean >= 1e-12 ? 1 / mean : 0;
  return means;
}

struct MixtureFit {
  VectorXd beta;
  double likelihood = -kInfinity;  // Stays so if the ratio is 0 at a target row.
  VectorXd gradient;

  double gap() const { return std::max(std::log(gradient.maxCoeff()), 0.0); }
};

class KliepSolver {
 public:
  KliepSolver(const RatioProblem& problem, Basis& target, Span<const double> shares,
              VectorXd inverse_means)
      : problem_(problem),
        target_(target),
        shares_(shares),
        scales_(std::move(inverse_means)),
        prior_(VectorXd::Zero(scales_.size())) {
    if (!problem.learned) return;
    for (Index t = 0; t < scales_.size(); ++t) prior_[t] = scales_[t] > 0 ? 1 / scales_[t] : 0;
    const double lambda = problem.options.lambda.value_or(0);
    data_share_ = 1 / (1 + lambda);
    prior_ *= lambda * data_share_;
  }

  int passes() const { return passes_; }

  // One pass over the target. `hessian`, if given, gets the curvature in beta.
  MixtureFit evaluate(const VectorXd& beta, MatrixXd* hessian = nullptr) {
    report(problem_.context, {"fitting KLIEP", passes_++, 0});
    Queue& queue = problem_.queue;
    MixtureFit at{beta / beta.sum(), 0, VectorXd::Zero(target_.size())};
    const Buffer<double> alpha = upload(queue, to_vector(at.beta.cwiseProduct(scales_)));
    target_.for_each_block({0, target_.rows()}, [&](RowRange part, MatrixSpan<const float> phi) {
      const Buffer<double> ratios(queue, part.size());
      const Buffer<double> slopes(queue, part.size());
      const Buffer<double> curvatures(queue, part.size());
      run(queue, kernels::MatrixVector{phi, alpha, ratios});
      at.likelihood +=
          reduce(queue, part.size(),
                 kernels::LogLikelihood{ratios, shares_.subspan(part.begin, part.size()), slopes,
                                        curvatures});
      at.gradient += first_moment(queue, phi, slopes);
      if (hessian != nullptr) *hessian += second_moment(queue, phi, curvatures);
    });
    const VectorXd factors = data_share_ * scales_;
    at.likelihood = data_share_ * problem_.team.sum(at.likelihood);
    at.gradient = summed(problem_.team, at.gradient).cwiseProduct(factors);
    if (hessian != nullptr) {
      *hessian = factors.asDiagonal() * summed(problem_.team, *hessian) * scales_.asDiagonal();
    }
    for (Index t = 0; t < prior_.size(); ++t) {
      if (prior_[t] == 0) continue;
      at.likelihood += prior_[t] * std::log(at.beta[t] * scales_[t]);
      at.gradient[t] += prior_[t] / at.beta[t];
      if (hessian != nullptr) (*hessian)(t, t) += prior_[t] / (at.beta[t] * at.beta[t]);
    }
    return at;
  }

  // A few EM steps, which are safe far from the optimum, and then Newton's.
  MixtureFit solve(double tolerance) {
    constexpr int kEmSteps = 9;
    if (scales_.maxCoeff() == 0) return {};
    MixtureFit at = evaluate(problem_.learned ? prior_ : VectorXd(scales_.cwiseSign()));
    for (int step = 0; std::isfinite(at.likelihood) && at.gap() > tolerance &&
                       passes_ < problem_.options.max_passes;
         ++step) {
      if (step < kEmSteps || !newton_step(at)) at = evaluate(at.beta.cwiseProduct(at.gradient));
    }
    return at;
  }

 private:
  // Heads for the v >= prior that minimises v.Hv / 2 - (H beta + g - 1).v. Returns false if no step
  // length gains.
  bool newton_step(MixtureFit& at) {
    constexpr int kMostHalvings = 20;
    const Index size = target_.size();
    MatrixXd hessian = MatrixXd::Zero(size, size);
    evaluate(at.beta, &hessian);
    for (Index t = 0; t < size; ++t) hessian(t, t) += 1e-8 * hessian(t, t) + 1e-12;
    const VectorXd ascent = at.gradient - VectorXd::Ones(size);
    const VectorXd goal =
        prior_ + solve_nonnegative(hessian, hessian * (at.beta - prior_) + ascent);
    const double slope = ascent.dot(goal - at.beta);
    for (int halvings = 0; halvings < kMostHalvings; ++halvings) {
      const double length = std::ldexp(1.0, -halvings);
      MixtureFit trial = evaluate((1 - length) * at.beta + length * goal);
      constexpr double kRounding = 1e-14;
      if (trial.likelihood >= at.likelihood + 1e-4 * length * slope - kRounding) {
        at = std::move(trial);
        return true;
      }
    }
    return false;
  }

  const RatioProblem& problem_;
  Basis& target_;
  Span<const double> shares_;
  VectorXd scales_;
  VectorXd prior_;  // The factor of each ln alpha, and so the least that its beta can be.
  double data_share_ = 1;
  int passes_ = 0;
};

// The mean of -ln w over held-out target rows. A few thousand rows settle a bandwidth.
double held_out_likelihood(const RatioProblem& problem, const Centers& centers, double sigma) {
  constexpr Index kMostRows = 5000;
  constexpr double kTolerance = 1e-3;
  Queue& queue = problem.queue;
  const Sample& target = problem.samples.target;
  const Index places = std::min(target.all_rows(), kMostRows);
  const Index folds = std::min(kFolds, places);
  const Index rows = target.cycle.held({0, places}).size();
  const VectorXd scales = inverse_means(problem, centers, sigma);
  Basis basis(queue, target.points.row_range(0, rows), centers, sigma,
              rows_per_block(queue, centers.count));
  const Buffer<double> shares(queue, rows);
  double loss = 0;
  double tested = 0;
  for (Index fold = 0; fold < folds; ++fold) {
    const RowRange left_out = fold_of(fold, folds, places);
    const RowRange mine = target.cycle.held(left_out);
    const auto select = [&](bool inside) {
      return problem.team.sum(reduce(
          queue, rows, kernels::SelectShares{target.shares, mine.begin, mine.end, inside, shares}));
    };
    const double kept = select(false);
    if (kept == 0) continue;
    for_each(queue, rows, kernels::Rescale<double>{shares, shares, 1 / kept});
    // A held-out row would score well under its own Gaussian, however narrow.
    VectorXd usable = scales;
    for (Index t = 0; t < centers.count; ++t) {
      const Index place = kernels::spaced_row(t, centers.count, target.all_rows());
      if (left_out.contains(place)) usable[t] = 0;
    }
    if (usable.maxCoeff() == 0) continue;
    KliepSolver solver(problem, basis, shares, usable);
    const MixtureFit fitted = solver.solve(kTolerance);
    if (!std::isfinite(fitted.likelihood)) return kInfinity;
    tested += select(true);
    loss -= solver.evaluate(fitted.beta).likelihood;
  }
  return tested > 0 ? loss / tested : kInfinity;
}

// Nothing, if some target row is out of every centre's reach.
std::optional<RatioFit> fit_at(const RatioProblem& problem, const Centers& centers, double sigma) {
  const Sample& target = problem.samples.target;
  const double tolerance = problem.options.tolerance.value_or(1e-6);
  const VectorXd scales = inverse_means(problem, centers, sigma);
  Basis basis(problem.queue, target.points, centers, sigma,
              rows_per_block(problem.queue, centers.count));
  KliepSolver solver(problem, basis, target.shares, scales);
  const MixtureFit best = solver.solve(tolerance);
  if (!std::isfinite(best.likelihood)) return std::nullopt;

  RatioFit fit = centers.fit(problem.queue, best.beta.cwiseProduct(scales),
                             {sigma, problem.options.lambda.value_or(0), -best.likelihood});
  fit.report.status = best.gap() <= tolerance ? Status::converged : Status::max_passes;
  fit.report.passes = solver.passes();
  fit.report.residual = best.gap();
  if (const auto dropped = std::ranges::count(cells_of(scales), 0.0); dropped > 0) {
    fit.report.warnings.push_back(
        fmt::format("{} of {} centers were dropped, because the source does not overlap them",
                    dropped, centers.count));
  }
  return fit;
}

}  // namespace

RatioFit fit_kliep(const RatioProblem& problem) {
  const Centers centers(problem);
  std::vector<RatioTrial> trials;
  double sigma = problem.bandwidth();
  if (!problem.options.sigma) {
    for (const double candidate : problem.bandwidths()) {
      const double score = held_out_likelihood(problem.on_pilot(), centers, candidate);
      if (std::isfinite(score)) trials.push_back({.sigma = candidate, .score = score});
    }
    if (!trials.empty()) sigma = std::ranges::min(trials, {}, &RatioTrial::score).sigma;
  }
  std::optional<RatioFit> fit = fit_at(problem, centers, sigma);
  require(fit || !problem.options.sigma || problem.learned,
          "at `sigma={}`, the samples do not overlap: some target rows are out of reach of every "
          "centre that the source comes near; give a larger `sigma`",
          sigma);
  while (!fit) {
    sigma *= 2;
    require_bandwidth(sigma, "the sigma that reaches every target row");
    fit = fit_at(problem, centers, sigma);
  }
  fit->report.trials = std::move(trials);
  return std::move(*fit);
}

}  // namespace tare::detail
