#pragma once

#include <cstdint>

#include "tare/ratings.hpp"

#include "core/device.hpp"

namespace tare::detail {

/// The users or the items that other logs are joined to. `ids` may be null.
struct IdSpace {
  const Ids* ids = nullptr;
  std::int32_t count = 0;
};

inline IdSpace users_of(const RatingsView& log) { return {log.user_ids, log.user_count}; }
inline IdSpace items_of(const RatingsView& log) { return {log.item_ids, log.item_count}; }
inline IdSpace space_of(const Ids& ids) { return {&ids, ids.size()}; }

/// The space's text ids, or its indices as text if it has none.
Ids ids_of(const IdSpace& space);

/// A checked log in a queue's memory. Times are left to the few callers that need them.
struct DeviceRatings {
  /// Throws `InvalidInput` for columns of unequal length, an index out of range, or a value that
  /// is not finite.
  DeviceRatings(Queue& queue, const RatingsView& log);
  /// As above, with the rows renumbered into other spaces; `kUnknown` marks those not in them.
  DeviceRatings(Queue& queue, const RatingsView& log, const IdSpace& user_space,
                const IdSpace& item_space);

  Index size() const { return users.size(); }

  Resident<std::int32_t> users;
  Resident<std::int32_t> items;
  Resident<float> values;
  std::int32_t user_count;
  std::int32_t item_count;
};

}  // namespace tare::detail
