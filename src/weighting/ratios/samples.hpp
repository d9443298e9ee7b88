#pragma once

// The source and the target as every ratio method sees them.

#include <algorithm>
#include <vector>

#include "tare/ratios.hpp"

#include "data/features/points.hpp"
#include "weighting/ratios/cyclic_rows.hpp"

namespace tare::detail {

/// Rows in a random order that depends on the seed and their values, and not on the order or the
/// process that they came in. So any range of places is a random subsample, and neither shuffling a
/// file nor dividing it among processes changes a weight.
struct Sample {
  CyclicRows cycle;
  MatrixSpan<const float> points;   ///< Of the rows that this process holds.
  Buffer<double> shares;            ///< Each held row's weight, over the total.
  Buffer<kernels::Position> order;  ///< Each own row's number in the caller's sample.
  Resident<float> given_weights;    ///< In the caller's order; empty for ones.
  bool weighted = false;            ///< Whether any process was given weights.
  double total = 0;                 ///< Of all processes' weights.

  Index all_rows() const { return cycle.all_rows(); }
  Index held_rows() const { return points.rows; }

  /// These two give every process all rows, in order, on the host.
  std::vector<float> all_points(Queue& queue) const {
    return cycle.collect(queue, points, all_rows(), all_rows());
  }
  std::vector<double> all_shares(Queue& queue) const {
    return cycle.collect<double>(queue, as_matrix(shares, 1), all_rows(), all_rows());
  }
};

struct Samples {
  Buffer<float> pooled;  ///< The source's held points, then the target's.
  Sample source;
  Sample target;
  Scaling scaling;
  Index varying_columns = 0;
  double largest_deviation = 0;  ///< Of any feature, over both samples.

  Index columns() const { return source.points.columns; }
  /// The size of the smaller sample.
  Index fewer_rows() const { return std::min(source.all_rows(), target.all_rows()); }
};

/// Checks, standardises and shuffles two samples, and distributes them to the processes.
/// `with_ones` adds a constant feature.
Samples pool_samples(Queue& queue, const Team& team, const MatrixView& source,
                     const MatrixView& target, const RatioOptions& options, bool standardize,
                     bool with_ones);

/// Multiplies each feature by its factor, in the points and in the scaling.
void stretch_features(Queue& queue, const std::vector<double>& factors, Samples& samples);

}  // namespace tare::detail
