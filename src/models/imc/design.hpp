#pragma once

// The linear map from one side's parameters to its factors.

#include "factors/factors.hpp"
#include "models/factorization/factor_data.hpp"
#include "models/imc/feature_block.hpp"

namespace tare::detail {

/// One side's factors, with the biases split off.
struct Embedding {
  Buffer<float> storage;  ///< A biased row has a 1 in column `rank`.
  Buffer<float> biases;
  Columns columns;

  MatrixSpan<const float> padded() const { return as_matrix(storage, columns.stride()); }
  kernels::FactorSpan span() const {
    return {{storage.data(), padded().rows, columns.rank, columns.stride()}, biases};
  }
};

/// z_i = scale_i (x_i'W + w + u_i). The parameters are the rows of W, then w, then the u_i.
struct Design {
  FeatureSpan features;  ///< Its `rows` count also if it has no columns.
  Index identities = 0;  ///< How many rows have a u_i.
  /// Optional. A row whose targets are scaled too has its whole loss weighted by the square.
  Span<const float> scales;
  Columns columns;

  Index first_identity() const { return features.columns + 1; }
  Index parameter_count() const { return (first_identity() + identities) * columns.stride(); }
  /// The rows of W and w among the parameters.
  MatrixSpan<float> weights(Span<float> parameters) const {
    return as_matrix(parameters, columns.stride()).row_range(0, first_identity());
  }
  MatrixSpan<float> identity_rows(Span<float> parameters) const {
    return as_matrix(parameters, columns.stride()).row_range(first_identity(), identities);
  }

  void apply(Queue& queue, Span<const float> parameters, MatrixSpan<float> factors) const;
  Embedding embed(Queue& queue, Span<const float> parameters) const;
};

/// The adjoint of a design in which every row has a u_i or none has.
class DesignAdjoint {
 public:
  /// Only with `constant` does w get anything, and with biases only in their column: a constant
  /// factor would repeat the other side's bias.
  DesignAdjoint(Queue& queue, const Design& design, bool constant);

  /// out = D' rows, with D's entries squared if `squared`. Overwrites `rows`.
  void apply(Queue& queue, MatrixSpan<float> rows, Span<float> out, bool squared = false) const;
  /// For each feature, the sum over rows of its square times the row's total.
  Buffer<float> feature_totals(Queue& queue, Span<const float> row_totals) const;

 private:
  /// out = X' right, with X's entries squared if `squared`.
  void multiply(Queue& queue, MatrixSpan<const float> right, MatrixSpan<float> out,
                bool squared) const;

  Design design_;
  kernels::SparseBuffers transpose_;  // Of sparse features.
  Buffer<float> ones_;                // Empty without the constant.
};

}  // namespace tare::detail
