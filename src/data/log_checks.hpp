#pragma once

// What a caller's log must satisfy, and how it is joined to another, wherever its rows then go.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "data/device_ratings.hpp"

namespace tare::detail {

/// Throws `InvalidInput` for columns of unequal length, or counts that are not those of the ids.
void check_shape(const RatingsView& log);

/// Throws `InvalidInput` for a row, counted from 0, whose user or item (`what`) is out of range.
[[noreturn]] void refuse_index(Index row, std::int32_t index, const IdSpace& space,
                               std::string_view what);

/// What `kernels::Translate` needs to renumber `from` into `to`; nothing if the numbers stay.
std::optional<std::vector<std::int32_t>> joining_table(const IdSpace& from, const IdSpace& to);

/// For each id of `from`, its index in `to` or `kUnknown`: by text if both have that, else by
/// index.
std::vector<std::int32_t> places_in(const IdSpace& from, const IdSpace& to);

}  // namespace tare::detail
