#pragma once

// Symmetric matrices of up to a few thousand rows, on the host. Eigen's decompositions are slow to
// compile, so only symmetric.cpp instantiates them.

#include <optional>
#include <span>
#include <vector>

#include <Eigen/Core>

#include "optim/spectrum.hpp"

namespace tare::detail {

using Eigen::MatrixXd;
using Eigen::VectorXd;

// Eigen's views of flat arrays, and flat views of Eigen's. A matrix lies column after column.

inline Eigen::Map<const VectorXd> as_vector(std::span<const double> cells) {
  return {cells.data(), std::ssize(cells)};
}

inline Eigen::Map<const MatrixXd> as_square(std::span<const double> cells, Eigen::Index size) {
  return {cells.data(), size, size};
}

template <class Dense>
auto cells_of(Dense& dense) {
  return std::span(dense.data(), dense.size());
}

inline std::vector<double> to_vector(const VectorXd& vector) {
  return {vector.data(), vector.data() + vector.size()};
}

/// By Cholesky's method. Empty unless the matrix is positive definite in this precision.
std::optional<VectorXd> solve_definite(MatrixXd matrix, const VectorXd& right_side);

/// Likewise for a positive `diagonal` plus B'B, where B has the few `rows`.
std::optional<VectorXd> solve_factored(const VectorXd& diagonal, std::span<const double> rows,
                                       const VectorXd& right_side);

/// For a positive semidefinite matrix. An unknown whose row is all 0 comes out as 0.
MatrixXd solve(const MatrixXd& matrix, const MatrixXd& right_sides);

/// The x >= 0 that minimises x.Ax / 2 - b.x for a positive definite A, by the active-set method of
/// Lawson and Hanson.
VectorXd solve_nonnegative(const MatrixXd& matrix, const VectorXd& right_side);

/// The matrix with the spectrum's eigenvectors and these eigenvalues.
MatrixXd with_eigenvalues(const Spectrum& spectrum, std::span<const double> values);

}  // namespace tare::detail
