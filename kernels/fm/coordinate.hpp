#pragma once

// A pass of ALS or Gibbs sampling over all features. Those that share no row go in parallel.

#include <cstdint>
#include <vector>

#include "fm/panel.hpp"

namespace tare::kernels::fm {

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
  Index previous_field = 0;  ///< That of the group before, or this one's if it is the first.
  Index whole_entries = 0;   ///< In the short and medium columns, which are never cut.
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

/// The stages of one panel.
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
  const Stages& stages(bool masked) const { return stages_[masked ? 1 : 0].view; }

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

/// Updates a panel's parameters of every feature, a group at a time, and the states of their rows.
/// `StartPanel` comes first, unless the panel has only w.
struct UpdatePanel {
  Panel panel;
  const ColumnGroups* groups = nullptr;
  SparseSpan rows;  ///< Read under the field mask only.

  /// Takes the group's field out of a row's sums, and puts the previous field back.
  template <int Width>
  TARE_HOST_DEVICE void start_field(const ColumnGroup& group, Index row) const {
    const Span<const std::int32_t> bounds = panel.shape.field_bounds;
    const Index begin = rows.offsets[row];
    const auto features = rows.columns.subspan(begin, rows.offsets[row + 1] - begin);
    Pack<Width> change;
    for (Index i = count_at_most(features, bounds[group.previous_field] - 1);
         i < features.size() && features[i] < bounds[group.field + 1]; ++i) {
      const float x = (features[i] < bounds[group.field] ? 1.0F : -1.0F) * rows.values[begin + i];
      const auto v = PlainAccess::load<Width>(panel.factors(features[i]), Width);
      for (int t = 0; t < Width; ++t) change.at[t] += x * v.at[t];
    }
    PlainAccess::add(&panel.sums[row * Width], Width, change);
  }

  void on_cpu(Queue& queue) const;
  void on_gpu(Queue& queue) const;
};

}  // namespace tare::kernels::fm
