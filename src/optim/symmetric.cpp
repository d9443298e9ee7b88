#include "optim/symmetric.hpp"

#include <algorithm>
#include <cmath>

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

namespace tare::detail {
namespace {

// The Cholesky factor U'U of a growing list of a matrix's rows and columns.
class GrowingFactor {
 public:
  explicit GrowingFactor(const MatrixXd& matrix)
      : matrix_(matrix), upper_(matrix.rows(), matrix.rows()) {}

  const std::vector<Eigen::Index>& listed() const { return listed_; }

  // Leaves out an index that depends on those before it, to within rounding.
  void append(Eigen::Index index) {
    const Eigen::Index last = std::ssize(listed_);
    const VectorXd column = half_solve(matrix_.col(index));
    const double pivot = matrix_(index, index) - column.squaredNorm();
    if (!(pivot > 1e-15 * matrix_(index, index))) return;
    upper_.col(last).head(last) = column;
    upper_(last, last) = std::sqrt(pivot);
    listed_.push_back(index);
  }

  void remove_zeros_of(const VectorXd& x) {
    const auto first = std::ranges::find_if(listed_, [&](Eigen::Index i) { return x[i] == 0; });
    const std::vector<Eigen::Index> later(first, listed_.end());
    listed_.erase(first, listed_.end());
    for (const Eigen::Index index : later) {
      if (x[index] != 0) append(index);
    }
  }

  // The solution is 0 outside the list.
  VectorXd solve(const VectorXd& right_side) const {
    VectorXd packed = half_solve(right_side);
    const Eigen::Index size = packed.size();
    upper_.topLeftCorner(size, size).triangularView<Eigen::Upper>().solveInPlace(packed);
    VectorXd solution = VectorXd::Zero(matrix_.rows());
    for (Eigen::Index i = 0; i < size; ++i) solution[listed_[i]] = packed[i];
    return solution;
  }

 private:
  // Solves U'y = the listed values.
  VectorXd half_solve(const VectorXd& values) const {
    const Eigen::Index size = std::ssize(listed_);
    VectorXd y(size);
    for (Eigen::Index i = 0; i < size; ++i) y[i] = values[listed_[i]];
    upper_.topLeftCorner(size, size).transpose().triangularView<Eigen::Lower>().solveInPlace(y);
    return y;
  }

  const MatrixXd& matrix_;
  MatrixXd upper_;
  std::vector<Eigen::Index> listed_;
};

// Moves x to the optimum over the listed unknowns, dropping each that reaches 0 on the way.
void descend_within(GrowingFactor& factor, const VectorXd& right_side, VectorXd& x) {
  for (;;) {
    const VectorXd goal = factor.solve(right_side);
    double length = 1;
    Eigen::Index blocking = -1;
    for (const Eigen::Index i : factor.listed()) {
      if (goal[i] >= 0 || x[i] / (x[i] - goal[i]) >= length) continue;
      length = x[i] / (x[i] - goal[i]);
      blocking = i;
    }
    x = (x + length * (goal - x)).cwiseMax(0.0);
    if (blocking < 0) return;
    x[blocking] = 0;
    factor.remove_zeros_of(x);
  }
}

}  // namespace

std::optional<VectorXd> solve_definite(MatrixXd matrix, const VectorXd& right_side) {
  const Eigen::LLT<Eigen::Ref<MatrixXd>> factors(matrix);
  if (factors.info() != Eigen::Success) return std::nullopt;
  return factors.solve(right_side);
}

// Scaled to a unit diagonal, by Woodbury's identity: (I + B'B)^-1 = I - B'(I + BB')^-1 B.
std::optional<VectorXd> solve_factored(const VectorXd& diagonal, std::span<const double> rows,
                                       const VectorXd& right_side) {
  const Eigen::Index size = diagonal.size();
  const VectorXd scales = diagonal.cwiseSqrt().cwiseInverse();
  const Eigen::Map<const MatrixXd> given(rows.data(), size, std::ssize(rows) / size);
  const MatrixXd factor = given.transpose() * scales.asDiagonal();
  MatrixXd inner = factor * factor.transpose();
  inner.diagonal().array() += 1;
  const VectorXd scaled = scales.cwiseProduct(right_side);
  const std::optional<VectorXd> by_row = solve_definite(std::move(inner), factor * scaled);
  if (!by_row) return std::nullopt;
  const VectorXd explained = factor.transpose() * *by_row;
  return VectorXd(scales.cwiseProduct(scaled - explained));
}

MatrixXd solve(const MatrixXd& matrix, const MatrixXd& right_sides) {
  return matrix.ldlt().solve(right_sides);
}

VectorXd solve_nonnegative(const MatrixXd& matrix, const VectorXd& right_side) {
  const Eigen::Index size = matrix.rows();
  GrowingFactor factor(matrix);
  VectorXd x = VectorXd::Zero(size);
  std::vector<bool> stuck(size);  // Rounding sent these straight back to 0.
  for (Eigen::Index round = 0; round < 10 * size; ++round) {
    // Frees the unknown that would gain the most by itself.
    const VectorXd slopes = right_side - matrix * x;
    Eigen::Index best = -1;
    double best_gain = 0;
    for (Eigen::Index i = 0; i < size; ++i) {
      if (x[i] > 0 || stuck[i] || slopes[i] <= 1e-12 * std::abs(right_side[i])) continue;
      if (const double gain = slopes[i] * slopes[i] / matrix(i, i); gain > best_gain) {
        best = i;
        best_gain = gain;
      }
    }
    if (best < 0) break;
    factor.append(best);
    descend_within(factor, right_side, x);
    stuck[best] = x[best] == 0;
  }
  return x;
}

Spectrum spectrum_of(std::span<const double> cells, std::int64_t size) {
  const Eigen::SelfAdjointEigenSolver<MatrixXd> solver(as_square(cells, size));
  const std::span vectors = cells_of(solver.eigenvectors());
  return {to_vector(solver.eigenvalues()), {vectors.begin(), vectors.end()}};
}

MatrixXd with_eigenvalues(const Spectrum& spectrum, std::span<const double> values) {
  const MatrixXd vectors = as_square(spectrum.vectors, std::ssize(values));
  const MatrixXd scaled = vectors * as_vector(values).asDiagonal();
  return scaled * vectors.transpose();
}

}  // namespace tare::detail
