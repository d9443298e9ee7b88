#pragma once

// Passes over long arrays whose workspace must fit what the memory limit leaves.

#include <algorithm>

#include "core/device.hpp"

namespace tare::detail {

/// Calls `body(first, count)` on consecutive slices of `size` things, each of which needs
/// `bytes_each` of workspace.
template <class Body>
void in_slices(const Queue& queue, Index size, Index bytes_each, const Body& body,
               std::size_t most_bytes = 256 << 20) {
  const auto room = static_cast<Index>(queue.workspace_bytes(most_bytes));
  const Index step = std::max<Index>(room / bytes_each, 1);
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

}  // namespace tare::detail
