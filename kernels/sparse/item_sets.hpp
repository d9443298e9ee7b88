#pragma once

#include <cstdint>

#include "runtime/dispatch.hpp"

namespace tare::kernels {

/// A set of items for each row: items[offsets[i]] to items[offsets[i + 1] - 1], ascending and
/// perhaps repeated. With no offsets, every set is empty.
struct ItemSets {
  Span<const Index> offsets;
  Span<const std::int32_t> items;

  TARE_HOST_DEVICE Span<const std::int32_t> operator[](Index row) const {
    if (offsets.empty()) return {};
    return items.subspan(offsets[row], offsets[row + 1] - offsets[row]);
  }
};

TARE_HOST_DEVICE inline bool holds(Span<const std::int32_t> ascending, Index item) {
  const Index at_most = count_at_most(ascending, item);
  return at_most > 0 && ascending[at_most - 1] == item;
}

}  // namespace tare::kernels
