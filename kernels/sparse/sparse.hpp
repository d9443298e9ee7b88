#pragma once

// Groups rows of a log by user, item or any other small key.

#include <cstdint>

#include "runtime/dispatch.hpp"
#include "runtime/sort.hpp"

namespace tare::kernels {

/// Group g is the rows order[offsets[g]] to order[offsets[g + 1] - 1], in their original order.
struct Groups {
  Buffer<Index> offsets;
  Buffer<Position> order;
};

/// Sorts on the device. Keys are in [0, group_count). Throws `InvalidInput` past `kMostSortedRows`.
Groups group_by(Queue& queue, Span<const std::int32_t> keys, std::int32_t group_count);

/// The `order` of `group_by` alone, at no cost for each group.
Buffer<Position> order_by(Queue& queue, Span<const std::int32_t> keys, std::int32_t group_count);

/// offsets[g] = how many of the ascending `keys` are below g.
struct FindOffsets {
  Span<const std::uint32_t> keys;
  Span<Index> offsets;
  TARE_HOST_DEVICE void operator()(Index g) const { offsets[g] = count_at_most(keys, g - 1); }
};

}  // namespace tare::kernels
