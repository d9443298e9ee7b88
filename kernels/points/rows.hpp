#pragma once

#include "runtime/dispatch.hpp"

namespace tare::kernels {

/// The grain of an elementwise body that loops over one row.
inline constexpr Index kRowsPerTask = 512;

/// Between row i of `x` and row j of `y`.
TARE_HOST_DEVICE inline double squared_distance(MatrixSpan<const float> x, Index i,
                                                MatrixSpan<const float> y, Index j) {
  double square = 0;
#ifndef __CUDACC__
#pragma omp simd reduction(+ : square)
#endif
  for (Index k = 0; k < x.columns; ++k) {
    const double difference = static_cast<double>(x(i, k)) - y(j, k);
    square += difference * difference;
  }
  return square;
}

/// Which of `rows` rows is number i of `count` evenly spaced ones.
TARE_HOST_DEVICE constexpr Index spaced_row(Index i, Index count, Index rows) {
  return i * rows / count;
}

struct GatherSpaced {
  MatrixSpan<const float> points;
  Index count;
  Span<float> out;
  TARE_HOST_DEVICE void operator()(Index i) const {
    out[i] = points(spaced_row(i / points.columns, count, points.rows), i % points.columns);
  }
};

inline Buffer<float> spaced_rows(Queue& queue, MatrixSpan<const float> points, Index count) {
  Buffer<float> rows(queue, count * points.columns);
  for_each(queue, rows.size(), GatherSpaced{points, count, rows});
  return rows;
}

}  // namespace tare::kernels
