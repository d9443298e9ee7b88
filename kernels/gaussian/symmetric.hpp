#pragma once

// K(x, x) v in half the work: among near points, each entry above the diagonal serves its row and
// its column. A column's terms come from many workers, so they are added as integers, whose sum is
// the same in any order.

#include <cmath>
#include <cstdint>

#include "gaussian/gaussian.hpp"
#include "runtime/atomic.hpp"

namespace tare::kernels {

struct SumListedSizes {
  Span<const double> vector;
  Span<const Position> rows;
  TARE_HOST_DEVICE double operator()(Index i) const { return std::fabs(vector[rows[i]]); }
};

/// w_i = 2^(h_i + bits) v_i for the listed rows, and 0 past them.
struct WeighListed {
  Span<const double> vector;
  Span<const float> offsets;
  Span<const Position> rows;
  int bits;
  Span<float> weights;
  TARE_HOST_DEVICE void operator()(Index i) const {
    weights[i] = i < rows.size() ? static_cast<float>(std::ldexp(vector[rows[i]], bits) *
                                                      std::exp2(double{offsets[rows[i]]}))
                                 : 0;
  }
};

/// Adds the sum over j of 2^(u_i.u_j) w_j to totals[i], among the listed rows. The upper triangle
/// is cut in shares of `kShareRows` rows, and this takes every `parts`-th from number `part` on.
/// A device cuts a share into bands, whose height divides it, so any devices' parts fit together.
struct TriangleProduct {
  /// `weights` are padded with zeros to a multiple of this.
  static constexpr Index kPadding = 256;
  static constexpr Index kShareRows = 512;

  ScaledPoints points;
  Span<const Position> rows;
  Span<const float> weights;
  int part;
  int parts;
  Span<std::int64_t> totals;

  /// The last of them may start past the rows.
  Index own_bands(Index height) const {
    return ceil_div(ceil_div(rows.size(), kShareRows) - part, parts) * (kShareRows / height);
  }
  TARE_HOST_DEVICE Index band_start(Index own_band, Index height) const {
    const Index own_row = own_band * height;
    return (own_row / kShareRows * parts + part) * kShareRows + own_row % kShareRows;
  }
  template <class Real>
  TARE_HOST_DEVICE void add(Index i, Real sum) const {
    if (i < totals.size()) atomic_add(totals[i], std::llrint(sum));
  }

  void on_cpu(Queue& queue) const;
  /// Needs tensor cores.
  void on_gpu(Queue& queue) const;
};

/// Adds 2^(h_i - bits) totals[i] to the listed rows of `out`.
struct AddTriangle {
  Span<const std::int64_t> totals;
  Span<const float> offsets;
  Span<const Position> rows;
  int bits;
  Span<double> out;
  TARE_HOST_DEVICE void operator()(Index i) const {
    out[rows[i]] +=
        std::ldexp(static_cast<double>(totals[i]) * std::exp2(double{offsets[rows[i]]}), -bits);
  }
};

/// K between one set of finite points and itself, which it borrows. It holds O(points) numbers.
class SymmetricGaussian {
 public:
  /// The parts' terms add up, element by element, to exactly those of the whole.
  struct Terms {
    Buffer<std::int64_t> triangle;  ///< Between near points, in units of 2^-bits.
    int bits = 0;
    Buffer<double> rest;  ///< By row; empty if no point is far.
  };

  /// Without tensor cores, a GPU takes differences for every pair.
  static bool can_halve(const Queue& queue) { return !queue.on_gpu() || queue.gpu().tensor_cores; }

  SymmetricGaussian(Queue& queue, MatrixSpan<const float> points, double sigma)
      : SymmetricGaussian(queue, points, sigma, 0, 1, can_halve(queue)) {}
  /// All parts must agree on `halve`, which needs `can_halve` of each.
  SymmetricGaussian(Queue& queue, MatrixSpan<const float> points, double sigma, int part, int parts,
                    bool halve);

  /// The most bits that the terms of `vector` may have. Devices can differ by one.
  int most_bits(Span<const double> vector) const;
  /// This part's terms of K vector. All parts must agree on `bits`.
  Terms terms(Span<const double> vector, int bits) const;
  void add_up(const Terms& terms, Span<double> out) const;
  /// out = K vector, if there is one part.
  void multiply(Span<const double> vector, Span<double> out) const {
    add_up(terms(vector, most_bits(vector)), out);
  }

 private:
  void multiply_rest(Span<const double> vector, Span<double> out) const;

  Queue* queue_;
  GaussianKernel whole_;
  int part_;
  int parts_;
  Span<const Position> near_;
  Span<const Position> far_;
};

}  // namespace tare::kernels
