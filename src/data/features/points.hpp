#pragma once

// Rows of features as points on the device: checked, centred and scaled.

#include <initializer_list>
#include <string_view>
#include <vector>

#include "parallel/team.hpp"
#include "runtime/sort.hpp"

namespace tare::detail {

/// A matrix on the device, with at least one column and only finite values.
class Points : public MatrixSpan<const float> {
 public:
  /// `what` names the matrix in errors.
  Points(Queue& queue, const MatrixView& matrix, std::string_view what);

 private:
  Resident<float> values_;
};

/// Features are (x - mean) scale.
struct Scaling {
  std::vector<double> mean;
  std::vector<double> scale;

  /// An empty order keeps the rows in place. Columns of `out` past those given are 1.
  void apply(Queue& queue, MatrixSpan<const float> given, Span<const kernels::Position> order,
             MatrixSpan<float> out) const;
};

using PointSets = std::initializer_list<MatrixSpan<const float>>;

/// The mean of each column, or of its squares, over the rows of all sets on all processes.
std::vector<double> column_means(Queue& queue, const Team& team, PointSets sets,
                                 bool squared = false);

struct CentredPoints {
  MatrixSpan<const float> rows;  ///< The sets one after another, less the mean.
  std::vector<double> mean;
  std::vector<double> deviation;  ///< 0 for a column that is constant to within rounding.
};

/// Centres the sets on the mean of all of them, on all processes. The rows go in `storage`.
CentredPoints centre_points(Queue& queue, const Team& team, PointSets sets, Span<float> storage);

}  // namespace tare::detail
