#pragma once

#include "models/factorization/factorization.hpp"
#include "models/factorization/graph_penalty.hpp"
#include "optim/cg.hpp"

namespace tare::detail {

/// The normal equations of all of one side's rows, which a graph couples. A row of unknowns is
/// z = (factor, bias, padding) and a fixed row is q = (factor, 1, padding):
///
///   (A z)_i = sum_e (c - alpha) (z_i.q) q + z_i alpha Q'Q + the penalties z_i + strength (R z)_i
///
/// Solving each row against its neighbours' old values instead diverges under the average penalty.
class CoupledRows {
 public:
  /// Borrows everything but `fixed`.
  CoupledRows(Queue& queue, const Objective& objective, const Orientation& rows,
              const kernels::RowSegments& segments, const kernels::FactorSpan& fixed,
              const Side& side, const GraphMatrix& graph, float strength);

  /// Improves the side's parameters by preconditioned conjugate gradients.
  void solve(const CgOptions& options) const;
  void multiply(Span<const float> vectors, Span<float> out) const;
  Index unknowns() const { return side_.factors.rows * stride_; }

 private:
  MatrixSpan<float> factors_in(Span<float> joined) const;
  MatrixSpan<float> biases_in(Span<float> joined) const;
  void sum_entries(kernels::EntryTerm term, Span<const float> vectors, Span<float> out) const;

  Queue& queue_;
  const Objective& objective_;
  const Orientation& rows_;
  const kernels::RowSegments& segments_;
  const Side& side_;
  const GraphMatrix& graph_;
  float strength_;
  Index stride_;
  Span<const float> fixed_biases_;
  Buffer<float> fixed_;
  Buffer<float> background_;
  Buffer<float> coupled_;
};

}  // namespace tare::detail
