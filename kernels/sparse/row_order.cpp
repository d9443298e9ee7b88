#include <algorithm>

#include "sparse/weighted_rows.hpp"
#include "vector/vector.hpp"

namespace tare::kernels {

RowOrder::RowOrder(Queue& queue, Span<const Index> offsets) : rows(queue, offsets.size() - 1) {
  const Buffer<std::uint32_t> keys(queue, rows.size());
  for_each(queue, rows.size(), LengthKeys{offsets, keys});
  for_each(queue, rows.size(), Sequence{rows});
  run(queue, SortByKey<std::uint32_t>{keys, rows});
  lengths = download(queue, keys);
  for (std::uint32_t& length : lengths) length = ~length;
}

Index RowOrder::count_longer_than(Index length) const {
  const auto is_longer = [=](std::uint32_t other) { return other > length; };
  return std::ranges::partition_point(lengths, is_longer) - lengths.begin();
}

}  // namespace tare::kernels
