#include <algorithm>
#include <bit>
#include <utility>

#include <fmt/core.h>

#include "tare/error.hpp"

#include "sparse/grouped_rows.hpp"
#include "sparse/sparse.hpp"
#include "vector/vector.hpp"

namespace tare::kernels {
namespace {

struct SortedKeys {
  Buffer<std::uint32_t> keys;
  Buffer<Position> order;
};

SortedKeys sort_keys(Queue& queue, Span<const std::int32_t> keys, std::int32_t group_count) {
  require_sortable(keys.size());
  SortedKeys sorted{{queue, keys.size()}, {queue, keys.size()}};
  queue.copy(sorted.keys.data(), keys.data(), keys.bytes());
  for_each(queue, keys.size(), Sequence{sorted.order});
  const auto last_key = static_cast<std::uint32_t>(std::max(group_count - 1, 1));
  const auto bits = static_cast<int>(std::bit_width(last_key));
  run(queue, SortByKey<std::uint32_t>{sorted.keys, sorted.order, bits});
  return sorted;
}

}  // namespace

void require_sortable(Index rows) {
  if (rows <= kMostSortedRows) return;
  throw InvalidInput(
      fmt::format("there are {} rows, and one device takes at most {}", rows, kMostSortedRows));
}

Groups group_by(Queue& queue, Span<const std::int32_t> keys, std::int32_t group_count) {
  SortedKeys sorted = sort_keys(queue, keys, group_count);
  Groups groups{{queue, Index{group_count} + 1}, std::move(sorted.order)};
  for_each(queue, groups.offsets.size(), FindOffsets{sorted.keys, groups.offsets});
  return groups;
}

Buffer<Position> order_by(Queue& queue, Span<const std::int32_t> keys, std::int32_t group_count) {
  return sort_keys(queue, keys, group_count).order;
}

}  // namespace tare::kernels
