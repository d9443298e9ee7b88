#include "models/factorization/rating_matrix.hpp"

#include <algorithm>
#include <utility>

#include "dense/dense.hpp"
#include "factors/factors.hpp"
#include "sparse/sparse.hpp"
#include "vector/vector.hpp"

namespace tare::detail {
namespace {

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

}  // namespace

Orientation orient(Queue& queue, Groups groups, Span<const std::int32_t> columns,
                   const Entries& entries) {
  Orientation side{.offsets = std::move(groups.offsets),
                   .columns = gathered(queue, columns, groups.order),
                   .values = gathered(queue, entries.values, groups.order),
                   .weights = gathered(queue, entries.weights, groups.order)};
  side.totals = Buffer<float>(queue, side.rows().rows());
  run(queue, kernels::SumRowWeights{side.rows(), side.totals});
  side.order = kernels::RowOrder(queue, side.offsets);
  side.cuts.starts = {0, side.totals.size()};
  return side;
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
  return orient(queue, group_by_user(queue, entries), entries.items, entries);
}

// All sorting comes before the gathers, so that its workspace is free again by then.
RatingMatrix::RatingMatrix(Queue& queue, const Entries& rows) : entries(rows) {
  Groups users = group_by_user(queue, rows);
  Groups items = regroup(queue, rows.items, rows.item_count, users.order);
  by_user = orient(queue, std::move(users), rows.items, rows);
  by_item = orient(queue, std::move(items), rows.users, rows);
  weight_range = weight_range_of(queue, rows);
}

}  // namespace tare::detail
