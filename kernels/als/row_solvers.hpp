#pragma once

// The two solvers of one row's problem, for every kernel of both devices.
//
// With M = sum (c - alpha) y y' + B, s = sum c y, W = sum c + lambda_b and T = sum c t, they solve
//
//   (M + lambda I) x + s b = sum c t y
//                 s.x + W b = T.

#include "als/als.hpp"

namespace tare::kernels {

/// The sums of c and of c t over a row.
struct RowTotals {
  float weight;
  float target;

  TARE_HOST_DEVICE friend RowTotals operator+(RowTotals a, RowTotals b) {
    return {a.weight + b.weight, a.target + b.target};
  }
};

template <class Vector>
struct RowVectors {
  Vector x;
  Vector residual;
  Vector direction;
  Vector product;
  Vector coupling;  ///< s
};

/// Conjugate gradients on `v.x`, between the products with M. The bias is eliminated as
/// b = (T - s.x) / W, which leaves a system of exactly `rank` unknowns, and removes its stiffest
/// direction.
///
/// `System` says how vectors are spread over threads. All its calls are collective:
///   dot(u, v)                  the same value in every thread
///   combine(out, a, u, b, v)   out = a u + b v
class RowSteps {
 public:
  TARE_HOST_DEVICE RowSteps(const RowProblems& problems, Index row)
      : penalty_(problems.penalties[row]),
        mass_(problems.bias_penalty),
        biased_(!problems.biases.empty()) {}

  /// With `v.product` = M x - sum c t y, and `v.coupling` = s.
  template <class System, class Vector>
  TARE_HOST_DEVICE void begin(System& system, RowVectors<Vector>& v, RowTotals totals) {
    target_ = totals.target;
    mass_ += totals.weight;
    biased_ = biased_ && mass_ > 0;
    system.combine(v.residual, -1, v.product, -penalty_, v.x);
    system.combine(v.residual, 1, v.residual, -best_bias(system, v), v.coupling);
    system.combine(v.direction, 1, v.residual, 0, v.residual);
    norm_ = system.dot(v.residual, v.residual);
    rounding_noise_ = 1e-14F * norm_;
  }

  TARE_HOST_DEVICE bool unfinished() const { return norm_ > rounding_noise_; }

  /// With `v.product` = M `v.direction`.
  template <class System, class Vector>
  TARE_HOST_DEVICE void step(System& system, RowVectors<Vector>& v) {
    system.combine(v.product, 1, v.product, penalty_, v.direction);
    if (biased_) {
      const float bias_change = -system.dot(v.coupling, v.direction) / mass_;
      system.combine(v.product, 1, v.product, bias_change, v.coupling);
    }
    const float curvature = system.dot(v.direction, v.product);
    if (curvature <= 0) {
      norm_ = 0;
      return;
    }
    system.combine(v.x, 1, v.x, norm_ / curvature, v.direction);
    system.combine(v.residual, 1, v.residual, -norm_ / curvature, v.product);
    const float next_norm = system.dot(v.residual, v.residual);
    system.combine(v.direction, 1, v.residual, next_norm / norm_, v.direction);
    norm_ = next_norm;
  }

  template <class System, class Vector>
  TARE_HOST_DEVICE float best_bias(System& system, RowVectors<Vector>& v) const {
    return biased_ ? (target_ - system.dot(v.coupling, v.x)) / mass_ : 0.0F;
  }

 private:
  float penalty_;
  float mass_;  // W
  bool biased_;
  float target_ = 0;
  float norm_ = 0;
  float rounding_noise_ = 0;
};

/// Takes those steps, and returns the bias. `System` also has:
///   start(x, q, s)             q = M x - sum c t y and s = sum c y; returns the RowTotals
///   multiply(p, q)             q = M p
template <class System, class Vector>
TARE_HOST_DEVICE float refine_row(System& system, RowVectors<Vector>& v,
                                  const RowProblems& problems, Index row, int steps) {
  RowSteps solver(problems, row);
  solver.begin(system, v, system.start(v.x, v.product, v.coupling));
  for (int step = 0; step < steps && solver.unfinished(); ++step) {
    system.multiply(v.direction, v.product);
    solver.step(system, v);
  }
  return solver.best_bias(system, v);
}

/// The upper triangle of both equations. Unknown `bias()` follows the factor's, which are padded to
/// a multiple of 4; column `right()` is the right side.
struct NormalEquations {
  float* data;
  int factor_size;
  int stride;

  TARE_HOST_DEVICE static int factor_size_of(const RowProblems& problems) {
    return static_cast<int>(round_up(problems.factors.columns, 4));
  }
  TARE_HOST_DEVICE int bias() const { return factor_size; }
  TARE_HOST_DEVICE int right() const { return factor_size + 1; }
  TARE_HOST_DEVICE float* row(int i) const { return data + Index{i} * stride; }
};

/// Adds the penalties to equations that hold M, s and the sums, eliminates (LDL'), and stores the
/// row's factor and bias. `Team` is a grid of threads: groups take rows and lanes take columns.
template <class Team>
TARE_HOST_DEVICE void solve_row(const Team& team, const NormalEquations& a,
                                const RowProblems& problems, Index row) {
  const int first = team.group() * Team::kLanes + team.lane();
  constexpr int kThreads = Team::kGroups * Team::kLanes;
  const int unknowns = a.factor_size + (problems.biases.empty() ? 0 : 1);
  for (int i = first; i < unknowns; i += kThreads) {
    // A penalty below the rounding error of M would not keep the pivots positive.
    const float penalty = i == a.bias() ? problems.bias_penalty : problems.penalties[row];
    const float least = 1e-6F * a.row(i)[i] + 1e-30F;
    a.row(i)[i] += penalty > least ? penalty : least;
  }
  const auto inverse_pivot = [&](int j) { return a.row(j)[j] > 0 ? 1 / a.row(j)[j] : 0.0F; };
  for (int j = 0; j < unknowns; ++j) {
    team.synchronise();
    const float* __restrict__ pivot_row = a.row(j);
    const float inverse = inverse_pivot(j);
    for (int i = j + 1 + team.group(); i < unknowns; i += Team::kGroups) {
      float* __restrict__ updated = a.row(i);
      const float multiple = pivot_row[i] * inverse;
      for (int k = i + team.lane(); k <= a.right(); k += Team::kLanes) {
        updated[k] -= multiple * pivot_row[k];
      }
    }
  }
  for (int j = unknowns - 1; j >= 0; --j) {
    team.synchronise();
    const float solution = a.row(j)[a.right()] * inverse_pivot(j);
    for (int i = first; i < j; i += kThreads) a.row(i)[a.right()] -= a.row(i)[j] * solution;
    if (first == 0) (j == a.bias() ? problems.biases[row] : problems.factors(row, j)) = solution;
  }
}

}  // namespace tare::kernels
