#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "fm/coordinate.hpp"

namespace tare::kernels::fm {
namespace {

using Features = std::vector<std::int32_t>;

struct Pattern {
  std::vector<Index> offsets;
  std::vector<std::int32_t> rows;

  std::span<const std::int32_t> rows_of(std::int32_t feature) const {
    return {rows.data() + offsets[feature], rows.data() + offsets[feature + 1]};
  }
};

// First-fit colouring, 64 groups a round. A row's word marks the groups that already have it; all
// words are 0 before and after.
std::vector<Features> colour(const Pattern& pattern, Features waiting,
                             std::vector<std::uint64_t>& words) {
  constexpr std::uint64_t kFull = ~std::uint64_t{0};
  std::vector<Features> groups;
  while (!waiting.empty()) {
    const std::size_t first = groups.size();
    Features deferred;
    for (const std::int32_t feature : waiting) {
      std::uint64_t taken = 0;
      for (const std::int32_t row : pattern.rows_of(feature)) {
        taken |= words[row];
        if (taken == kFull) break;
      }
      if (taken == kFull) {
        deferred.push_back(feature);
        continue;
      }
      const int free = std::countr_one(taken);
      for (const std::int32_t row : pattern.rows_of(feature)) words[row] |= 1ULL << free;
      if (first + free == groups.size()) groups.emplace_back();
      groups[first + free].push_back(feature);
    }
    for (std::size_t group = first; group < groups.size(); ++group) {
      for (const std::int32_t feature : groups[group]) {
        for (const std::int32_t row : pattern.rows_of(feature)) words[row] = 0;
      }
    }
    waiting = std::move(deferred);
  }
  return groups;
}

// Where a group lies in the arrays of all groups, before they are on the device.
struct Placement {
  Index field;
  Index whole_entries;
  Index feature_bounds[4];  // Of its short, medium and long columns.
  Index first_bound;
  Index first_piece;
  Index pieces;
};

struct Plan {
  Features features;
  std::vector<Index> piece_bounds;
  std::vector<Piece> pieces;
  std::vector<Placement> placements;

  void add(const Pattern& pattern, Index field, const Features& group) {
    Placement placed{
        field, 0, {std::ssize(features)}, std::ssize(piece_bounds), std::ssize(pieces)};
    for (int size = 0; size < 3; ++size) {
      for (const std::int32_t feature : group) {
        const Index length = std::ssize(pattern.rows_of(feature));
        const int own = length <= ColumnGroup::kShortEntries    ? 0
                        : length <= ColumnGroup::kMediumEntries ? 1
                                                                : 2;
        if (own != size) continue;
        features.push_back(feature);
        if (own < 2) placed.whole_entries += length;
      }
      placed.feature_bounds[size + 1] = std::ssize(features);
    }
    piece_bounds.push_back(0);
    for (Index i = placed.feature_bounds[2]; i < placed.feature_bounds[3]; ++i) {
      const Index end = pattern.offsets[features[i] + 1];
      for (Index e = pattern.offsets[features[i]]; e < end; e += ColumnGroup::kPieceEntries) {
        pieces.push_back(
            {i - placed.feature_bounds[2], e, std::min(end, e + ColumnGroup::kPieceEntries)});
      }
      piece_bounds.push_back(std::ssize(pieces) - placed.first_piece);
    }
    placed.pieces = piece_bounds.back();
    placements.push_back(placed);
  }
};

}  // namespace

ColumnGroups::ColumnGroups(Queue& queue, const SparseSpan& columns, Index rows,
                           const std::vector<std::int32_t>& field_bounds) {
  const Pattern pattern{download(queue, columns.offsets), download(queue, columns.columns)};
  std::vector<std::uint64_t> words(rows);
  Plan plan;
  for (Index field = 0; field + 1 < std::ssize(field_bounds); ++field) {
    Features members(field_bounds[field + 1] - field_bounds[field]);
    std::iota(members.begin(), members.end(), field_bounds[field]);
    for (const Features& group : colour(pattern, std::move(members), words)) {
      plan.add(pattern, field, group);
    }
  }

  features_ = upload(queue, plan.features);
  piece_bounds_ = upload(queue, plan.piece_bounds);
  pieces_ = upload(queue, plan.pieces);
  for (const Placement& placed : plan.placements) {
    const Index* bounds = placed.feature_bounds;
    const auto of_size = [&](int size) {
      return features_.subspan(bounds[size], bounds[size + 1] - bounds[size]);
    };
    groups_.push_back({placed.field, groups_.empty() ? placed.field : groups_.back().field,
                       placed.whole_entries, of_size(0), of_size(1), of_size(2),
                       piece_bounds_.subspan(placed.first_bound, of_size(2).size() + 1),
                       pieces_.subspan(placed.first_piece, placed.pieces)});
  }
  if (!queue.on_gpu()) return;
  stages_[0] = plan_stages(queue, 0);
  stages_[1] = plan_stages(queue, rows);
}

// Each field starts with a pass over `field_rows` rows.
ColumnGroups::StoredStages ColumnGroups::plan_stages(Queue& queue, Index field_rows) const {
  using enum Stage::Work;
  std::vector<Stage> list;
  std::vector<Index> bounds{0};
  Stages view;
  Index field = -1;
  for (const ColumnGroup& group : groups_) {
    const auto add = [&](Stage::Work work, Index tasks, Index after) {
      if (tasks == 0) return;
      list.push_back({work, after, group});
      bounds.push_back(bounds.back() + tasks);
      view.most_at_once = std::max(view.most_at_once, bounds.back() - after);
    };
    const auto blocks_for = [](Index threads) { return ceil_div(threads, Stage::kThreads); };
    if (std::exchange(field, group.field) != group.field) {
      add(start_field, ceil_div(field_rows, Stage::kFieldRows), bounds.back());
    }
    // The longest tasks go first.
    const Index before = bounds.back();
    add(sum_pieces, group.pieces.size(), before);
    add(medium_columns, blocks_for(group.medium_columns.size() * Stage::kMediumLanes), before);
    add(short_columns, blocks_for(group.short_columns.size() * Stage::kShortLanes), before);
    if (group.pieces.size() == group.long_columns.size()) continue;
    add(solve, group.long_columns.size(), bounds.back());
    add(apply_pieces, group.pieces.size(), bounds.back());
    view.most_pieces = std::max(view.most_pieces, group.pieces.size());
  }
  view.tasks = bounds.back();
  StoredStages stored{upload(queue, list), upload(queue, bounds), view};
  stored.view.list = stored.list;
  stored.view.task_bounds = stored.task_bounds;
  return stored;
}

}  // namespace tare::kernels::fm
