#pragma once

// Sorting and scanning: CUB on a GPU, threads on the CPU.

#include <cstdint>
#include <cstring>

#include "runtime/queue.hpp"
#include "runtime/span.hpp"

namespace tare::kernels {

/// A row's place in a sorted order. 32 bits halve a sort's traffic, and bound its length.
using Position = std::uint32_t;
inline constexpr Index kMostSortedRows = 0xffffffff;

/// Sorts `keys` ascending and moves `values` with them. Stable. Keys are `uint32_t` or `uint64_t`
/// and below 2^bits. `values` may be empty. Needs a second copy of both arrays.
template <class Key>
struct SortByKey {
  Span<Key> keys;
  Span<Position> values;
  int bits = 8 * sizeof(Key);

  void on_cpu(Queue& queue) const;
  void on_gpu(Queue& queue) const;
};

/// Replaces each value by the sum of those before it.
struct ExclusiveScan {
  Span<Index> values;

  void on_cpu(Queue& queue) const;
  void on_gpu(Queue& queue) const;
};

/// A key that sorts as `value` does.
TARE_HOST_DEVICE inline std::uint64_t ordered_key(double value) {
  std::uint64_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return bits >> 63 != 0 ? ~bits : bits | 1ULL << 63;
}

TARE_HOST_DEVICE inline std::uint32_t ordered_key(float value) {
  std::uint32_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return bits >> 31 != 0 ? ~bits : bits | 1U << 31;
}

}  // namespace tare::kernels
