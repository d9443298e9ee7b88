#pragma once

// The Gaussian kernel K_ij = exp(-|x_i - y_j|^2 / (2 sigma^2)) between two sets of points.
//
// With u = (x - centre) sqrt(log2 e) / sigma and h = -|u|^2 / 2, K_ij = 2^(u_i.u_j + h_i + h_j): a
// matrix product, and one exponential a pair. That form loses digits in proportion to |u_i|^2, so
// only the rows near the centre use it. The far rows subtract the points as they were given.

#include <cmath>
#include <cstdint>

#include "points/rows.hpp"
#include "runtime/dispatch.hpp"
#include "runtime/sort.hpp"

namespace tare::kernels {

/// Outside these bandwidths, squared distances that matter would leave the range of a float.
inline constexpr double kLeastSigma = 1e-15;
inline constexpr double kGreatestSigma = 1e15;

/// The h of a point that is too far out to add anything to a near row. Its u is taken as 0, which
/// keeps outliers inside the range of half precision.
inline constexpr float kOutOfReach = -1000;

/// Points as given, with what turns them into u and h.
struct ScaledPoints {
  MatrixSpan<const float> given;
  Span<const float> centre;
  double scale = 0;
  Span<float> offsets;  ///< h

  TARE_HOST_DEVICE float scaled(Index i, Index k) const {
    return static_cast<float>((static_cast<double>(given(i, k)) - centre[k]) * scale);
  }
  /// u
  TARE_HOST_DEVICE float operator()(Index i, Index k) const {
    return offsets[i] > kOutOfReach ? scaled(i, k) : 0;
  }
  /// K = 2^(decay |x - y|^2)
  TARE_HOST_DEVICE float decay() const { return static_cast<float>(-scale * scale / 2); }
};

struct FindPointOffsets {
  ScaledPoints points;
  TARE_HOST_DEVICE void operator()(Index i) const {
    double square = 0;
    for (Index k = 0; k < points.given.columns; ++k) {
      const double u = points.scaled(i, k);
      square += u * u;
    }
    points.offsets[i] = static_cast<float>(std::fmax(-square / 2, double{kOutOfReach}));
  }
};

/// Stores u, with an index for each element.
struct StoreScaled {
  ScaledPoints points;
  Span<float> out;
  TARE_HOST_DEVICE void operator()(Index i) const {
    out[i] = points(i / points.given.columns, i % points.given.columns);
  }
};

struct MarkFar {
  Span<const float> offsets;
  float least_near_offset;
  Span<std::int32_t> far;
  TARE_HOST_DEVICE void operator()(Index i) const {
    far[i] = offsets[i] < least_near_offset ? 1 : 0;
  }
};

/// The listed rows of out = K vectors. They are all near, or else `near` is false.
struct GaussianProduct {
  ScaledPoints left;
  ScaledPoints right;
  Span<const Position> rows;
  bool near;
  MatrixSpan<const double> vectors;
  MatrixSpan<double> out;

  void on_cpu(Queue& queue) const;
  void on_gpu(Queue& queue) const;
};

/// K straight from its definition, in double, with an index for each entry.
struct DirectGram {
  MatrixSpan<const float> left;
  MatrixSpan<const float> right;
  double scale;
  MatrixSpan<float> out;
  TARE_HOST_DEVICE void operator()(Index entry) const {
    const Index i = entry / out.columns;
    const Index j = entry % out.columns;
    out(i, j) =
        static_cast<float>(std::exp2(-scale * scale * squared_distance(left, i, right, j) / 2));
  }
};

/// Turns out_ij = u_i.u_j into K_ij.
struct FinishGram {
  ScaledPoints left;
  ScaledPoints right;
  float least_near_offset;
  MatrixSpan<float> out;

  TARE_HOST_DEVICE float exponent(Index i, Index j) const {
    if (left.offsets[i] >= least_near_offset) return out(i, j) + left.offsets[i] + right.offsets[j];
    return left.decay() * static_cast<float>(squared_distance(left.given, i, right.given, j));
  }

  void on_cpu(Queue& queue) const;
  void on_gpu(Queue& queue) const;
};

/// The relative error that entries of K may have. The larger it is, the more rows count as near.
inline constexpr double kFullAccuracy = 1e-5;
inline constexpr double kRoughAccuracy = 1e-4;
/// At full accuracy, no near row has -h above this.
inline constexpr double kDeepestOffset = 8;

/// K between two sets of finite points, which it borrows. It holds O(points) numbers.
class GaussianKernel {
 public:
  GaussianKernel(Queue& queue, MatrixSpan<const float> left, MatrixSpan<const float> right,
                 double sigma, double accuracy = kFullAccuracy)
      : GaussianKernel(queue, left, right, sigma, 0, left.rows, accuracy) {}
  /// Only `count` rows of K from `first` on. Their entries round as they do in the whole of K.
  GaussianKernel(Queue& queue, MatrixSpan<const float> left, MatrixSpan<const float> right,
                 double sigma, Index first, Index count, double accuracy = kFullAccuracy);

  /// out = K vectors, without storing K. The vectors are rounded to float, and summed in double.
  void multiply(MatrixSpan<const double> vectors, MatrixSpan<double> out) const;
  void multiply(Span<const double> vector, Span<double> out) const {
    multiply(as_matrix(vector, 1), as_matrix(out, 1));
  }
  /// out = K
  void store(MatrixSpan<float> out) const;

 private:
  friend class SymmetricGaussian;

  void split_rows() const;

  Queue* queue_;
  Buffer<float> centre_;
  Buffer<float> offsets_;
  ScaledPoints left_;
  ScaledPoints right_;
  float least_near_offset_;
  // The near rows and then the far ones, from the first product on.
  mutable Buffer<Position> rows_;
  mutable Index near_rows_ = 0;
};

}  // namespace tare::kernels
