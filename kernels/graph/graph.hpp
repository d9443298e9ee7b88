#pragma once

// The elementwise parts of building a graph, and of training against one.

#include <cmath>
#include <cstdint>

#include "runtime/dispatch.hpp"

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

/// Over `rows`: puts the `count` neighbours that inner products gave in order of their distance,
/// taken from differences. Inner products blur distances that are tiny beside the row's own length,
/// as in a tight cluster far from the centre, so such a row is compared with all others again.
struct SettleNeighbours {
  MatrixSpan<const float> points;
  Span<const float> biases;  ///< From `DistanceBiases`, in the units of gamma.
  Span<const std::int32_t> rows;
  double gamma;
  MatrixSpan<std::int32_t> neighbours;  ///< rows x count
  MatrixSpan<float> distances;          ///< Workspace of that shape.

  TARE_HOST_DEVICE void operator()(Index i) const {
    constexpr float kBlur = 0x1p-14F;  // Above this share of a bias, rounding is about 1%.
    const Index count = neighbours.columns;
    Index size = 0;
    for (Index k = 0; k < count && neighbours(i, k) >= 0; ++k) offer(i, neighbours(i, k), size);
    if (size == count) {
      const float reach = distances(i, count - 1);
      if (reach == 0 || reach > -kBlur * biases[rows[i]]) return;
    }
    for (std::int32_t other = 0; other < points.rows; ++other) {
      if (other != rows[i]) offer(i, other, size);
    }
  }

 private:
  // Inserts `other` among row i's `size` nearest so far, unless it is there or is too far.
  TARE_HOST_DEVICE void offer(Index i, std::int32_t other, Index& size) const {
    const float* x = points.row(rows[i]);
    const float* y = points.row(other);
    double apart = 0;
    for (Index d = 0; d < points.columns; ++d) {
      apart += (double{x[d]} - y[d]) * (double{x[d]} - y[d]);
    }
    const auto distance = static_cast<float>(gamma * apart);
    float* nearest = distances.row(i);
    std::int32_t* found = neighbours.row(i);
    Index place = size;
    for (; place > 0 && distance <= nearest[place - 1]; --place) {
      if (other == found[place - 1]) return;
      if (distance == nearest[place - 1] && other > found[place - 1]) break;
    }
    if (place == neighbours.columns) return;
    if (size < neighbours.columns) ++size;
    for (Index k = size - 1; k > place; --k) {
      nearest[k] = nearest[k - 1];
      found[k] = found[k - 1];
    }
    nearest[place] = distance;
    found[place] = other;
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
