#pragma once

// The one solver for linear models. With scores f = X w + b, it minimises
//
//   sum_i weight_i loss(label_i, f_i) + l2 |w|^2
//
// A model's parameters are one vector: w, then the unpenalised intercept b.

#include <vector>

#include "dense/linear.hpp"
#include "optim/design_matrix.hpp"

namespace tare::detail {

using kernels::LabelledRows;
using kernels::Loss;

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
