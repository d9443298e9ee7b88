#pragma once

// The elementwise parts of building a graph, and of training against one.

#include <cmath>
#include <cstdint>

#include "runtime/dispatch.hpp"
#include "runtime/products.hpp"

namespace tare::kernels {

/// biases[j] = -|y_j|^2 / 2, under which the best inner product with x is the least distance.
struct DistanceBiases {
  MatrixSpan<const float> points;
  Span<float> biases;
  TARE_HOST_DEVICE void operator()(Index j) const {
    double squares = 0;
    for (Index d = 0; d < points.columns; ++d) squares += double{points(j, d)} * points(j, d);
    biases[j] = static_cast<float>(-squares / 2);
  }
};

/// Lists of neighbours, in order of distance and then of index. One that is not full ends at a -1.
struct NearestLists {
  MatrixSpan<std::int32_t> neighbours;
  MatrixSpan<float> distances;  ///< Of the same shape.

  /// Inserts `other` into a list that has `size` entries so far. Returns whether it is near enough.
  TARE_HOST_DEVICE bool offer(Index list, std::int32_t other, float distance, Index& size) const {
    float* nearest = distances.row(list);
    std::int32_t* found = neighbours.row(list);
    Index place = size;
    while (place > 0 && (distance < nearest[place - 1] ||
                         (distance == nearest[place - 1] && other < found[place - 1]))) {
      --place;
    }
    if (place == neighbours.columns) return false;
    if (size < neighbours.columns) ++size;
    for (Index k = size - 1; k > place; --k) {
      nearest[k] = nearest[k - 1];
      found[k] = found[k - 1];
    }
    nearest[place] = distance;
    found[place] = other;
    return true;
  }
};

/// gamma |x - y|^2 between rows, from differences.
struct ScaledDistances {
  MatrixSpan<const float> points;
  double gamma;
  TARE_HOST_DEVICE float operator()(Index row, Index other) const {
    const float* x = points.row(row);
    const float* y = points.row(other);
    double apart = 0;
    for (Index d = 0; d < points.columns; ++d) {
      apart += (double{x[d]} - y[d]) * (double{x[d]} - y[d]);
    }
    return static_cast<float>(gamma * apart);
  }
};

/// Over `rows`: puts the neighbours that inner products gave in order of their distance. Inner
/// products blur distances that are tiny beside the row's own length, as in a tight cluster far
/// from the centre. Such a row is marked, and has to be compared with all others again.
struct SettleNeighbours {
  ScaledDistances distance;
  Span<const float> biases;  ///< From `DistanceBiases`, in the units of gamma.
  Span<const std::int32_t> rows;
  NearestLists lists;
  Span<std::uint8_t> blurred;

  TARE_HOST_DEVICE void operator()(Index i) const {
    constexpr float kBlur = 0x1p-14F;  // Above this share of a bias, rounding is about 1%.
    const Index count = lists.neighbours.columns;
    Index size = 0;
    while (size < count && lists.neighbours(i, size) >= 0) {
      const std::int32_t other = lists.neighbours(i, size);
      lists.offer(i, other, distance(rows[i], other), size);
    }
    const auto is_sharp = [&](float reach) {
      return reach == 0 || reach > -kBlur * biases[rows[i]];
    };
    blurred[i] = size == count && is_sharp(lists.distances(i, count - 1)) ? 0 : 1;
  }
};

/// Over slices of the points x `places`: the nearest to rows[place] within the slice. So a few rows
/// still occupy a whole device, and the lanes of a warp read the same point.
struct ScanSlices {
  ScaledDistances distance;
  Span<const std::int32_t> rows;
  Span<const std::int32_t> places;
  Index slices;
  NearestLists lists;

  TARE_HOST_DEVICE void operator()(Index i) const {
    const std::int32_t row = rows[places[i % places.size()]];
    const Index slice = i / places.size();
    const Index end = distance.points.rows * (slice + 1) / slices;
    Index size = 0;
    for (Index other = distance.points.rows * slice / slices; other < end; ++other) {
      if (other != row)
        lists.offer(i, static_cast<std::int32_t>(other), distance(row, other), size);
    }
    if (size < lists.neighbours.columns) lists.neighbours(i, size) = -1;
  }
};

/// Over `places`: replaces each one's list by the nearest in its slices.
struct MergeSlices {
  NearestLists of_slices;
  Span<const std::int32_t> places;
  NearestLists lists;

  TARE_HOST_DEVICE void operator()(Index i) const {
    Index size = 0;
    for (Index from = i; from < of_slices.neighbours.rows; from += places.size()) {
      for (Index k = 0; k < of_slices.neighbours.columns; ++k) {
        const std::int32_t other = of_slices.neighbours(from, k);
        if (other < 0 || !lists.offer(places[i], other, of_slices.distances(from, k), size)) break;
      }
    }
  }
};

/// The similarity of each row in `rows` to each of its `count` neighbours, from differences in
/// double. It is the cosine if gamma is 0, and 0 where there is no neighbour.
struct PairSimilarities {
  MatrixSpan<const float> points;
  Span<const std::int32_t> rows;
  Span<const std::int32_t> neighbours;
  Index count;
  double gamma;
  Span<float> similarities;

  TARE_HOST_DEVICE void operator()(Index pair) const {
    similarities[pair] = 0;
    if (neighbours[pair] < 0) return;
    const float* x = points.row(rows[pair / count]);
    const float* y = points.row(neighbours[pair]);
    double apart = 0;
    double xx = 0;
    double yy = 0;
    double xy = 0;
    for (Index d = 0; d < points.columns; ++d) {
      apart += (double{x[d]} - y[d]) * (double{x[d]} - y[d]);
      xx += double{x[d]} * x[d];
      yy += double{y[d]} * y[d];
      xy += double{x[d]} * y[d];
    }
    const double cosine = xy > 0 ? xy / std::sqrt(xx * yy) : 0;
    similarities[pair] = static_cast<float>(gamma > 0 ? std::exp(-gamma * apart) : cosine);
  }
};

/// squares[r] = |row r|^2.
struct SparseSquares {
  SparseSpan points;
  Span<double> squares;
  TARE_HOST_DEVICE void operator()(Index r) const {
    squares[r] = 0;
    for (Index e = points.offsets[r]; e < points.offsets[r + 1]; ++e) {
      squares[r] += double{points.values[e]} * points.values[e];
    }
  }
};

/// Over `rows`: the nearest other sparse points, by squared distance or by minus the cosine. Inner
/// products come from the transpose, so only the columns that two rows share cost anything.
struct SparseNeighbours {
  SparseSpan points;
  SparseSpan by_column;
  Span<const double> squares;
  bool cosine;
  Span<const std::int32_t> rows;
  MatrixSpan<double> products;  ///< rows x points. It must be 0, and is left so.
  NearestLists lists;

  TARE_HOST_DEVICE void operator()(Index i) const {
    const std::int32_t row = rows[i];
    double* with = products.row(i);
    for (Index e = points.offsets[row]; e < points.offsets[row + 1]; ++e) {
      const std::int32_t column = points.columns[e];
      for (Index k = by_column.offsets[column]; k < by_column.offsets[column + 1]; ++k) {
        with[by_column.columns[k]] += double{points.values[e]} * by_column.values[k];
      }
    }
    Index size = 0;
    for (std::int32_t other = 0; other < products.columns; ++other) {
      const double product = with[other];
      with[other] = 0;
      const double apart = !cosine       ? squares[row] + squares[other] - 2 * product
                           : product > 0 ? -product / std::sqrt(squares[row] * squares[other])
                                         : 0;
      if (other != row) lists.offer(i, other, static_cast<float>(apart), size);
    }
  }
};

/// The penalties on rows of (factor, bias, padding).
struct RowPenalties {
  Span<const float> factor_penalties;
  float bias_penalty;
  int rank;
  int stride;

  TARE_HOST_DEVICE bool in_factor(Index i) const { return i % stride < rank; }
  TARE_HOST_DEVICE float at(Index i) const {
    return in_factor(i) ? factor_penalties[i / stride] : i % stride == rank ? bias_penalty : 0;
  }
};

/// out += the penalties times z, plus `strength` R z on the factors.
struct AddPenaltyProducts {
  RowPenalties penalties;
  float strength;
  Span<const float> vectors;
  Span<const float> coupled;  ///< R z
  Span<float> out;
  TARE_HOST_DEVICE void operator()(Index i) const {
    out[i] += penalties.at(i) * vectors[i] + (penalties.in_factor(i) ? strength * coupled[i] : 0);
  }
};

/// Adds the diagonal of the same operator, and of the background if there is one.
struct AddPenaltyDiagonal {
  RowPenalties penalties;
  float strength;
  Span<const float> graph_diagonal;
  Span<const float> background;
  Span<float> out;
  TARE_HOST_DEVICE void operator()(Index i) const {
    const Index column = i % penalties.stride;
    out[i] += penalties.at(i) +
              (penalties.in_factor(i) ? strength * graph_diagonal[i / penalties.stride] : 0);
    if (!background.empty()) out[i] += background[column * penalties.stride + column];
  }
};

}  // namespace tare::kernels
