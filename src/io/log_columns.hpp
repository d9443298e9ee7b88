#pragma once

#include <array>
#include <optional>

#include "io/column_names.hpp"
#include "io/sheet.hpp"

namespace tare::detail {

/// The column of each `Role`. The user's and the item's are always set.
using LogColumns = std::array<std::optional<int>, kRoles.size()>;

/// From the options, or else by name, or else by position. Warns of a guess that could be wrong.
LogColumns find_log_columns(const Sheet& sheet);

/// The column after a time column of dates, if it holds their times of day.
std::optional<int> find_clock_column(const Layout& layout, std::optional<int> time_column);

}  // namespace tare::detail
