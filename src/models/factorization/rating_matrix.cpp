#include "models/factorization/rating_matrix.hpp"

#include <algorithm>
#include <utility>

#include "dense/dense.hpp"
#include "factors/factors.hpp"
#include "sparse/grouped_rows.hpp"
#include "sparse/sparse.hpp"
#include "vector/vector.hpp"

namespace tare::detail {
namespace {

using kernels::GroupedRows;
using kernels::GroupEntries;
using kernels::Groups;
using kernels::Position;

// Groups by `keys`, breaking ties by the place that a row has in `order`.
Groups regroup(Queue& queue, Span<const std::int32_t> keys, std::int32_t count,
               Span<const Position> order) {
  Groups groups = group_by(queue, gathered(queue, keys, order), count);
  groups.order = gathered<Position>(queue, order, groups.order);
  return groups;
}

// Two blocks' worth of a streamed array on the device. An empty array stays empty.
template <class T>
class BlockSlots {
 public:
  BlockSlots(Queue& queue, std::span<const T> all, Index most_entries)
      : queue_(queue), all_(all), storage_(queue, all.empty() ? 0 : 2 * most_entries) {}

  Span<T> at(const StreamedRows::Block& block, int slot) const {
    if (all_.empty()) return {};
    return storage_.subspan(slot * storage_.size() / 2, block.entries);
  }

  void fetch(const StreamedRows::Block& block, int slot) const {
    if (all_.empty()) return;
    prefetch(queue_, all_.subspan(block.first_entry, block.entries), at(block, slot));
  }

 private:
  Queue& queue_;
  std::span<const T> all_;
  Buffer<T> storage_;
};

void stream_blocks(Queue& queue, const StreamedRows& rows,
                   const std::function<void(const RowBlock&)>& use) {
  const Index most =
      std::ranges::max_element(rows.blocks, {}, &StreamedRows::Block::entries)->entries;
  const BlockSlots<std::int32_t> columns(queue, rows.columns, most);
  const BlockSlots<float> values(queue, rows.values, most);
  const BlockSlots<float> weights(queue, rows.weights, most);
  feed(
      queue, std::ssize(rows.blocks),
      [&](Index number, int slot) {
        columns.fetch(rows.blocks[number], slot);
        values.fetch(rows.blocks[number], slot);
        weights.fetch(rows.blocks[number], slot);
      },
      [&](Index number, int slot) {
        const StreamedRows::Block& block = rows.blocks[number];
        use({block.first_row,
             {block.offsets, columns.at(block, slot), values.at(block, slot),
              weights.at(block, slot)},
             &block.order});
      });
}

Orientation resident_block(Queue& queue, GroupedRows rows) {
  Orientation side{.offsets = std::move(rows.offsets),
                   .columns = std::move(rows.columns),
                   .values = std::move(rows.values),
                   .weights = std::move(rows.weights)};
  side.totals = Buffer<float>(queue, side.rows().rows());
  run(queue, kernels::SumRowWeights{side.rows(), side.totals});
  side.order = kernels::RowOrder(queue, side.offsets);
  side.cuts.starts = {0, side.totals.size()};
  return side;
}

// Grouping keeps the order within a group, so the columns of a transpose ascend.
GroupedRows rows_by_user(Queue& queue, const Entries& entries) {
  const GroupedRows by_item =
      run(queue, GroupEntries{entries.items,
                              entries.item_count,
                              {{}, entries.users, entries.values, entries.weights}});
  return run(queue, GroupEntries::transposing(by_item.rows(), entries.user_count));
}

// A buffer that has no queue frees nothing. No one writes to the entries of a `RatingMatrix`.
template <class T>
Buffer<T> borrowed(Span<const T> values) {
  Buffer<T> buffer;
  static_cast<Span<T>&>(buffer) = {const_cast<T*>(values.data()), values.size()};
  return buffer;
}

GroupedRows rows_as_they_are(Queue& queue, const Entries& sorted, bool in_place) {
  kernels::require_sortable(sorted.size());
  const auto take = [&](auto values) { return in_place ? borrowed(values) : clone(queue, values); };
  GroupedRows rows{{queue, Index{sorted.user_count} + 1},
                   take(sorted.items),
                   take(sorted.values),
                   take(sorted.weights)};
  const Span<const std::uint32_t> users(reinterpret_cast<const std::uint32_t*>(sorted.users.data()),
                                        sorted.size());
  for_each(queue, rows.offsets.size(), kernels::FindOffsets{users, rows.offsets});
  return rows;
}

}  // namespace

Orientation orient(Queue& queue, Groups groups, Span<const std::int32_t> columns,
                   const Entries& entries) {
  return resident_block(queue, {std::move(groups.offsets), gathered(queue, columns, groups.order),
                                gathered(queue, entries.values, groups.order),
                                gathered(queue, entries.weights, groups.order)});
}

Groups group_by_user(Queue& queue, const Entries& entries) {
  return regroup(queue, entries.users, entries.user_count,
                 order_by(queue, entries.items, entries.item_count));
}

void Orientation::for_each_block(Queue& queue,
                                 const std::function<void(const RowBlock&)>& use) const {
  if (!streamed.blocks.empty()) return stream_blocks(queue, streamed, use);
  if (offsets.size() > 1) use({0, rows(), &order});
}

Orientation sorted_by_user(Queue& queue, const Entries& entries) {
  // A request has a few entries, and must not pay for each item of the catalogue.
  if (entries.size() < entries.item_count) {
    return orient(queue, group_by_user(queue, entries), entries.items, entries);
  }
  return resident_block(queue, rows_by_user(queue, entries));
}

RatingMatrix::RatingMatrix(Queue& queue, const Entries& rows, bool in_place)
    : entries(rows),
      by_user(resident_block(queue, kernels::in_order(queue, {rows.users, rows.items})
                                        ? rows_as_they_are(queue, rows, in_place)
                                        : rows_by_user(queue, rows))),
      by_item(resident_block(
          queue, run(queue, GroupEntries::transposing(by_user.rows(), rows.item_count)))),
      weight_range(weight_range_of(queue, rows)) {}

}  // namespace tare::detail
