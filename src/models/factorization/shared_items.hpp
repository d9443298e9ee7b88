#pragma once

// The items' half of a sweep when the users are split between processes. Every process holds all
// the items, and of each item's entries those of its own users. Only sums by item cross the
// network, so its traffic does not grow with the users or the ratings.

#include "models/factorization/als.hpp"

namespace tare::detail {

/// Leaves the same `items` on every process. `rows` has the same blocks on all, and its columns are
/// rows of `users`. Each step of conjugate gradients sums a vector for each item over the
/// processes; exact solves take such steps until only rounding is left. Coordinate descent sums two
/// numbers for each item and coordinate, and reads the entries once for each coordinate.
void update_shared_items(Queue& queue, const Team& team, const Objective& objective,
                         const Orientation& rows, const Side& users, const Side& items,
                         const AlsSettings& settings);

/// What that holds on the device, beside a float for each entry of a block.
Index shared_items_bytes(Index items, Index stride, Index block_entries);

}  // namespace tare::detail
