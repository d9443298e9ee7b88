#pragma once

// Random subsamples of points that do not depend on the order of their rows, and what they show.

#include <cstdint>
#include <vector>

#include "data/features/points.hpp"

namespace tare::detail {

/// A random order of the rows of all processes.
struct Shuffle {
  Buffer<kernels::Position> order;  ///< This process's rows, in that order.
  std::vector<Index> places;        ///< Their places among all rows; empty in one process.
};

/// Shuffles centred rows, whose columns have these deviations. The order depends on `seed`,
/// `stream` and the rows' values, and not on the order or the process that they came in. It costs
/// two sorts.
Shuffle shuffle_points(Queue& queue, const Team& team, MatrixSpan<const float> centred,
                       const std::vector<double>& deviation, std::uint64_t seed,
                       std::uint64_t stream);

/// The squared distances of each row of a host matrix from the rows before it.
std::vector<double> pairwise_squares(MatrixSpan<const float> points);

/// The median of the distances that are not 0, from their squares; 0 if there are none.
double median_distance(std::vector<double> squares);

/// That median among a few hundred random rows of a matrix on the device.
double sampled_median_distance(Queue& queue, MatrixSpan<const float> points, std::uint64_t seed);

/// Interpolated between the two nearest values.
double quantile_of(std::vector<double> values, double level);

}  // namespace tare::detail
