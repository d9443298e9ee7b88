#pragma once

// ALS and Gibbs sampling, one parameter at a time (Rendle 2012). A change s in a parameter turns
// the error e of each row that has its feature into e + h s, so the best value, and the posterior,
// follow from two sums down the feature's column. Features that share no row go in parallel.

#include <cmath>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "fm/fm.hpp"
#include "runtime/reductions.hpp"

namespace tare::kernels::fm {

/// All that an update needs of a row, so that it gathers 16 bytes once.
struct alignas(16) RowState {
  float error;   ///< Score - target.
  float weight;  ///< c.
  float sum;     ///< q, in the column of V that is being updated.
  float others;  ///< That sum without the field that is being updated.
};

/// A normal prior. ALS has the mean 0, and its penalty as the precision.
struct Prior {
  float precision = 0;
  float mean = 0;
};

/// Which parameter changes: w_a, or an element of v_a under one of the pair forms.
enum class Role { linear, standard, fields, diagonal };

struct Change {
  float from;
  float step;
};

/// The s that minimises a s^4 + 2 b s^3 + c s^2 + 2 d s, for a > 0.
TARE_HOST_DEVICE inline double quartic_minimum(double a, double b, double c, double d) {
  // With s = t - shift, the derivative is proportional to t^3 + 3 p t + 2 q. The function is even
  // in t but for the term in q, so its least value is at the outer root on the far side from q.
  const double shift = b / (2 * a);
  const double p = c / (6 * a) - shift * shift;
  const double q = shift * shift * shift - shift * c / (4 * a) + d / (4 * a);
  const double discriminant = q * q + p * p * p;
  double distance = 0;
  if (discriminant > 0) {
    const double root = std::cbrt(std::fabs(q) + std::sqrt(discriminant));
    distance = 2 * std::fabs(q) / (root * root + p + p * p / (root * root));  // = root - p / root
  } else if (p < 0) {
    const double radius = std::sqrt(-p);
    distance = 2 * radius * std::cos(std::acos(std::fmin(std::fabs(q) / (-p * radius), 1.0)) / 3);
  }
  return -std::copysign(distance, q) - shift;
}

/// The sums of c h^2 and c h e. The diagonal form's error becomes e + h s + r s^2, with r = x^2: it
/// adds 2 c r e to the first sum, and also needs those of c r^2 and c r h.
template <Role Kind>
using Moments = Sums<Kind == Role::diagonal ? 4 : 2>;

/// What a step needs to know besides the rows.
struct Parameter {
  float value = 0;
  float normal = 0;  ///< Its draw, under Gibbs sampling.
  Prior prior;
  double noise_precision = 0;
};

/// One parameter of every feature: w, or a column of V.
struct Coordinate {
  SparseSpan columns;  ///< The data's transpose: a row for each feature.
  Span<RowState> states;
  MatrixSpan<float> values;  ///< features x 1.
  /// Laid out as `values`: standard normal draws for Gibbs sampling. It has no rows under ALS.
  MatrixSpan<const float> noise;
  /// The features [block_bounds[b], block_bounds[b + 1]) share priors[b].
  Span<const std::int32_t> block_bounds;
  Span<const Prior> priors;
  const double* noise_precision = nullptr;

  template <Role Kind>
  TARE_HOST_DEVICE static float slope(const RowState& row, float x, float value) {
    if constexpr (Kind == Role::standard) return x * (row.sum - value * x);
    if constexpr (Kind == Role::fields) return x * row.others;
    return Kind == Role::diagonal ? 2 * x * row.sum : x;
  }

  TARE_HOST_DEVICE Parameter parameter(std::int32_t feature) const {
    return {values(feature, 0), noise.rows > 0 ? noise(feature, 0) : 0,
            priors[count_at_most(block_bounds, feature) - 1], *noise_precision};
  }

  /// Adds an entry `x` of a feature whose parameter is `value`.
  template <Role Kind>
  TARE_HOST_DEVICE static void add(const RowState& row, float x, float value, Moments<Kind>& sums) {
    const double h = slope<Kind>(row, x, value);
    const double weighted = row.weight * h;
    sums.terms[0] += weighted * h;
    sums.terms[1] += weighted * row.error;
    if constexpr (Kind == Role::diagonal) {
      const double r = double{x} * x;
      sums.terms[0] += 2 * r * row.weight * row.error;
      sums.terms[2] += r * r * row.weight;
      sums.terms[3] += r * weighted;
    }
  }

  /// The step to the best value, or to a draw from the posterior.
  template <Role Kind>
  TARE_HOST_DEVICE Change solve(const Parameter& old, const Moments<Kind>& sums) const {
    const double curvature = old.noise_precision * sums[0] + old.prior.precision;
    const double gradient =
        old.noise_precision * sums[1] + old.prior.precision * (double{old.value} - old.prior.mean);
    double step = -gradient / curvature;
    if constexpr (Kind == Role::diagonal) {
      if (sums[2] > 0) step = quartic_minimum(sums[2], sums[3], curvature, gradient);
    } else if (noise.rows > 0) {
      step += old.normal / std::sqrt(curvature);
    }
    return {old.value, static_cast<float>(step)};
  }

  /// The state of the row of an entry `x`, brought up to date.
  template <Role Kind>
  TARE_HOST_DEVICE static RowState changed(RowState row, float x, Change change) {
    const float moved = change.step * x;
    row.error += change.step * slope<Kind>(row, x, change.from);
    if constexpr (Kind == Role::diagonal) row.error += moved * moved;
    if constexpr (Kind != Role::linear) row.sum += moved;
    return row;
  }
};

/// Entries of a long column that are summed together.
struct Piece {
  Index owner;  ///< Which of the group's long columns.
  Index begin;
  Index end;
};

/// Features of one field that share no row, by the length of their columns.
struct ColumnGroup {
  static constexpr Index kShortEntries = 32;
  static constexpr Index kMediumEntries = 1024;
  static constexpr Index kPieceEntries = 4096;

  Index field = 0;
  Index whole_entries = 0;  ///< In the short and medium columns, which are never cut.
  Span<const std::int32_t> short_columns;
  Span<const std::int32_t> medium_columns;
  Span<const std::int32_t> long_columns;
  /// Long column i has the pieces [piece_bounds[i], piece_bounds[i + 1]).
  Span<const Index> piece_bounds;
  Span<const Piece> pieces;
};

/// Tasks of one kind, each the work of a block of a GPU. Tasks are numbered through all stages.
struct Stage {
  static constexpr int kThreads = 256;
  static constexpr int kShortLanes = 4;
  static constexpr int kMediumLanes = 32;
  static constexpr int kFieldRows = 4 * kThreads;  ///< In one task of `start_field`.

  /// A long column of one piece is finished where it is summed, and skips the last two.
  enum class Work { start_field, short_columns, medium_columns, sum_pieces, solve, apply_pieces };

  Work work;
  Index after;  ///< Its tasks may touch the rows' states once this many are done.
  ColumnGroup group;
};

/// The stages of one coordinate.
struct Stages {
  Span<const Stage> list;
  Span<const Index> task_bounds;  ///< Stage s has the tasks [task_bounds[s], task_bounds[s + 1]).
  Index tasks = 0;
  Index most_at_once = 0;  ///< The most tasks that need not wait for each other.
  Index most_pieces = 0;   ///< Of a group.
};

/// Splits the features into groups, field by field. Each takes the first group that has none of its
/// rows, so a one-hot field becomes one group. Runs on the host, in O(entries) for each 64 groups.
class ColumnGroups {
 public:
  ColumnGroups(Queue& queue, const SparseSpan& columns, Index rows,
               const std::vector<std::int32_t>& field_bounds);

  const std::vector<ColumnGroup>& groups() const { return groups_; }
  const Stages& stages(Role role) const { return stages_[role == Role::fields ? 1 : 0].view; }

 private:
  struct StoredStages {
    Buffer<Stage> list;
    Buffer<Index> task_bounds;
    Stages view;
  };

  StoredStages plan_stages(Queue& queue, Index field_rows) const;

  Buffer<std::int32_t> features_;
  Buffer<Index> piece_bounds_;
  Buffer<Piece> pieces_;
  std::vector<ColumnGroup> groups_;
  StoredStages stages_[2];
};

/// Updates the parameter of every feature, a group at a time, and the states of their rows. For a
/// column of V, `StartColumn` comes first.
struct UpdateCoordinate {
  Coordinate coordinate;
  Role role = Role::linear;
  const ColumnGroups* groups = nullptr;
  SparseSpan rows;                        ///< Read under `Role::fields` only.
  Span<const std::int32_t> field_bounds;  ///< Likewise.

  /// others = sum, less the part from one field. It holds while that field changes.
  TARE_HOST_DEVICE void start_field(Index field, Index row) const {
    const Index begin = rows.offsets[row];
    const auto features = rows.columns.subspan(begin, rows.offsets[row + 1] - begin);
    float others = coordinate.states[row].sum;
    for (Index i = count_at_most(features, field_bounds[field] - 1);
         i < features.size() && features[i] < field_bounds[field + 1]; ++i) {
      others -= rows.values[begin + i] * coordinate.values(features[i], 0);
    }
    coordinate.states[row].others = others;
  }

  void on_cpu(Queue& queue) const;
  void on_gpu(Queue& queue) const;
};

/// Calls `body` with the role as a compile-time constant.
template <class Body>
void with_role(Role role, const Body& body) {
  if (role == Role::linear) return body(std::integral_constant<Role, Role::linear>{});
  if (role == Role::standard) return body(std::integral_constant<Role, Role::standard>{});
  if (role == Role::fields) return body(std::integral_constant<Role, Role::fields>{});
  body(std::integral_constant<Role, Role::diagonal>{});
}

/// Over rows: sum = x.values.
struct StartColumn {
  SparseSpan rows;
  MatrixSpan<const float> values;
  Span<RowState> states;
  TARE_HOST_DEVICE void operator()(Index row) const {
    float sum = 0;
    for (Index e = rows.offsets[row]; e < rows.offsets[row + 1]; ++e) {
      sum += rows.values[e] * values(rows.columns[e], 0);
    }
    states[row].sum = sum;
  }
};

}  // namespace tare::kernels::fm
