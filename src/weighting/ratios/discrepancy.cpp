// Discrepancy minimisation for linear models with squared loss (Mansour et al. 2009; Cortes and
// Mohri 2011) minimises the spectral norm of M(q) = E_target[z z'] - sum_i q_i x_i x_i' over the
// simplex, and w = N q. FISTA runs on the smooth F = s ln sum (exp(e / s) + exp(-e / s)) of M's
// eigenvalues e, and s halves whenever F is solved well enough.

#include <cmath>
#include <utility>

#include "dense/dense.hpp"
#include "optim/box.hpp"
#include "points/rows.hpp"
#include "ratios/basis.hpp"
#include "ratios/box.hpp"
#include "vector/vector.hpp"
#include "weighting/ratios/basis.hpp"

namespace tare::detail {
namespace {

struct SmoothNorm {
  double norm = 0;
  double value = 0;            // F
  std::vector<double> slopes;  // dF / de, whose absolute values sum to at most 1.

  SmoothNorm(const Spectrum& spectrum, double smoothing)
      : norm(std::max(-spectrum.values.front(), spectrum.values.back())) {
    double total = 0;
    for (const double e : spectrum.values) {
      const double up = std::exp((e - norm) / smoothing);
      const double down = std::exp((-e - norm) / smoothing);
      slopes.push_back(up - down);
      total += up + down;
    }
    for (double& slope : slopes) slope /= total;
    value = norm + smoothing * std::log(total);
  }
};

class DiscrepancySolver {
 public:
  explicit DiscrepancySolver(const RatioProblem& problem) : problem_(problem) {}

  RatioFit solve() {
    const double tolerance = problem_.options.tolerance.value_or(1e-3);
    best_norm_ = SmoothNorm(spectrum_at(current_), 1).norm;
    // The floor is for samples that differ by rounding alone.
    const double scale = std::max(best_norm_, 1e-6 * target_moment_.trace() + 1e-300);
    smoothing_ = scale / (2 * std::log(2 * static_cast<double>(points_.columns)));
    steepness_ = std::pow(longest_square(), 2) / smoothing_;
    while (gap() > tolerance * scale && passes_ < problem_.options.max_passes) step();

    const auto all_rows = static_cast<double>(problem_.samples.source.all_rows());
    for_each(queue_, rows_, kernels::Rescale<double>{best_, best_, all_rows});
    RatioFit fit{.ratios = std::move(best_)};
    fit.report.status = gap() <= tolerance * scale ? Status::converged : Status::max_passes;
    fit.report.passes = passes_;
    fit.report.residual = std::max(gap(), 0.0) / scale;
    fit.report.objective = best_norm_;
    return fit;
  }

 private:
  // These two are over the rows of all processes.
  template <class Body>
  kernels::ResultOf<Body> sum_rows(const Body& body) const {
    return problem_.team.sum(reduce(queue_, rows_, body));
  }

  MatrixXd moment_of(MatrixSpan<const float> points, Span<const double> shares) const {
    return summed(problem_.team, second_moment(queue_, points, shares));
  }

  double gap() const { return best_norm_ - bound_; }

  Spectrum spectrum_at(Span<const double> shares) {
    report(problem_.context, {"minimising the discrepancy", passes_++, 0});
    const MatrixXd difference = target_moment_ - moment_of(points_, shares);
    return spectrum_of(cells_of(difference), difference.rows());
  }

  // gradient_i = -x_i'Y x_i. Returns the least of them.
  double differentiate(const MatrixXd& y) {
    const Buffer<double> matrix = upload(queue_, cells_of(y));
    const Index block_rows = rows_per_block(queue_, y.rows());
    for (Index first = 0; first < rows_; first += block_rows) {
      const Index count = std::min(block_rows, rows_ - first);
      const Buffer<double> x = widened(queue_, points_.row_range(first, count));
      const Buffer<double> product = times_transposed(queue_, as_matrix(x, y.rows()), matrix);
      for_each(queue_, count,
               kernels::RowDots{as_matrix(x, y.rows()), as_matrix(product, y.rows()), -1,
                                gradient_.subspan(first, count)},
               kernels::kRowsPerTask);
    }
    return sum_rows(kernels::FindExtent<double>{gradient_}).low;
  }

  double longest_square() {
    return -differentiate(MatrixXd::Identity(points_.columns, points_.columns));
  }

  // Steps from `ahead_`, where F is `start`, as far as the quadratic bound holds.
  SmoothNorm descend(double start) {
    const Box simplex{1, 1, 1, problem_.team};
    for (;; steepness_ *= 2) {
      for_each(queue_, rows_, kernels::Combine{ahead_, -1 / steepness_, gradient_, current_});
      simplex.project(queue_, current_);
      const auto move = sum_rows(kernels::MeasureMove{gradient_, ahead_, current_});
      SmoothNorm reached(spectrum_at(current_), smoothing_);
      const double promised = start + move[0] + steepness_ * move[1] / 2;
      if (reached.value <= promised + 1e-13 * target_moment_.trace() ||
          passes_ >= problem_.options.max_passes) {
        steepness_ *= 0.9;
        return reached;
      }
    }
  }

  void step() {
    for_each(queue_, rows_, kernels::Extrapolate{current_, previous_, carry_, ahead_});
    std::swap(previous_, current_);
    const Spectrum spectrum = spectrum_at(ahead_);
    const SmoothNorm start(spectrum, smoothing_);
    // Y has a nuclear norm of at most 1, so |M(q)| >= <Y, M(q)> for every q.
    const MatrixXd y = with_eigenvalues(spectrum, start.slopes);
    const double least = differentiate(y);
    bound_ = std::max(bound_, least + y.cwiseProduct(target_moment_).sum());
    const double smooth_bound =
        start.value + least - sum_rows(kernels::Dot<double>{gradient_, ahead_});

    const SmoothNorm reached = descend(start.value);
    if (reached.norm < best_norm_) {
      best_norm_ = reached.norm;
      copy(queue_, current_, best_);
    }
    const bool sharpen = reached.value - smooth_bound <= gap() / 2;
    if (sharpen) smoothing_ /= 2;
    carry_ =
        momentum_.next(sharpen || sum_rows(kernels::Overshoot{ahead_, current_, previous_}) > 0);
  }

  const RatioProblem& problem_;
  Queue& queue_ = problem_.queue;
  MatrixSpan<const float> points_ = problem_.samples.source.points;
  Index rows_ = points_.rows;
  MatrixXd target_moment_ =
      moment_of(problem_.samples.target.points, problem_.samples.target.shares);
  Buffer<double> current_ = clone(queue_, problem_.samples.source.shares);
  Buffer<double> previous_ = clone(queue_, current_);
  Buffer<double> best_ = clone(queue_, current_);
  Buffer<double> ahead_{queue_, rows_};
  Buffer<double> gradient_{queue_, rows_};
  Momentum momentum_;
  double carry_ = 0;
  double smoothing_ = 0;
  double steepness_ = 0;
  double best_norm_ = 0;
  double bound_ = 0;
  int passes_ = 0;
};

}  // namespace

RatioFit fit_discrepancy(const RatioProblem& problem) { return DiscrepancySolver(problem).solve(); }

}  // namespace tare::detail
