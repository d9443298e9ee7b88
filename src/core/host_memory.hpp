#pragma once

// How much memory the host has for this process, and large arrays in it. Fresh memory costs more to
// map and to zero than to fill, so neither is left to one thread.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "tare/view.hpp"

namespace tare::detail {

inline constexpr double kMebibyte = 1 << 20;

/// The less of `kernels::machine_memory()` and the address space that is left.
double usable_memory();

/// Has the system map memory whose contents do not matter yet, from `threads` threads.
void map_pages(int threads, void* start, std::size_t bytes);

/// Gives an empty vector mapped room for `size` elements. It stays empty.
template <class T>
void make_room(int threads, std::vector<T>& column, std::size_t size) {
  column.reserve(size);
  map_pages(threads, column.data(), size * sizeof(T));
}

/// An array on the host that `fill(T*)` writes in full, and that nothing zeroes first.
template <class T, class Fill>
Array<T> filled_array(int threads, std::int64_t size, const Fill& fill) {
  std::shared_ptr<T[]> elements = std::make_unique_for_overwrite<T[]>(size);
  map_pages(threads, elements.get(), size * sizeof(T));
  fill(elements.get());
  const View<T> view(elements.get(), size);
  return {view, std::move(elements)};
}

}  // namespace tare::detail
