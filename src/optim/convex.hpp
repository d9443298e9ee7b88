#pragma once

// Minimisers for smooth convex functions of a few thousand variables on the host, where one
// evaluation costs far more than the solver's own arithmetic.

#include <cstddef>
#include <deque>
#include <functional>
#include <span>
#include <vector>

namespace tare::detail {

/// A function's value and derivatives at `x`.
struct Iterate {
  std::vector<double> x;
  double value = 0;
  double value_error = 0;  ///< How far rounding may have moved `value`.
  std::vector<double> gradient;
  std::vector<double> diagonal;  ///< A positive estimate of the Hessian's diagonal.
  double residual = 0;           ///< What the tolerance applies to.
};

/// A diagonal plus a symmetric matrix. It may be singular.
struct Hessian {
  std::vector<double> diagonal;
  std::vector<double> cells;  ///< Of that matrix, or if `factored` the few rows of B in B'B.
  bool factored = false;
};

class ConvexFunction {
 public:
  virtual ~ConvexFunction() = default;
  virtual Iterate evaluate(std::vector<double> x) = 0;
  virtual Hessian hessian(const Iterate& at) = 0;
  /// Whether the evaluations allowed are used up.
  virtual bool exhausted() const = 0;
  /// Asked before each step. It may throw, as when `at` shows that there is no minimum.
  virtual bool should_stop(const Iterate& at) = 0;
};

/// The latest steps of L-BFGS, and the change of the gradient over each.
class Secants {
 public:
  struct Secant {
    std::vector<double> step;
    std::vector<double> change;
    double curvature = 0;  ///< step . change, which must be positive.
  };

  bool empty() const { return latest_.empty(); }
  void add(Secant secant);
  /// -H g by the two-loop recursion. `initial` multiplies in place by the first guess at H.
  std::vector<double> direction(const std::vector<double>& gradient,
                                const std::function<void(std::vector<double>&)>& initial) const;

 private:
  std::deque<Secant> latest_;
};

/// Limited-memory BFGS, preconditioned by the diagonal. The first step is `first_scale` times that
/// of Jacobi's method.
Iterate minimize_lbfgs(ConvexFunction& function, Iterate start, double first_scale);

/// Newton's method, damped so that it takes singular Hessians. A step costs n^3 / 3, or
/// 2 n r^2 for a factor of r rows.
Iterate minimize_newton(ConvexFunction& function, Iterate start);

inline double dot(std::span<const double> a, std::span<const double> b) {
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (std::size_t i = 0; i < a.size(); ++i) sum += a[i] * b[i];
  return sum;
}

/// y += scale x
inline void add_scaled(double scale, std::span<const double> x, std::span<double> y) {
#pragma omp simd
  for (std::size_t i = 0; i < x.size(); ++i) y[i] += scale * x[i];
}

/// a - b
inline std::vector<double> subtracted(std::vector<double> a, std::span<const double> b) {
  add_scaled(-1, b, a);
  return a;
}

}  // namespace tare::detail
