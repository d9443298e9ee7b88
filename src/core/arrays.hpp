#pragma once

// Small steps on arrays in a queue's memory.

#include <algorithm>
#include <string_view>

#include "core/checks.hpp"
#include "vector/vector.hpp"

namespace tare::detail {

/// How many things, each of which needs `bytes_each` of workspace, fit in what the memory limit
/// leaves of `most_bytes`. At least 1.
inline Index slice_size(const Queue& queue, Index bytes_each, std::size_t most_bytes) {
  return std::max<Index>(static_cast<Index>(queue.workspace_bytes(most_bytes)) / bytes_each, 1);
}

/// Calls `body(first, count)` on consecutive such slices of `size` things.
template <class Body>
void in_slices(const Queue& queue, Index size, Index bytes_each, const Body& body,
               std::size_t most_bytes = 256 << 20) {
  const Index step = slice_size(queue, bytes_each, most_bytes);
  for (Index first = 0; first < size; first += step) body(first, std::min(step, size - first));
}

/// Likewise where a slice costs little more than its things do, so that the pass adds next to
/// nothing to the peak of memory.
template <class Body>
void in_small_slices(const Queue& queue, Index size, Index bytes_each, const Body& body) {
  const std::size_t most_bytes = std::max<Index>(size * bytes_each / 32, 2 << 20);
  in_slices(queue, size, bytes_each, body, std::min<std::size_t>(most_bytes, 256 << 20));
}

/// A part of an array that may be absent. An empty one stays empty.
template <class T>
Span<T> part_of(Span<T> values, Index first, Index count) {
  return values.empty() ? values : values.subspan(first, count);
}

template <class T>
View<T> part_of(View<T> values, Index first, Index count) {
  return values.empty() ? values : View<T>(values.data() + first, count, values.memory());
}

/// The array itself if it is on the host, and otherwise a copy there.
template <class T>
View<T> host_view(const View<T>& values) {
  return values.memory() == Memory::host ? values : View<T>(values.to_vector());
}

/// Replaces an array by a copy in the queue's memory, unless it is there.
template <class T>
void move_to(Queue& queue, Array<T>& array) {
  if (array.empty() || array.memory() == memory_of(queue)) return;
  array = publish(queue, clone(queue, Resident<T>(queue, array)));
}

inline Buffer<float> ones(Queue& queue, Index size) {
  Buffer<float> values(queue, size);
  for_each(queue, size, kernels::Fill<float>{values, 1});
  return values;
}

/// Sorts `keys`, which are below 2^bits, and returns the place that each came from. Throws
/// `InvalidInput`, which calls them `what`, if there are too many.
template <class Key>
Buffer<kernels::Position> sort_rows(Queue& queue, Span<Key> keys, int bits,
                                    std::string_view what = "rows") {
  require(keys.size() <= kernels::kMostSortedRows,
          "there are {} {}, and one device takes at most {}", keys.size(), what,
          kernels::kMostSortedRows);
  Buffer<kernels::Position> order(queue, keys.size());
  for_each(queue, keys.size(), kernels::Sequence{order});
  run(queue, kernels::SortByKey<Key>{keys, order, bits});
  return order;
}

}  // namespace tare::detail
