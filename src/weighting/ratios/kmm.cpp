// Kernel mean matching (Huang et al. 2006). With kappa_i = N mean_j k(x_i, z_j), it minimises
//
//   f(w) = w.Kw / 2 - kappa.w + N^2 mean k(z, z') / 2 + ridge |w - 1|^2 / 2
//
// over 0 <= w <= cap and |mean w - 1| <= epsilon. A pass is one product with K, which is not
// stored. Several processes divide each product. All else is O(N), and each of them does it whole,
// so only products are exchanged and the sums round as in one process.

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/checks.hpp"
#include "dense/dense.hpp"
#include "gaussian/symmetric.hpp"
#include "optim/box.hpp"
#include "optim/cg.hpp"
#include "parallel/device_arrays.hpp"
#include "ratios/box.hpp"
#include "vector/vector.hpp"
#include "weighting/ratios/methods.hpp"

namespace tare::detail {
namespace {

using kernels::Combine;

Box allowed_weights(const RatioOptions& options, double rows) {
  // Scaling to mean 1 would lift weights over the caller's cap, unless their mean is 1 already.
  const bool keeps_total = options.max_weight && !options.raw;
  require(!keeps_total || options.epsilon.value_or(0) == 0,
          "`max_weight` binds weights of mean 1, so `epsilon` needs `raw`");
  const double epsilon = options.epsilon.value_or(keeps_total ? 0 : 1 - 1 / std::sqrt(rows));
  const double cap = options.max_weight.value_or(1000);
  if (cap < 1 - epsilon) {
    throw Infeasible(
        fmt::format("no weights of at most {} have a mean of {} or more; raise `max_weight`", cap,
                    1 - epsilon));
  }
  return {std::min(cap, rows * (1 + epsilon)), rows * (1 - epsilon), rows * (1 + epsilon)};
}

// Every process's rows of a sample, on the device.
class WholeSample {
 public:
  WholeSample(const RatioProblem& problem, const Sample& sample)
      : points(sample.points), shares(sample.shares) {
    if (problem.team.alone()) return;
    all_points_ = upload(problem.queue, sample.all_points(problem.queue));
    all_shares_ = upload(problem.queue, sample.all_shares(problem.queue));
    points = as_matrix(all_points_, points.columns);
    shares = all_shares_;
  }

  MatrixSpan<const float> points;
  Span<const double> shares;

 private:
  Buffer<float> all_points_;
  Buffer<double> all_shares_;
};

// K between a whole sample and itself. Each process computes a part of a product.
class DividedKernel {
 public:
  DividedKernel(const RatioProblem& problem, const WholeSample& sample, double sigma)
      : problem_(problem),
        kernel_(problem.queue, sample.points, sigma, problem.team.index(), problem.team.count(),
                !problem.team.any(!kernels::SymmetricGaussian::can_halve(problem.queue))) {}

  void multiply(Span<const double> in, Span<double> out) const {
    const int bits = std::ranges::min(problem_.team.gather_each(kernel_.most_bits(in)));
    const kernels::SymmetricGaussian::Terms terms = kernel_.terms(in, bits);
    if (!terms.triangle.empty()) sum_everywhere(problem_.team, problem_.queue, terms.triangle);
    if (!terms.rest.empty()) sum_everywhere(problem_.team, problem_.queue, terms.rest);
    kernel_.add_up(terms, out);
  }

 private:
  const RatioProblem& problem_;
  kernels::SymmetricGaussian kernel_;
};

// The target's mean kernel value at each source row. Each process computes one block of rows.
void target_means(const RatioProblem& problem, const WholeSample& source, const WholeSample& target,
                  double sigma, Span<double> out) {
  const int parts = problem.team.count();
  std::vector<Index> bounds(parts + 1);
  for (int part = 0; part <= parts; ++part) bounds[part] = out.size() * part / parts;
  const RowRange rows{bounds[problem.team.index()], bounds[problem.team.index() + 1]};
  kernels::GaussianKernel(problem.queue, source.points, target.points, sigma, rows.begin,
                          rows.size())
      .multiply(target.shares, out.subspan(rows.begin, rows.size()));
  problem.team.complete(problem.queue, out, bounds);
}

struct Iterate {
  Buffer<double> weights;
  Buffer<double> gradient;
  double misfit = 0;  // f without the ridge's term.
  double value = 0;
};

class KmmSolver {
 public:
  KmmSolver(const RatioProblem& problem, double sigma)
      : problem_(problem), kernel_(problem, source_, sigma) {
    const WholeSample target(problem, problem.samples.target);
    const Buffer<double> means(queue_, target.points.rows);
    DividedKernel(problem, target, sigma).multiply(target.shares, means);
    constant_ = count_ * count_ * dot<double>(queue_, target.shares, means) / 2;
    target_means(problem, source_, target, sigma, kappa_);
    for_each(queue_, rows_, kernels::Rescale<double>{kappa_, kappa_, count_});

    const double start = std::min(box_.cap, 1.0);
    for_each(queue_, rows_, kernels::Fill<double>{current_.weights, start});
    multiply(current_.weights, current_.gradient);
    // No eigenvalue of K passes its largest row sum.
    steepest_ =
        reduce(queue_, rows_, kernels::FindExtent<double>{current_.gradient}).high / start + ridge_;
    differentiate(current_);
    // Sampling noise alone makes f about N / 2. Far below that, the samples are as good as equal.
    scale_ = std::max(current_.value, count_ / 100);
  }

  RatioFit solve() {
    certify();
    bool progress = ridge_ > 0;
    while (progress && !done()) progress = active_set_step();
    if (!done()) accelerate();
    RatioFit fit{.ratios =
                     problem_.samples.source.cycle.held_part(queue_, std::move(current_.weights))};
    fit.report.status = residual() <= tolerance_ ? Status::converged : Status::max_passes;
    fit.report.passes = passes_;
    fit.report.residual = residual();
    fit.report.objective = std::max(2 * current_.misfit / (count_ * count_), 0.0);
    return fit;
  }

 private:
  Iterate blank() const { return {{queue_, rows_}, {queue_, rows_}}; }
  double residual() const { return std::max(current_.value - bound_, 0.0) / scale_; }
  int passes_left() const { return problem_.options.max_passes - passes_; }
  bool done() const { return residual() <= tolerance_ || passes_left() <= 0; }

  void multiply(Span<const double> in, Span<double> out) {
    report(problem_.context, {"matching kernel means", passes_++, 0});
    kernel_.multiply(in, out);
  }

  // Finishes an iterate whose gradient holds K w.
  void differentiate(Iterate& at) const {
    const auto terms =
        reduce(queue_, rows_, kernels::KmmGradient{at.weights, kappa_, ridge_, at.gradient});
    at.misfit = terms[0] + constant_;
    at.value = at.misfit + terms[1];
  }

  // to = the projection of from - length * direction
  void step(Span<const double> from, double length, Span<const double> direction,
            Span<double> to) const {
    for_each(queue_, rows_, Combine{from, -length, direction, to});
    box_.project(queue_, to);
  }

  double slope(const Iterate& at, const Iterate& from, const Iterate& to) const {
    return reduce(queue_, rows_, kernels::MeasureMove{at.gradient, from.weights, to.weights})[0];
  }

  // f changes by the mean of the two slopes. Unlike a difference of two values of f, that is not
  // lost in the kernel's rounding near the optimum.
  void evaluate(const Iterate& from, Iterate& to) {
    multiply(to.weights, to.gradient);
    differentiate(to);
    to.value = from.value + (slope(from, from, to) + slope(to, from, to)) / 2;
  }

  // Raises the lower bound on f, to f + the least g.s + ridge |s|^2 / 2 over allowed moves s.
  void certify() {
    const auto& [weights, gradient, misfit, value] = current_;
    double change = 0;
    if (ridge_ > 0) {
      const Buffer<double> best(queue_, rows_);
      step(weights, 1 / ridge_, gradient, best);
      const auto move = reduce(queue_, rows_, kernels::MeasureMove{gradient, weights, best});
      change = move[0] + ridge_ * move[1] / 2;
    } else {
      change = box_.least_dot(queue_, gradient) - dot<double>(queue_, gradient, weights);
    }
    bound_ = std::max(bound_, value + change);
  }

  // Newton's step for the weights that no bound holds, by CG. If a limit holds the sum too, the
  // step keeps it.
  Buffer<double> free_step() {
    constexpr int kMostCgSteps = 50;
    const auto sums =
        reduce(queue_, rows_, kernels::SumInterior{current_.weights, current_.gradient, box_.cap});
    const double pull = sums[1] > 0 ? sums[2] / sums[1] : 0;
    const bool sum_held = (pull >= 0 && sums[0] <= box_.least_sum * (1 + 1e-9)) ||
                          (pull <= 0 && sums[0] >= box_.most_sum * (1 - 1e-9));
    const Buffer<double> free(queue_, rows_);
    const double free_count = reduce(queue_, rows_,
                                     kernels::MarkFree{current_.weights, current_.gradient,
                                                       sum_held ? -pull : 0, box_.cap, free});
    const double share = sum_held ? 1 / std::max(free_count, 1.0) : 0;
    const Buffer<double> total(queue_, 1);
    const auto confine = [&](Span<double> values) {
      reduce_into(queue_, rows_, kernels::Dot<double>{free, values}, total);
      for_each(queue_, rows_, kernels::RestrictToFree{free, share, total.data(), values});
    };
    const auto hessian = [&](Span<const double> in, Span<double> out) {
      multiply(in, out);
      for_each(queue_, rows_, kernels::AddScaled<double>{ridge_, in, out});
      confine(out);
    };
    const Buffer<double> gradient = clone(queue_, current_.gradient);
    confine(gradient);
    // A residual r certifies a gap of |r|^2 / (2 ridge), so a smaller one than this is of no use.
    const double enough =
        std::sqrt(ridge_ * tolerance_ * scale_ / dot<double>(queue_, gradient, gradient));
    Buffer<double> direction(queue_, rows_);
    conjugate_gradients<double>(queue_, hessian, gradient, direction,
                                {.max_steps = std::min(kMostCgSteps, passes_left() - 1),
                                 .tolerance = std::clamp(enough, 0.01, 0.5),
                                 .costly_products = true});
    return direction;
  }

  // Backtracks along the projected step. Returns false if no length lowers f.
  bool active_set_step() {
    constexpr int kMostTrials = 8;
    const Buffer<double> direction = free_step();
    Iterate next = blank();
    for (int trial = 0; trial < kMostTrials && passes_left() > 0; ++trial) {
      step(current_.weights, std::pow(0.3, trial), direction, next.weights);
      const double promised = slope(current_, current_, next);
      if (promised >= 0) continue;
      evaluate(current_, next);
      if (next.value > current_.value + 1e-4 * promised) continue;
      current_ = std::move(next);
      certify();
      return true;
    }
    return false;
  }

  // Restarted FISTA. The gradient is affine, so at the point ahead it follows from the last two.
  void accelerate() {
    constexpr int kPassesPerCertificate = 5;
    Iterate previous{clone(queue_, current_.weights), clone(queue_, current_.gradient)};
    const Iterate ahead = blank();
    Momentum momentum;
    for (double carry = 0; !done();) {
      for_each(queue_, rows_,
               kernels::Extrapolate{current_.weights, previous.weights, carry, ahead.weights});
      for_each(queue_, rows_,
               kernels::Extrapolate{current_.gradient, previous.gradient, carry, ahead.gradient});
      std::swap(previous, current_);
      step(ahead.weights, 1 / steepest_, ahead.gradient, current_.weights);
      evaluate(previous, current_);
      const kernels::Overshoot overshoot{ahead.weights, current_.weights, previous.weights};
      carry = momentum.next(reduce(queue_, rows_, overshoot) > 0);
      if (passes_ % kPassesPerCertificate == 0) certify();
    }
  }

  const RatioProblem& problem_;
  Queue& queue_ = problem_.queue;
  Index rows_ = problem_.samples.source.all_rows();
  double count_ = static_cast<double>(rows_);
  double ridge_ = problem_.options.ridge.value_or(3);
  double tolerance_ = problem_.options.tolerance.value_or(1e-3);
  Box box_ = allowed_weights(problem_.options, count_);
  WholeSample source_{problem_, problem_.samples.source};
  DividedKernel kernel_;
  Buffer<double> kappa_{queue_, rows_};
  Iterate current_ = blank();
  double constant_ = 0;
  double steepest_ = 0;
  double scale_ = 0;
  double bound_ = 0;
  int passes_ = 0;
};

}  // namespace

RatioFit fit_kmm(const RatioProblem& problem) {
  const double sigma = problem.bandwidth();
  RatioFit fit = KmmSolver(problem, sigma).solve();
  fit.report.sigma = sigma;
  return fit;
}

}  // namespace tare::detail
