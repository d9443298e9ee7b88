#pragma once

// A weighted sample, with the equations that its weights solve. With w_i(u) a row's weight under
// the duals u, x_i its features, t the target's means, Z the total weight and S the softness,
//
//   sum w_i(u) x_i + S u = Z t.
//
// The variance differentiates these equations, and each replicate solves them again. The two arms
// of a treatment are one system, in which each arm has features of its own.

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tare/sparse.hpp"

#include "replicates/replicates.hpp"
#include "weighting/matching/model.hpp"

namespace tare::detail {

/// How the rows of one arm were weighed.
struct ArmWeighting {
  /// A weight for each of the arm's rows, in order.
  std::vector<float> weights;
  /// Gives the features that they follow the target in; null for none. If it has no softness, the
  /// weights count as fixed.
  const MatchingModelState* model = nullptr;
};

/// The arm of a row that has no weight and is not of the population, but stays in the design.
inline constexpr std::uint8_t kNoArm = 2;

/// Rows are this process's share, and sums are over all. Every call is collective.
class WeighedSample {
 public:
  struct Arm {
    int first_feature = 0;
    int feature_count = 0;
    double mass = 0;        ///< Z
    double total = 0;       ///< Of its weights.
    double base_total = 0;  ///< Of its base weights.

    template <class Vector>
    auto of(Vector& all) const {
      return std::span(all).subspan(first_feature, feature_count);
    }
  };

  /// One arm, or the controls and the treated. Their target is then the rows of the population,
  /// which are those of the arms from `first_arm_of_population` on.
  WeighedSample(Context& context, const Table& table, std::vector<float> base_weights,
                std::vector<std::uint8_t> arm_of_row, const std::vector<ArmWeighting>& weightings,
                int first_arm_of_population = 0);

  /// Allows for a target whose rows, under these weights, are a sample with this sampling fraction.
  void sample_target(Context& context, const MatchingModelState& model, const Table& target,
                     std::span<const float> weights, double fraction);
  /// Allows for margins from a sample of `size` rows, for which the weighted rows stand in.
  void sample_margins(double size);

  Index size() const { return std::ssize(rows); }
  int feature_count() const { return features.column_count; }
  /// The row's base weight if it is of the population, and otherwise 0.
  double population_weight(Index i) const {
    return row_arms[i] >= first_member_ && row_arms[i] != kNoArm ? base[i] : 0;
  }
  /// The derivative of the row's weight by its score.
  double curvature(Index i) const;
  /// The pseudo-inverse of sum weight(i) x x' + S.
  std::vector<double> inverse_under(const std::function<double(Index)>& weight) const;
  /// That under the curvatures, times `vector`.
  std::vector<double> solve(std::span<const double> vector) const;
  /// w' x.solve(x): how much of a row's own outcome is in its fitted value.
  double leverage(Index i) const;
  /// The symmetric root of `target_covariance`.
  std::vector<double> target_root() const;

  const Team team;
  const std::vector<float> base;
  const std::vector<std::uint8_t> row_arms;
  std::vector<Arm> arms;
  std::vector<kernels::CalibratedRow> rows;
  bool exponential = true;
  bool calibrated = false;

  SparseMatrix features;
  std::vector<double> softness;
  std::vector<double> moments;     ///< sum w x
  std::vector<double> magnitudes;  ///< sum w |x|, which an error in a moment is relative to.
  /// For two calibrated arms: each row's features in both, and their means in the population.
  SparseMatrix target_features;
  std::vector<double> target_means;
  /// That of Z t for a sampled target, and otherwise empty.
  std::vector<double> target_covariance;

  /// What the population's base weights add up to.
  double base_population = 0;
  /// What totals are scaled to, and whether that is known, or is the estimate above.
  double population = 0;
  bool population_known = false;
  /// Whether the solver would scale other base weights to the same total before it began. It does
  /// not if it bounds their ratios to weights of a known total.
  bool rescales = true;
  std::vector<std::string> warnings;

 private:
  SparseMatrix add_arm(Context& context, const Table& table, const ArmWeighting& weighting);

  int first_member_;
  std::vector<std::int32_t> kept_;  // The last arm's feature for each of its duals, or `kUnknown`.
  std::vector<double> inverse_;
};

/// A symmetric matrix times a vector, whose zeros cost nothing.
std::vector<double> symmetric_times(std::span<const double> matrix, std::span<const double> vector);

/// x_i . vector
inline double row_dot(const SparseMatrix& matrix, Index i, std::span<const double> vector) {
  double sum = 0;
  for (Index e = matrix.offsets[i]; e < matrix.offsets[i + 1]; ++e) {
    sum += matrix.values[e] * vector[matrix.columns[e]];
  }
  return sum;
}

/// sum weight(i) x_i over all shares.
template <class Weight>
std::vector<double> column_sums(const Team& team, const SparseMatrix& matrix,
                                const Weight& weight) {
  std::vector<double> sums(matrix.column_count);
  for (Index i = 0; i + 1 < std::ssize(matrix.offsets); ++i) {
    const double factor = weight(i);
    for (Index e = matrix.offsets[i]; factor != 0 && e < matrix.offsets[i + 1]; ++e) {
      sums[matrix.columns[e]] += factor * matrix.values[e];
    }
  }
  team.sum_each(sums);
  return sums;
}

/// A matrix whose row i has the entries that `fill(i, add)` passes to `add(column, value)`.
template <class Fill>
SparseMatrix sparse_by_rows(Index rows, int columns, const Fill& fill) {
  SparseMatrix matrix{.column_count = columns};
  matrix.offsets.reserve(rows + 1);
  const auto add = [&](int column, double value) {
    matrix.columns.push_back(column);
    matrix.values.push_back(static_cast<float>(value));
  };
  for (Index i = 0; i < rows; ++i) {
    fill(i, add);
    matrix.offsets.push_back(std::ssize(matrix.columns));
    if (i > 0) continue;
    matrix.columns.reserve(rows * matrix.columns.size());  // Most rows are like the first.
    matrix.values.reserve(rows * matrix.values.size());
  }
  return matrix;
}

}  // namespace tare::detail
