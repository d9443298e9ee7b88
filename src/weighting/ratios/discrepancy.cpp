// Discrepancy minimisation for linear models with squared loss (Mansour et al. 2009; Cortes and
// Mohri 2011) minimises the spectral norm of M(q) = E_target[z z'] - sum_i q_i x_i x_i' over the
// simplex, and w = N q. Its optimum rests on few rows, and hardly differs in the norm from far more
// even weights, so rho |q - 1/N|^2 / 2 is added. That also makes the dual smooth:
//
//   f(Y) = min_q <Y, M(q)> + rho |q - 1/N|^2 / 2,    over Y whose nuclear norm is at most 1.
//
// FISTA maximises f. The gradient is M(q) at the best q, and every f is a lower bound.

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "dense/dense.hpp"
#include "optim/box.hpp"
#include "points/rows.hpp"
#include "ratios/basis.hpp"
#include "ratios/box.hpp"
#include "weighting/ratios/basis.hpp"

namespace tare::detail {
namespace {

double spectral_norm(const MatrixXd& matrix) {
  const std::vector<double> values = spectrum_of(cells_of(matrix), matrix.rows()).values;
  return std::max(-values.front(), values.back());
}

// The nearest matrix of nuclear norm at most 1: all eigenvalues move toward 0 by one amount.
MatrixXd into_nuclear_ball(const MatrixXd& matrix) {
  const Spectrum spectrum = spectrum_of(cells_of(matrix), matrix.rows());
  std::vector<double> values = spectrum.values;
  for (double& value : values) value = std::abs(value);
  std::ranges::sort(values, std::greater());
  double shift = 0;
  double excess = -1;
  for (std::size_t k = 0; k < values.size(); ++k) {
    excess += values[k];
    shift = std::max(shift, excess / static_cast<double>(k + 1));
  }
  values = spectrum.values;
  for (double& value : values) value = std::copysign(std::max(std::abs(value) - shift, 0.0), value);
  return with_eigenvalues(spectrum, values);
}

class DiscrepancySolver {
 public:
  explicit DiscrepancySolver(const RatioProblem& problem) : problem_(problem) {}

  RatioFit solve() {
    const double tolerance = problem_.options.tolerance.value_or(1e-3);
    // A ridge below the tolerance would change nothing but the time taken.
    const double ridge = std::max(problem_.options.ridge.value_or(0.02), tolerance);
    const auto all_rows = static_cast<double>(problem_.samples.source.all_rows());
    // The floor is for samples that differ by rounding alone.
    const double scale = std::max(best_norm_, 1e-6 * target_moment_.trace() + 1e-300);
    rho_ = ridge * scale * all_rows;
    steepness_ = scale / ridge;
    while (gap() > tolerance * scale && !exhausted()) step();

    for_each(queue_, rows_, kernels::Rescale<double>{best_, best_, all_rows});
    RatioFit fit{.ratios = std::move(best_)};
    fit.report.status = gap() <= tolerance * scale ? Status::converged : Status::max_passes;
    fit.report.passes = passes_;
    fit.report.residual = std::max(gap(), 0.0) / scale;
    fit.report.objective = best_norm_;
    return fit;
  }

 private:
  struct DualPoint {
    MatrixXd y;
    Buffer<double> heights;  // x_i'Y x_i
  };

  struct Response {
    double value;  // f
    double penalty;
  };

  MatrixXd moment_of(MatrixSpan<const float> points, Span<const double> shares) const {
    return summed(problem_.team, second_moment(queue_, points, shares));
  }

  DualPoint origin() const {
    return {MatrixXd::Zero(points_.columns, points_.columns),
            kernels::zeros<double>(queue_, rows_)};
  }

  double gap() const { return best_norm_ + best_penalty_ - bound_; }
  bool exhausted() const { return passes_ >= problem_.options.max_passes; }
  void count_pass() { report(problem_.context, {"minimising the discrepancy", passes_++, 0}); }

  void find_heights(DualPoint& at) {
    count_pass();
    const Index width = points_.columns;
    const Buffer<double> matrix = upload(queue_, cells_of(at.y));
    const Index block_rows = rows_per_block(queue_, width);
    for (Index first = 0; first < rows_; first += block_rows) {
      const Index count = std::min(block_rows, rows_ - first);
      const Buffer<double> x = widened(queue_, points_.row_range(first, count));
      const Buffer<double> product = times_transposed(queue_, as_matrix(x, width), matrix);
      for_each(queue_, count,
               kernels::RowDots{as_matrix(x, width), as_matrix(product, width), 1,
                                at.heights.subspan(first, count)},
               kernels::kRowsPerTask);
    }
  }

  // Leaves the best q in `shares_`.
  Response respond(const DualPoint& at) {
    for_each(queue_, rows_, kernels::Combine{uniform_, 1 / rho_, at.heights, shares_});
    Box{1, 1, 1, problem_.team}.project(queue_, shares_);
    const auto move = problem_.team.sum(
        reduce(queue_, rows_, kernels::MeasureMove{at.heights, uniform_, shares_}));
    const double penalty = rho_ * move[1] / 2;
    return {at.y.cwiseProduct(unweighted_).sum() - move[0] + penalty, penalty};
  }

  void step() {
    ahead_.y = current_.y + carry_ * (current_.y - previous_.y);
    for_each(queue_, rows_,
             kernels::Extrapolate{current_.heights, previous_.heights, carry_, ahead_.heights});
    std::swap(previous_, current_);
    const Response start = respond(ahead_);
    count_pass();
    const MatrixXd gradient = target_moment_ - moment_of(points_, shares_);
    const double norm = spectral_norm(gradient);
    if (norm + start.penalty < best_norm_ + best_penalty_) {
      best_norm_ = norm;
      best_penalty_ = start.penalty;
      copy(queue_, shares_, best_);
    }

    // Steps as far as the quadratic bound holds.
    for (; !exhausted(); steepness_ *= 2) {
      current_.y = into_nuclear_ball(ahead_.y + gradient / steepness_);
      find_heights(current_);
      const double reached = respond(current_).value;
      bound_ = std::max(bound_, reached);
      const MatrixXd move = current_.y - ahead_.y;
      const double promised =
          start.value + move.cwiseProduct(gradient - steepness_ / 2 * move).sum();
      if (reached >= promised - 1e-13 * target_moment_.trace()) break;
    }
    steepness_ *= 0.9;
    const double overshoot = (ahead_.y - current_.y).cwiseProduct(current_.y - previous_.y).sum();
    carry_ = momentum_.next(overshoot > 0);
  }

  const RatioProblem& problem_;
  Queue& queue_ = problem_.queue;
  MatrixSpan<const float> points_ = problem_.samples.source.points;
  Span<const double> uniform_ = problem_.samples.source.shares;
  Index rows_ = points_.rows;
  MatrixXd target_moment_ =
      moment_of(problem_.samples.target.points, problem_.samples.target.shares);
  MatrixXd unweighted_ = target_moment_ - moment_of(points_, uniform_);
  DualPoint current_ = origin();
  DualPoint previous_ = origin();
  DualPoint ahead_ = origin();
  Buffer<double> shares_{queue_, rows_};
  Buffer<double> best_ = clone(queue_, uniform_);
  Momentum momentum_;
  double carry_ = 0;
  double rho_ = 0;
  double steepness_ = 0;
  double best_norm_ = spectral_norm(unweighted_);
  double best_penalty_ = 0;
  double bound_ = 0;
  int passes_ = 1;
};

}  // namespace

RatioFit fit_discrepancy(const RatioProblem& problem) { return DiscrepancySolver(problem).solve(); }

}  // namespace tare::detail
