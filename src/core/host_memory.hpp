#pragma once

// How much memory the host has for this process, and large arrays in it.

#include <cstddef>
#include <filesystem>
#include <vector>

namespace tare::detail {

inline constexpr double kMebibyte = 1 << 20;

/// The least of the machine's memory, the address space that is left, and `control_group_limit()`.
double usable_memory();

/// The least memory limit, in bytes, of this process's control group and those above it, in version
/// 1 or 2; infinity if none can be read. /proc and /sys are looked for under `root`.
double control_group_limit(const std::filesystem::path& root = "/");

/// Asks for huge pages where the system has them, which makes first touches several times cheaper.
void prefer_huge_pages(void* start, std::size_t bytes);

template <class T>
void allocate(std::vector<T>& column, std::size_t size) {
  column.reserve(size);
  prefer_huge_pages(column.data(), size * sizeof(T));
  column.resize(size);
}

}  // namespace tare::detail
