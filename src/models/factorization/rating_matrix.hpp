#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include "als/als.hpp"
#include "data/device_ratings.hpp"
#include "data/entries.hpp"
#include "parallel/team.hpp"
#include "runtime/feed.hpp"
#include "runtime/reductions.hpp"
#include "sparse/sparse.hpp"

namespace tare::detail {

/// Rows cut into blocks: block b is the rows from starts[b] to before starts[b + 1]. Each process
/// in turn owns `rounds` blocks, of which some may have no rows.
struct RowCuts {
  std::vector<Index> starts;
  Index rounds = 1;

  Index first_row(int process) const { return starts[process * rounds]; }
  int owner_of(Index row) const {
    return static_cast<int>((std::ranges::upper_bound(starts, row) - starts.begin() - 1) / rounds);
  }
};

/// Consecutive rows on the device. Their offsets count from their own first entry.
struct RowBlock {
  Index first;  ///< Counted from this process's first row.
  kernels::WeightedRows rows;
  const kernels::RowOrder* order;
};

/// Sorted entries in host memory, which go through the device a block at a time.
struct StreamedRows {
  struct Block {
    Index first_row;
    Index first_entry;
    Index entries;
    Buffer<Index> offsets;
    kernels::RowOrder order;
  };

  std::vector<Block> blocks;
  kernels::Pinned<std::int32_t> columns;
  kernels::Pinned<float> values;
  kernels::Pinned<float> weights;
};

/// This process's entries, by its own users or by all the items. The users are counted from its
/// first. Columns ascend within a row. The rows are either resident, as one block, or streamed.
struct Orientation {
  // The resident block.
  Buffer<Index> offsets;
  Buffer<std::int32_t> columns;
  Buffer<float> values;
  Buffer<float> weights;
  kernels::RowOrder order;

  Buffer<float> totals;  ///< The total weight of each row, over the entries of all processes.
  Index first = 0;       ///< This process's first row.
  RowCuts cuts;          ///< By user, the blocks of all processes.
  StreamedRows streamed;

  kernels::WeightedRows rows() const { return {offsets, columns, values, weights}; }
  /// Has `use` queue its work on each of this process's blocks that has rows, in order.
  void for_each_block(Queue& queue, const std::function<void(const RowBlock&)>& use) const;
};

/// The entries' positions by user, and by item within each. Those of one pair keep their order.
kernels::Groups group_by_user(Queue& queue, const Entries& entries);

/// One resident block, whose rows are `groups` of the entries.
Orientation orient(Queue& queue, kernels::Groups groups, Span<const std::int32_t> columns,
                   const Entries& entries);

/// One resident block of all the users. Entries of the same pair keep their order.
Orientation sorted_by_user(Queue& queue, const Entries& entries);

/// Both orientations of a log. `Placement::matrix` makes those that are shared or streamed.
struct RatingMatrix {
  RatingMatrix() = default;
  /// A whole log, sorted on the device. `entries` borrows `rows`. With `in_place`, so does
  /// `by_user` if they are in its order already.
  RatingMatrix(Queue& queue, const Entries& rows, bool in_place = false);

  Entries entries;  ///< Empty unless the log is whole.
  Team team;
  Orientation by_user;
  Orientation by_item;
  kernels::Extent weight_range{1, 1};
};

}  // namespace tare::detail
