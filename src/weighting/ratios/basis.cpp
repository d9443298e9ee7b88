#include "weighting/ratios/basis.hpp"

#include <iterator>
#include <utility>

#include "core/arrays.hpp"
#include "dense/dense.hpp"
#include "gaussian/gaussian.hpp"
#include "ratios/basis.hpp"

namespace tare::detail {

Index rows_per_block(const Queue& queue, Index columns) {
  constexpr std::size_t kWorkspaceBytes = 64 << 20;
  constexpr Index kBytesPerEntry = 40;  // Leave-one-out holds two floats and four doubles.
  return slice_size(queue, kBytesPerEntry * columns, kWorkspaceBytes);
}

Buffer<double> widened(Queue& queue, MatrixSpan<const float> rows, Span<const double> factors) {
  Buffer<double> wide(queue, rows.rows * rows.columns);
  for_each(queue, wide.size(), kernels::WidenRows{rows, factors, wide});
  return wide;
}

Buffer<double> times_transposed(Queue& queue, MatrixSpan<const double> rows,
                                Span<const double> matrix) {
  Buffer<double> product(queue, rows.rows * rows.columns);
  run(queue, kernels::MatrixProduct<double>{.left = rows,
                                            .right = as_matrix(matrix, rows.columns),
                                            .out = as_matrix(product, rows.columns),
                                            .transpose_right = true});
  return product;
}

// In double, because these matrices are nearly singular.
MatrixXd second_moment(Queue& queue, MatrixSpan<const float> rows, Span<const double> weights) {
  const Index size = rows.columns;
  const Buffer<double> sum = kernels::zeros<double>(queue, size * size);
  const Index step = rows_per_block(queue, size);
  for (Index first = 0; first < rows.rows; first += step) {
    const MatrixSpan<const float> block = rows.row_range(first, std::min(step, rows.rows - first));
    const Buffer<double> plain = widened(queue, block);
    const Buffer<double> weighted = widened(queue, block, weights.subspan(first, block.rows));
    run(queue, kernels::MatrixProduct<double>{.left = as_matrix(plain, size),
                                              .right = as_matrix(weighted, size),
                                              .out = as_matrix(sum, size),
                                              .transpose_left = true,
                                              .keep = 1});
  }
  return as_square(download(queue, sum), size);
}

VectorXd first_moment(Queue& queue, MatrixSpan<const float> rows, Span<const double> weights) {
  const Buffer<double> sum(queue, rows.columns);
  run(queue, kernels::VectorMatrix{weights, rows, sum});
  return as_vector(download(queue, sum));
}

Centers::Centers(const RatioProblem& problem) : normalized(problem.learned) {
  const Samples& samples = problem.on_pilot().samples;
  count = std::min<Index>(problem.options.centers.value_or(100), samples.target.all_rows());
  const auto spaced = [&](const Sample& sample, Index rows) {
    if (rows == 0) return std::vector<float>();
    return sample.cycle.collect(problem.queue, sample.points, rows, sample.all_rows());
  };
  const Index from_source = normalized ? std::min(count / 2, samples.source.all_rows()) : 0;
  std::vector<float> rows = spaced(samples.target, count - from_source);
  std::ranges::copy(spaced(samples.source, from_source), std::back_inserter(rows));
  values = upload(problem.queue, rows);
}

RatioFit Centers::fit(Queue& queue, const VectorXd& coefficients, const RatioTrial& chosen) const {
  const auto [sigma, lambda, objective] = chosen;
  RatioModel model{.numerator = {download(queue, values), to_vector(coefficients), sigma}};
  if (normalized) model.denominator = {model.numerator.centers, std::vector(count, 1.0), sigma};
  RatioFit result{.model = std::move(model)};
  result.report.sigma = sigma;
  result.report.lambda = lambda;
  result.report.objective = objective;
  return result;
}

Basis::Basis(Queue& queue, MatrixSpan<const float> points, const Centers& centers, double sigma,
             Index block_rows)
    : queue_(queue),
      points_(points),
      centers_(as_matrix(centers.values, points.columns)),
      sigma_(sigma),
      normalized_(centers.normalized),
      block_rows_(block_rows),
      block_(queue, std::min(block_rows, points.rows) * centers.count) {}

MatrixSpan<const float> Basis::at(RowRange range) {
  const Index first = range.begin / block_rows_ * block_rows_;
  const MatrixSpan<float> block = as_matrix(block_, size());
  if (first != first_row_) {
    const Index count = std::min(block_rows_, rows() - first);
    const MatrixSpan<const float> rows = points_.row_range(first, count);
    kernels::GaussianKernel(queue_, rows, centers_, sigma_).store(block.row_range(0, count));
    if (normalized_) {
      for_each(queue_, count, kernels::NormalizeRows{rows, centers_, sigma_, block},
               kernels::kRowsPerTask);
    }
    first_row_ = first;
  }
  return block.row_range(range.begin - first, range.size());
}

VectorXd Basis::first_moment(Span<const double> shares, RowRange range) {
  VectorXd sum = VectorXd::Zero(size());
  for_each_block(range, [&](RowRange part, MatrixSpan<const float> phi) {
    sum += detail::first_moment(queue_, phi, shares.subspan(part.begin, part.size()));
  });
  return sum;
}

MatrixXd Basis::second_moment(Span<const double> shares, RowRange range) {
  MatrixXd sum = MatrixXd::Zero(size(), size());
  for_each_block(range, [&](RowRange part, MatrixSpan<const float> phi) {
    sum += detail::second_moment(queue_, phi, shares.subspan(part.begin, part.size()));
  });
  return sum;
}

}  // namespace tare::detail
