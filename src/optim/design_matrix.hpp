#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "parallel/team.hpp"
#include "sparse/entries.hpp"

namespace tare::detail {

/// Dense or sparse features on the device, followed by a column of ones. It borrows the features.
class DesignMatrix {
 public:
  /// With a team, the rows are this process's, and sums over rows take in those of all.
  DesignMatrix(Queue& queue, MatrixSpan<const float> features, const Team& team = Team());
  /// Every column index must be in [0, columns).
  DesignMatrix(Queue& queue, const kernels::SparseSpan& features, std::int32_t columns);

  const Team& team() const { return team_; }
  Index rows() const { return rows_; }
  Index parameter_count() const { return columns_ + 1; }

  /// scores = X w + b, times `factors` if there are any.
  void multiply(Span<const double> parameters, Span<double> scores,
                Span<const double> factors = {}) const;
  /// out = (X, 1)' values, with X's entries squared if `squared`. The first call builds the
  /// transpose of a sparse X.
  void multiply_transposed(Span<const double> values, Span<double> out, bool squared = false) const;
  /// The scores of a fitted model.
  Buffer<double> scores(const std::vector<double>& parameters) const;

 private:
  kernels::SparseSpan transpose() const;

  Queue* queue_;
  Team team_;
  Index rows_;
  Index columns_;
  MatrixSpan<const float> dense_;
  std::optional<kernels::SparseSpan> sparse_;
  mutable std::optional<kernels::SparseBuffers> transpose_;
};

}  // namespace tare::detail
