#pragma once

// Symmetric matrices of a few hundred rows, on the host.

#include <cstdint>
#include <vector>

namespace tare::detail {

struct SmallMatrix {
  explicit SmallMatrix(std::int64_t rows = 0) : size(rows), cells(rows * rows) {}

  double& operator()(std::int64_t i, std::int64_t j) { return cells[i * size + j]; }
  double operator()(std::int64_t i, std::int64_t j) const { return cells[i * size + j]; }
  double trace() const;
  /// this += scale * other
  void add(double scale, const SmallMatrix& other);
  SmallMatrix plus_identity(double scale) const;
  std::vector<double> times(const std::vector<double>& vector) const;

  std::int64_t size;
  std::vector<double> cells;
};

// These two take a positive definite matrix.

std::vector<double> solve(const SmallMatrix& matrix, const std::vector<double>& right_side);
/// The x >= 0 that minimises x.Ax / 2 - b.x, by the active-set method of Lawson and Hanson.
std::vector<double> solve_nonnegative(const SmallMatrix& matrix,
                                      const std::vector<double>& right_side);

struct Spectrum {
  std::vector<double> values;  ///< Ascending.
  SmallMatrix vectors;         ///< One a row.

  /// The matrix with these eigenvectors and other eigenvalues.
  SmallMatrix with_values(const std::vector<double>& others) const;
};

Spectrum spectrum_of(const SmallMatrix& matrix);

}  // namespace tare::detail
