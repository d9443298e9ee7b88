#include "optim/small_matrix.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <Eigen/Eigenvalues>

namespace tare::detail {
namespace {

using Vector = std::vector<double>;

// The Cholesky factor of a growing list of a matrix's rows and columns.
class GrowingFactor {
 public:
  explicit GrowingFactor(const SmallMatrix& matrix) : matrix_(matrix), lower_(matrix.size) {}

  static GrowingFactor whole(const SmallMatrix& matrix) {
    GrowingFactor factor(matrix);
    for (std::int64_t index = 0; index < matrix.size; ++index) factor.append(index);
    return factor;
  }

  const std::vector<std::int64_t>& listed() const { return listed_; }

  // Leaves out an index that depends on those before it, to within rounding.
  void append(std::int64_t index) {
    const std::int64_t last = std::ssize(listed_);
    double* row = &lower_(last, 0);
    for (std::int64_t j = 0; j < last; ++j) row[j] = matrix_(index, listed_[j]);
    solve_lower(row);
    const double pivot = matrix_(index, index) - std::inner_product(row, row + last, row, 0.0);
    if (!(pivot > 1e-15 * matrix_(index, index))) return;
    row[last] = std::sqrt(pivot);
    listed_.push_back(index);
  }

  template <class Predicate>
  void remove_if(const Predicate& leaves) {
    const auto first = std::ranges::find_if(listed_, leaves);
    const std::vector<std::int64_t> later(first, listed_.end());
    listed_.erase(first, listed_.end());
    for (const std::int64_t index : later) {
      if (!leaves(index)) append(index);
    }
  }

  // The solution is 0 outside the list.
  Vector solve(const Vector& right_side) const {
    Vector packed;
    for (const std::int64_t index : listed_) packed.push_back(right_side[index]);
    solve_lower(packed.data());
    Vector solution(matrix_.size);
    for (std::int64_t i = std::ssize(listed_) - 1; i >= 0; --i) {
      const double value = packed[i] / lower_(i, i);
      for (std::int64_t j = 0; j < i; ++j) packed[j] -= lower_(i, j) * value;
      solution[listed_[i]] = value;
    }
    return solution;
  }

 private:
  void solve_lower(double* values) const {
    for (std::int64_t i = 0; i < std::ssize(listed_); ++i) {
      const double* row = &lower_.cells[i * lower_.size];
      values[i] = (values[i] - std::transform_reduce(row, row + i, values, 0.0)) / row[i];
    }
  }

  const SmallMatrix& matrix_;
  SmallMatrix lower_;
  std::vector<std::int64_t> listed_;
};

// Moves x to the optimum over the listed unknowns, dropping each that reaches 0 on the way.
void descend_within(GrowingFactor& factor, const Vector& right_side, Vector& x) {
  for (;;) {
    const Vector goal = factor.solve(right_side);
    double length = 1;
    std::int64_t blocking = -1;
    for (const std::int64_t i : factor.listed()) {
      if (goal[i] >= 0 || x[i] / (x[i] - goal[i]) >= length) continue;
      length = x[i] / (x[i] - goal[i]);
      blocking = i;
    }
    for (std::size_t i = 0; i < x.size(); ++i)
      x[i] = std::max(x[i] + length * (goal[i] - x[i]), 0.0);
    if (blocking < 0) return;
    x[blocking] = 0;
    factor.remove_if([&](std::int64_t i) { return x[i] == 0; });
  }
}

}  // namespace

double SmallMatrix::trace() const {
  double sum = 0;
  for (std::int64_t i = 0; i < size; ++i) sum += (*this)(i, i);
  return sum;
}

void SmallMatrix::add(double scale, const SmallMatrix& other) {
  for (std::size_t i = 0; i < cells.size(); ++i) cells[i] += scale * other.cells[i];
}

SmallMatrix SmallMatrix::plus_identity(double scale) const {
  SmallMatrix sum = *this;
  for (std::int64_t i = 0; i < size; ++i) sum(i, i) += scale;
  return sum;
}

Vector SmallMatrix::times(const Vector& vector) const {
  Vector product(size);
  for (std::int64_t i = 0; i < size; ++i) {
    product[i] = std::transform_reduce(vector.begin(), vector.end(), &cells[i * size], 0.0);
  }
  return product;
}

Vector solve(const SmallMatrix& matrix, const Vector& right_side) {
  return GrowingFactor::whole(matrix).solve(right_side);
}

Vector solve_nonnegative(const SmallMatrix& matrix, const Vector& right_side) {
  GrowingFactor factor(matrix);
  Vector x(matrix.size);
  std::vector<bool> stuck(matrix.size);  // Rounding sent these straight back to 0.
  for (std::int64_t round = 0; round < 10 * matrix.size; ++round) {
    // Frees the unknown that would gain the most by itself.
    const Vector product = matrix.times(x);
    std::int64_t best = -1;
    double best_gain = 0;
    for (std::int64_t i = 0; i < matrix.size; ++i) {
      const double slope = right_side[i] - product[i];
      if (x[i] > 0 || stuck[i] || slope <= 1e-12 * std::abs(right_side[i])) continue;
      if (const double gain = slope * slope / matrix(i, i); gain > best_gain) {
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

SmallMatrix Spectrum::with_values(const Vector& others) const {
  SmallMatrix result(vectors.size);
  for (std::int64_t e = 0; e < vectors.size; ++e) {
    for (std::int64_t i = 0; i < vectors.size; ++i) {
      const double factor = others[e] * vectors(e, i);
      for (std::int64_t j = 0; j < vectors.size; ++j) result(i, j) += factor * vectors(e, j);
    }
  }
  return result;
}

Spectrum spectrum_of(const SmallMatrix& matrix) {
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(
      Eigen::MatrixXd::Map(matrix.cells.data(), matrix.size, matrix.size));
  Spectrum spectrum{Vector(matrix.size), SmallMatrix(matrix.size)};
  std::copy_n(solver.eigenvalues().data(), matrix.size, spectrum.values.data());
  // Eigen stores by columns, so its eigenvectors arrive as rows.
  std::copy_n(solver.eigenvectors().data(), matrix.cells.size(), spectrum.vectors.cells.data());
  return spectrum;
}

}  // namespace tare::detail
