#pragma once

// Elementwise steps between the matrix products that match means.

#include <cmath>

#include "histogram/scores.hpp"
#include "runtime/dispatch.hpp"
#include "runtime/reductions.hpp"

namespace tare::kernels {

/// Copies rows of `width` - 1 floats to rows of `width` doubles that end in 1.
struct WidenFeatures {
  Span<const float> features;
  Index width;
  Span<double> out;
  TARE_HOST_DEVICE void operator()(Index i) const {
    out[i] = i % width == width - 1 ? 1 : features[i - i / width];
  }
};

/// Empty `weights` are ones.
struct WidenWeights {
  Span<const float> weights;
  Span<double> out;
  TARE_HOST_DEVICE void operator()(Index i) const { out[i] = weights.empty() ? 1 : weights[i]; }
};

struct FindFeatureExtent {
  MatrixSpan<const double> features;
  int feature;
  TARE_HOST_DEVICE Extent operator()(Index i) const {
    return {features(i, feature), features(i, feature)};
  }
};

/// Multiplies each row of a matrix with no gaps by its weight.
struct WeighFeatures {
  MatrixSpan<const double> features;
  Span<const float> weights;
  Span<double> out;
  TARE_HOST_DEVICE void operator()(Index i) const {
    out[i] = features.data[i] * weights[i / features.columns];
  }
};

/// Replaces each row's score by its weight, and sums the rows' terms of the dual.
struct ScoresToWeights {
  WeightRule rule;
  Span<double> values;
  TARE_HOST_DEVICE double operator()(Index i) const {
    const RowWeight<double> row = rule.weigh(i, values[i]);
    values[i] = row.weight;
    return row.dual;
  }
};

/// Adds the duals of each row's bins to a score that has the total's dual in it already.
struct AddBinScores {
  BinScores bins;
  Span<double> scores;
  TARE_HOST_DEVICE void operator()(Index i) const {
    scores[i] += bins(i) - bins.duals[bins.duals.size() - 1];
  }
};

/// Adds each row of `values` to the sums of its bins. An index takes one coordinate of one slab of
/// rows, and each slab has its own row of `parts`, so the order of the additions is fixed.
struct SumByBin {
  Span<const BinColumn> columns;
  Index first_row;  ///< Of `values`, among the rows of `columns`.
  MatrixSpan<const double> values;
  Index slab_rows;
  MatrixSpan<double> parts;

  TARE_HOST_DEVICE void operator()(Index task) const {
    const Index slab = task / columns.size();
    const BinColumn column = columns[task % columns.size()];
    for (Index i = slab * slab_rows; i < (slab + 1) * slab_rows && i < values.rows; ++i) {
      double* sums = &parts(slab, (column.first + column.bins[first_row + i]) * values.columns);
      for (Index k = 0; k < values.columns; ++k) sums[k] += values(i, k);
    }
  }
};

/// To a multiple of 1 / `scale`, a power of 2.
struct RoundDown {
  Span<float> values;
  float scale;
  TARE_HOST_DEVICE void operator()(Index i) const {
    values[i] = std::floor(values[i] * scale) / scale;
  }
};

}  // namespace tare::kernels
