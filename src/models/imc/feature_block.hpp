#pragma once

// A side's features on the device, dense or sparse, behind one interface.

#include <cstdint>
#include <vector>

#include "core/device.hpp"
#include "sparse/entries.hpp"

namespace tare::detail {

/// Borrowed features. With no columns, there are none.
struct FeatureSpan {
  Index rows = 0;
  Index columns = 0;
  Span<const float> values;   ///< All of the dense matrix, or the sparse one's entries.
  Span<const Index> offsets;  ///< Empty if dense.
  Span<const std::int32_t> indices;

  bool is_sparse() const { return !offsets.empty(); }
  MatrixSpan<const float> dense() const { return {values.data(), rows, columns, columns}; }
  kernels::SparseSpan sparse() const { return {offsets, indices, values}; }

  FeatureSpan first_rows(Queue& queue, Index count) const;
  /// out = X right.
  void multiply(Queue& queue, MatrixSpan<const float> right, MatrixSpan<float> out) const;
  /// Some consecutive rows as a dense matrix.
  Resident<float> dense_rows(Queue& queue, Index first, Index count) const;
};

/// Features that own their arrays. Dense ones use only `arrays.values`.
struct FeatureBlock {
  Index rows = 0;
  Index columns = 0;
  kernels::SparseBuffers arrays;

  FeatureSpan span() const {
    return {rows, columns, arrays.values, arrays.offsets, arrays.columns};
  }
};

/// Row i is row sources[i] of `features`, or zeros where that is negative.
FeatureBlock select_features(Queue& queue, const FeatureSpan& features,
                             std::vector<std::int32_t> sources);

/// Renumbers sparse features by each column's place in the ascending `known`, so that parameters
/// take room only for columns that occur. Erases the other entries, and returns how many.
Index keep_columns(Queue& queue, FeatureBlock& features, Span<const std::int32_t> known);

}  // namespace tare::detail
