#include "data/features/points.hpp"

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "dense/dense.hpp"
#include "points/points.hpp"
#include "vector/vector.hpp"

namespace tare::detail {

Points::Points(Queue& queue, const MatrixView& matrix, std::string_view what) {
  require(matrix.columns > 0, "{} has no columns", what);
  require(matrix.rows == matrix.values.size() / matrix.columns &&
              matrix.values.size() % matrix.columns == 0,
          "{} has {} values for {} rows of {} columns", what, matrix.values.size(), matrix.rows,
          matrix.columns);
  values_ = Resident<float>(queue, matrix.values);
  const auto bad = find_not_finite(queue, values_);
  if (bad.found()) {
    refuse("{} is not finite in row {}, column {}", what, bad.index / matrix.columns + 1,
           bad.index % matrix.columns + 1);
  }
  MatrixSpan<const float>::operator=(as_matrix(values_, matrix.columns));
}

void Scaling::apply(Queue& queue, MatrixSpan<const float> given,
                    Span<const kernels::Position> order, MatrixSpan<float> out) const {
  for_each(queue, out.rows * out.columns,
           kernels::Standardize{given, order, upload(queue, mean), upload(queue, scale), out});
}

std::vector<double> column_means(Queue& queue, const Team& team, PointSets sets, bool squared) {
  std::vector<double> means(sets.begin()->columns);
  Index rows = 0;
  for (const MatrixSpan<const float> set : sets) {
    const Buffer<double> ones(queue, set.rows);
    const Buffer<double> sums(queue, set.columns);
    for_each(queue, set.rows, kernels::Fill<double>{ones, 1});
    run(queue, kernels::VectorMatrix{ones, set, sums, squared});
    std::ranges::transform(means, download(queue, sums), means.begin(), std::plus{});
    rows += set.rows;
  }
  team.sum_each(means);
  rows = team.sum(rows);
  for (double& mean : means) mean /= static_cast<double>(rows);
  return means;
}

// Variances come from centred values, since a column may lie far from 0.
CentredPoints centre_points(Queue& queue, const Team& team, PointSets sets, Span<float> storage) {
  const Index columns = sets.begin()->columns;
  const Scaling centring{column_means(queue, team, sets), std::vector<double>(columns, 1)};
  MatrixSpan<float> centred{storage.data(), 0, columns, columns};
  for (const MatrixSpan<const float> set : sets) {
    centring.apply(queue, set, {}, centred.row_range(centred.rows, set.rows));
    centred.rows += set.rows;
  }
  std::vector<double> deviation = column_means(queue, team, {centred}, true);
  for (Index k = 0; k < columns; ++k) {
    const double root = std::sqrt(deviation[k]);
    require(std::isfinite(root), "column {} spans more than a float can hold", k + 1);
    deviation[k] = root > 1e-14 * std::abs(centring.mean[k]) ? root : 0;
  }
  return {centred, centring.mean, std::move(deviation)};
}

}  // namespace tare::detail
