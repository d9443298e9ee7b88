#pragma once

// How much memory the host has for this process, and large arrays in it.

#include <cstddef>
#include <vector>

namespace tare::detail {

inline constexpr double kMebibyte = 1 << 20;

/// The less of `kernels::machine_memory()` and the address space that is left.
double usable_memory();

/// Asks for huge pages where the system has them, which makes first touches several times cheaper.
void prefer_huge_pages(void* start, std::size_t bytes);

template <class T>
void allocate(std::vector<T>& column, std::size_t size) {
  column.reserve(size);
  prefer_huge_pages(column.data(), size * sizeof(T));
  column.resize(size);
}

}  // namespace tare::detail
