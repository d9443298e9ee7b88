#include "optim/design_matrix.hpp"

#include "dense/dense.hpp"
#include "dense/linear.hpp"
#include "parallel/device_arrays.hpp"
#include "vector/vector.hpp"

namespace tare::detail {

DesignMatrix::DesignMatrix(Queue& queue, MatrixSpan<const float> features, const Team& team)
    : queue_(&queue),
      team_(team),
      rows_(features.rows),
      columns_(features.columns),
      dense_(features) {}

DesignMatrix::DesignMatrix(Queue& queue, const kernels::SparseSpan& features, std::int32_t columns)
    : queue_(&queue), rows_(features.rows()), columns_(columns), sparse_(features) {}

kernels::SparseSpan DesignMatrix::transpose() const {
  if (!transpose_) transpose_ = transposed(*queue_, *sparse_, static_cast<std::int32_t>(columns_));
  return transpose_->span();
}

void DesignMatrix::multiply(Span<const double> parameters, Span<double> scores,
                            Span<const double> factors) const {
  if (sparse_) {
    run(*queue_, kernels::SparseMatrixVector{*sparse_, parameters, scores});
  } else {
    run(*queue_, kernels::MatrixVector{dense_, parameters, scores});
  }
  for_each(*queue_, rows_, kernels::FinishScores{scores, parameters.data() + columns_, factors});
}

void DesignMatrix::multiply_transposed(Span<const double> values, Span<double> out,
                                       bool squared) const {
  const Span<double> slopes = out.subspan(0, columns_);
  if (sparse_) {
    run(*queue_, kernels::SparseMatrixVector{transpose(), values, slopes, squared});
  } else {
    run(*queue_, kernels::VectorMatrix{values, dense_, slopes, squared});
  }
  reduce_into(*queue_, rows_, kernels::Total<double>{values}, out.subspan(columns_, 1));
  sum_everywhere(team_, *queue_, out);
}

Buffer<double> DesignMatrix::scores(const std::vector<double>& parameters) const {
  Buffer<double> result(*queue_, rows_);
  multiply(upload(*queue_, parameters), result);
  return result;
}

}  // namespace tare::detail
