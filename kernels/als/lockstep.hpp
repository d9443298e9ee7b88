#pragma once

// The row problems of als/als.hpp when several processes each hold a part of every row's entries.
// M, s, T and the right side are sums over entries, so a process applies its own part of them, and
// the solver stops wherever the parts must be added up. These are the stretches between the stops,
// each over many rows. Together they take the steps of `refine_row`, or those of `RowDescent`.

#include "als/als.hpp"

namespace tare::kernels {

/// The state of some rows. Vectors are rows x stride. A "part" is this process's term of a sum; all
/// else has the same bits on every process.
struct LockstepRows {
  MatrixSpan<float> factors;  ///< x
  Span<float> biases;         ///< b; empty for a model without.
  Span<const float> penalties;
  Span<const float> weights;  ///< The sum of c over the entries of all processes.
  float bias_penalty = 0;
  Span<float> residuals;
  Span<float> directions;  ///< p
  Span<float> products;    ///< A part of M p.
  Span<float> couplings;   ///< A part of s; empty without biases.
  Span<float> sums;        ///< Two numbers for each row, to add up over the processes.
  Span<float> norms;       ///< |r|^2
  Span<float> floors;      ///< The norm at which a row is done.
  Span<float> lengths;     ///< Of the last step.

  TARE_HOST_DEVICE float* of(Span<float> vectors, Index row) const {
    return vectors.data() + row * factors.stride;
  }
  TARE_HOST_DEVICE float dot(const float* u, const float* v) const {
    float lanes[8] = {};
    for (Index k = 0; k < factors.stride; k += 8) {
      for (int lane = 0; lane < 8; ++lane) lanes[lane] += u[k + lane] * v[k + lane];
    }
    return ((lanes[0] + lanes[4]) + (lanes[1] + lanes[5])) +
           ((lanes[2] + lanes[6]) + (lanes[3] + lanes[7]));
  }
  /// out = a u + b v
  TARE_HOST_DEVICE void combine(float* out, float a, const float* u, float b,
                                const float* v) const {
    for (Index k = 0; k < factors.stride; ++k) out[k] = a * u[k] + b * v[k];
  }
  /// pull / W: the bias that balances it.
  TARE_HOST_DEVICE float bias_for(Index row, float pull) const {
    const float mass = weights[row] + bias_penalty;
    return !biases.empty() && mass > 0 ? pull / mass : 0;
  }
};

/// Over entries: pulls = c t.
struct WeighTargets {
  RowProblems problems;
  Span<float> pulls;
  TARE_HOST_DEVICE void operator()(Index e) const {
    pulls[e] = problems.entries.weight(e) * problems.target(e, problems.entries.columns[e]);
  }
};

/// sums[row] = T - s.x, given T there.
struct PullOnBias : LockstepRows {
  TARE_HOST_DEVICE void operator()(Index row) const {
    sums[row] -= dot(of(couplings, row), factors.row(row));
  }
};

/// Sets the best bias, and turns parts of the right side and of M x into a part of the residual,
/// which still lacks the penalty.
struct FirstResidual : LockstepRows {
  TARE_HOST_DEVICE void operator()(Index row) const {
    float* r = of(residuals, row);
    combine(r, 1, r, -1, of(products, row));
    if (biases.empty()) return;
    biases[row] = bias_for(row, sums[row]);
    combine(r, 1, r, -biases[row], of(couplings, row));
  }
};

/// p = r, once the residuals are added up.
struct FirstDirection : LockstepRows {
  TARE_HOST_DEVICE void operator()(Index row) const {
    float* r = of(residuals, row);
    combine(r, 1, r, -penalties[row], factors.row(row));
    combine(of(directions, row), 1, r, 0, r);
    norms[row] = dot(r, r);
    floors[row] = 1e-14F * norms[row];
  }
};

/// sums = parts of p'Mp and of s.p
struct MeasureDirection : LockstepRows {
  TARE_HOST_DEVICE void operator()(Index row) const {
    const float* p = of(directions, row);
    sums[2 * row] = dot(p, of(products, row));
    sums[2 * row + 1] = biases.empty() ? 0 : dot(p, of(couplings, row));
  }
};

/// Moves x and b to the minimum along p. The products become parts of (M - s s'/W) p.
struct StepAlongDirection : LockstepRows {
  TARE_HOST_DEVICE void operator()(Index row) const {
    const float* p = of(directions, row);
    const float bias_change = -bias_for(row, sums[2 * row + 1]);
    const float curvature =
        sums[2 * row] + penalties[row] * dot(p, p) + bias_change * sums[2 * row + 1];
    if (!(norms[row] > floors[row]) || curvature <= 0) {
      norms[row] = lengths[row] = 0;
      return;
    }
    lengths[row] = norms[row] / curvature;
    combine(factors.row(row), 1, factors.row(row), lengths[row], p);
    if (biases.empty()) return;
    biases[row] += lengths[row] * bias_change;
    combine(of(products, row), 1, of(products, row), bias_change, of(couplings, row));
  }
};

/// Updates r and p, once the products are added up. Sums to the rows that are not done.
struct NextDirection : LockstepRows {
  TARE_HOST_DEVICE Index operator()(Index row) const {
    if (lengths[row] == 0) return 0;
    float* r = of(residuals, row);
    float* p = of(directions, row);
    float* q = of(products, row);
    combine(q, 1, q, penalties[row], p);
    combine(r, 1, r, -lengths[row], q);
    const float norm = dot(r, r);
    combine(p, 1, r, norm / norms[row], p);
    norms[row] = norm;
    return norm > floors[row] ? 1 : 0;
  }
};

/// Over rows x stride: p = the unit vector of one coordinate.
struct PointAlongCoordinate : LockstepRows {
  Index coordinate;
  TARE_HOST_DEVICE void operator()(Index i) const {
    directions[i] = i % factors.stride == coordinate ? 1 : 0;
  }
};

/// sums = parts of the residual and of M's diagonal, at that coordinate.
struct MeasureCoordinate : LockstepRows {
  Index coordinate;
  TARE_HOST_DEVICE void operator()(Index row) const {
    sums[2 * row] = of(residuals, row)[coordinate];
    sums[2 * row + 1] = of(products, row)[coordinate];
  }
};

/// Moves that coordinate to its best value. The residuals stay parts.
struct StepAlongCoordinate : LockstepRows {
  Index coordinate;
  TARE_HOST_DEVICE void operator()(Index row) const {
    float& x = factors(row, coordinate);
    const float curvature = sums[2 * row + 1] + penalties[row];
    const float change = curvature > 0 ? (sums[2 * row] - penalties[row] * x) / curvature : 0;
    x += change;
    combine(of(residuals, row), 1, of(residuals, row), -change, of(products, row));
  }
};

}  // namespace tare::kernels
