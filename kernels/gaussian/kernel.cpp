#include <algorithm>
#include <numbers>
#include <numeric>
#include <vector>

#include "gaussian/gaussian.hpp"
#include "points/rows.hpp"
#include "runtime/products.hpp"
#include "sparse/sparse.hpp"

namespace tare::kernels {
namespace {

// A trimmed mean of evenly spaced rows, so that outliers cannot drag the centre off the bulk.
std::vector<float> robust_centre(Queue& queue, MatrixSpan<const float> points) {
  constexpr Index kSampleRows = 64;
  const Index count = std::min(points.rows, kSampleRows);
  std::vector<float> centre(points.columns);
  if (count == 0) return centre;
  const std::vector<float> sample = download(queue, spaced_rows(queue, points, count));
  const Index trimmed = count / 8;
  std::vector<double> column(count);
  for (Index k = 0; k < points.columns; ++k) {
    for (Index i = 0; i < count; ++i) column[i] = sample[i * points.columns + k];
    std::ranges::sort(column);
    const double sum = std::accumulate(column.begin() + trimmed, column.end() - trimmed, 0.0);
    centre[k] = static_cast<float>(sum / static_cast<double>(count - 2 * trimmed));
  }
  return centre;
}

// Each addition in u_i.u_j rounds by up to 2^-23 |u|^2, so longer points must lie nearer.
float least_near_offset(Index dimension, double accuracy) {
  const double deepest = std::min(kDeepestOffset, 1024 / static_cast<double>(dimension));
  return static_cast<float>(-deepest * accuracy / kFullAccuracy);
}

Buffer<float> stored(Queue& queue, const ScaledPoints& points) {
  Buffer<float> values(queue, points.given.rows * points.given.columns);
  for_each(queue, values.size(), StoreScaled{points, values});
  return values;
}

}  // namespace

GaussianKernel::GaussianKernel(Queue& queue, MatrixSpan<const float> left,
                               MatrixSpan<const float> right, double sigma, Index first,
                               Index count, double accuracy)
    : queue_(&queue),
      centre_(upload(queue, robust_centre(queue, left))),
      offsets_(queue, count + right.rows),
      left_{left.row_range(first, count), centre_, std::sqrt(std::numbers::log2e) / sigma,
            offsets_.subspan(0, count)},
      right_{right, centre_, left_.scale, offsets_.subspan(count, right.rows)},
      least_near_offset_(least_near_offset(left.columns, accuracy)) {
  for_each(queue, count, FindPointOffsets{left_}, kRowsPerTask);
  for_each(queue, right.rows, FindPointOffsets{right_}, kRowsPerTask);
}

void GaussianKernel::split_rows() const {
  const Buffer<std::int32_t> far(*queue_, left_.given.rows);
  for_each(*queue_, far.size(), MarkFar{left_.offsets, least_near_offset_, far});
  Groups groups = group_by(*queue_, far, 2);
  near_rows_ = download_one(*queue_, groups.offsets, 1);
  rows_ = std::move(groups.order);
}

void GaussianKernel::multiply(MatrixSpan<const double> vectors, MatrixSpan<double> out) const {
  if (out.rows == 0) return;
  if (rows_.empty()) split_rows();
  const Span<const Position> near = rows_.subspan(0, near_rows_);
  const Span<const Position> far = rows_.subspan(near_rows_, rows_.size() - near_rows_);
  if (!near.empty()) run(*queue_, GaussianProduct{left_, right_, near, true, vectors, out});
  if (!far.empty()) run(*queue_, GaussianProduct{left_, right_, far, false, vectors, out});
}

void GaussianKernel::store(MatrixSpan<float> out) const {
  const Index dimension = left_.given.columns;
  // A tiny block is not worth four launches, and gets correctly rounded entries for nothing.
  constexpr Index kMostDirectTerms = 4096;
  if (out.rows * out.columns <= kMostDirectTerms / dimension) {
    return for_each(*queue_, out.rows * out.columns,
                    DirectGram{left_.given, right_.given, left_.scale, out});
  }
  const Buffer<float> left = stored(*queue_, left_);
  const Buffer<float> right = stored(*queue_, right_);
  run(*queue_, MatrixProduct<float>{.left = as_matrix(left, dimension),
                                    .right = as_matrix(right, dimension),
                                    .out = out,
                                    .transpose_right = true});
  run(*queue_, FinishGram{left_, right_, least_near_offset_, out});
}

}  // namespace tare::kernels
