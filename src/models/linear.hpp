#pragma once

// The one solver for linear models. With scores f = X w + b, it minimises
//
//   sum_i weight_i loss(label_i, f_i) + l2 |w|^2
//
// A model's parameters are one vector: w, then the unpenalised intercept b.

#include <cstdint>
#include <optional>
#include <vector>

#include "core/team.hpp"
#include "dense/linear.hpp"
#include "sparse/entries.hpp"

namespace tare::detail {

using kernels::LabelledRows;
using kernels::Loss;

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

struct LinearOptions {
  double l2 = 0;
  /// Stops after a Newton step that promised less than this share of the objective.
  double tolerance = 1e-10;
  int max_iterations = 100;
};

struct LinearFit {
  std::vector<double> parameters;
  double objective = 0;
  int iterations = 0;
  double residual = 0;  ///< The share of the objective that the last step promised.
  bool converged = false;
};

/// Newton-CG with backtracking, from 0. The caller has checked that everything is finite and that
/// no weight is negative. Throws `Diverged` if the objective overflows all the same.
LinearFit fit_linear(Context& context, const DesignMatrix& design, const LabelledRows& rows,
                     const LinearOptions& options);

}  // namespace tare::detail
