#pragma once

// The matching pass: weigh every row from the duals, and sum the weights in every bin.

#include <cmath>
#include <span>
#include <vector>

#include "histogram/rows.hpp"
#include "runtime/dispatch.hpp"

namespace tare::kernels {

struct PassSums {
  std::vector<double> weights;  ///< The total weight in each bin.
  double dual = 0;              ///< The sum of `RowWeight::dual`.
  /// About how far rounding may have moved a row's multiplier; 0 if only in double precision.
  double error = 0;
};

/// Reads the bins once, and stores no weights. The solvers keep their few duals on the host, so
/// this takes and returns host arrays, and waits. The result does not depend on the thread count.
struct MatchingPass {
  std::span<const BinColumn> columns;
  Index rows;
  /// One for each bin, then one that is added to every row's score.
  std::span<const double> duals;
  WeightRule rule;
  /// Whether single precision will do. A GPU is then twice as fast.
  bool coarse = false;

  PassSums on_cpu(Queue& queue) const;
  PassSums on_gpu(Queue& queue) const;

  int bin_count() const { return static_cast<int>(duals.size()) - 1; }

  /// What `combine` takes for each bin, then the free multiplier that it starts from.
  template <class Real>
  std::vector<Real> terms() const {
    const bool linear = rule.link == Link::linear;
    std::vector<Real> table;
    table.reserve(duals.size());
    for (const double dual : duals) table.push_back(linear ? dual : std::exp(dual));
    if (linear) table.back() = 1 + duals.back();
    return table;
  }
};

/// Writes the weights that `pass` sums, times `factor`, and the multipliers unless their span is
/// empty.
struct WeighBins {
  MatchingPass pass;
  double factor;
  Span<float> weights;
  Span<float> multipliers;

  void on_cpu(Queue& queue) const;
  void on_gpu(Queue& queue) const;
};

}  // namespace tare::kernels
