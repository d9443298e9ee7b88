#pragma once

// Elementwise steps of the methods that work on moments of rows: KLIEP, LSIF and discrepancy.

#include <cmath>

#include "points/rows.hpp"
#include "runtime/dispatch.hpp"

namespace tare::kernels {

/// out = diag(factors) rows, in double, with an index for each element. Empty factors are all 1.
struct WidenRows {
  MatrixSpan<const float> rows;
  Span<const double> factors;
  Span<double> out;
  TARE_HOST_DEVICE void operator()(Index i) const {
    // Doubles divide several times as fast as integers, and exactly enough.
    const auto row = static_cast<Index>(static_cast<double>(i) / static_cast<double>(rows.columns));
    out[i] = factors.empty() ? rows.data[i] : rows.data[i] * factors[row];
  }
};

/// Divides each row of phi, the Gaussians of `centers` at `points`, by its sum. A row whose sum is
/// too small for the float kernels is taken again, relative to its nearest center.
struct NormalizeRows {
  MatrixSpan<const float> points;
  MatrixSpan<const float> centers;
  double sigma;
  MatrixSpan<float> phi;

  TARE_HOST_DEVICE float sum_of(Index i) const {
    float sum = 0;
#ifndef __CUDACC__
#pragma omp simd reduction(+ : sum)
#endif
    for (Index t = 0; t < phi.columns; ++t) sum += phi(i, t);
    return sum;
  }

  TARE_HOST_DEVICE void operator()(Index i) const {
    constexpr float kLeastTrusted = 1e-20F;
    if (sum_of(i) < kLeastTrusted) {
      double nearest = 1e300;
      for (Index t = 0; t < phi.columns; ++t) {
        nearest = std::fmin(nearest, squared_distance(points, i, centers, t));
      }
      for (Index t = 0; t < phi.columns; ++t) {
        const double excess = squared_distance(points, i, centers, t) - nearest;
        phi(i, t) = static_cast<float>(std::exp(-excess / (2 * sigma * sigma)));
      }
    }
    // Values that add nothing become 0, since products of denormal floats are slow.
    const float sum = sum_of(i);
    const float inverse = 1 / sum;
    for (Index t = 0; t < phi.columns; ++t) {
      phi(i, t) = (phi(i, t) < 1e-12F * sum ? 0 : phi(i, t)) * inverse;
    }
  }
};

/// out_i = scale * a_i.b_i
struct RowDots {
  MatrixSpan<const double> a;
  MatrixSpan<const double> b;
  double scale;
  Span<double> out;
  TARE_HOST_DEVICE void operator()(Index i) const {
    double sum = 0;
    for (Index k = 0; k < a.columns; ++k) sum += a(i, k) * b(i, k);
    out[i] = scale * sum;
  }
};

/// Keeps the shares of the rows in [begin, end) if `inside`, or else of the others. Sums them.
struct SelectShares {
  Span<const double> shares;
  Index begin;
  Index end;
  bool inside;
  Span<double> out;
  TARE_HOST_DEVICE double operator()(Index i) const {
    out[i] = (i >= begin && i < end) == inside ? shares[i] : 0;
    return out[i];
  }
};

/// Sums share ln(ratio), and stores share / ratio and share / ratio^2 for its derivatives.
struct LogLikelihood {
  Span<const double> ratios;
  Span<const double> shares;
  Span<double> slopes;
  Span<double> curvatures;
  TARE_HOST_DEVICE double operator()(Index i) const {
    const bool counts = shares[i] > 0;
    slopes[i] = counts ? shares[i] / ratios[i] : 0;
    curvatures[i] = counts ? slopes[i] / ratios[i] : 0;
    return counts ? shares[i] * std::log(ratios[i]) : 0;
  }
};

/// uLSIF's coefficients, before clipping, when it is fitted without source row p and target row q.
/// All vectors are in the eigenbasis of P'P, where the inverse R of its penalised form is diagonal.
/// With x = R p and y = R (sum of all q - q), the Sherman-Morrison formula gives
///   a = factor (y + x p.y / (1 - p.x))
struct LeftOutCoefficients {
  MatrixSpan<const double> p;
  MatrixSpan<const double> q;
  Span<const double> total;
  Span<const double> inverse;
  double factor;
  MatrixSpan<float> out;

  TARE_HOST_DEVICE void operator()(Index i) const {
    double px = 0;
    double py = 0;
#ifndef __CUDACC__
#pragma omp simd reduction(+ : px, py)
#endif
    for (Index t = 0; t < p.columns; ++t) {
      const double x = inverse[t] * p(i, t);
      px += x * p(i, t);
      py += x * (total[t] - q(i, t));
    }
    const double correction = py / (1 - px);
    for (Index t = 0; t < p.columns; ++t) {
      out(i, t) =
          static_cast<float>(factor * inverse[t] * (total[t] - q(i, t) + correction * p(i, t)));
    }
  }
};

/// uLSIF's loss (p.a)^2 / 2 - q.a on source row p and target row q, with a = max(coefficients, 0).
struct LeftOutLoss {
  MatrixSpan<const float> p;
  MatrixSpan<const float> q;
  MatrixSpan<const float> coefficients;

  TARE_HOST_DEVICE double operator()(Index i) const {
    float pa = 0;  // No term is negative, so float is enough.
    float qa = 0;
#ifndef __CUDACC__
#pragma omp simd reduction(+ : pa, qa)
#endif
    for (Index t = 0; t < p.columns; ++t) {
      const float a = (coefficients(i, t) + std::fabs(coefficients(i, t))) / 2;
      pa += p(i, t) * a;
      qa += q(i, t) * a;
    }
    return double{pa} * pa / 2 - qa;
  }
};

}  // namespace tare::kernels
