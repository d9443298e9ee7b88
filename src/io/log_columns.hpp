#pragma once

// Which columns of a log, or of a list of edges, ids or weights, are wanted.

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "io/layout.hpp"

namespace tare::detail {

/// What a column of a log holds, in the order of a log with no header. An edge's source, target and
/// weight take the first three.
enum Role { user_role, item_role, value_role, time_role };
inline constexpr std::array kRoles = {user_role, item_role, value_role, time_role};
inline constexpr std::array<std::string_view, 4> kRoleNames = {"user", "item", "rating", "time"};

/// The column with the likeliest of the usual names for `role`, in any case and punctuation.
std::optional<int> find_role(std::span<const std::string> names, Role role, Kind kind = Kind::log);

/// The column with this name or number from 1, by the rule of `Table::find`.
std::optional<int> find_column(std::span<const std::string> names, std::string_view wanted);
/// Likewise for many, of which those that are absent are left out.
std::vector<int> find_columns(std::span<const std::string> names,
                              std::span<const std::string> wanted);

/// The column that is called id, or else the items', or else the users'.
std::optional<int> names_ids(std::span<const std::string> names);

/// The column of each `Role`. The user's and the item's are always set.
using LogColumns = std::array<std::optional<int>, kRoles.size()>;

/// From the options, or else by name, or else by position. Refuses if others would do as well.
LogColumns find_log_columns(const FileText& text, const Layout& layout);

/// Those that a log is read from, which leaves out values that are ignored.
LogColumns find_read_columns(const FileText& text, const Layout& layout);
/// What a row of the log takes in memory.
inline double row_bytes(const LogColumns& columns) {
  return 8 + (columns[value_role] ? 4 : 0) + (columns[time_role] ? 8 : 0);
}

/// The column after a time column of dates, if it holds their times of day.
std::optional<int> find_clock_column(const Layout& layout, std::optional<int> time_column);

/// Whether `text_columns` keeps each column as text. `order` has the columns as the table will, and
/// `first` is the first that is no index.
std::vector<bool> find_text_columns(const FileText& text, const Layout& layout,
                                    const std::vector<int>& order, int first);

int find_id_column(const FileText& text, const Layout& layout);
/// Those of the weights, and if the file has them the users' and the items'.
std::array<std::optional<int>, 3> find_weight_columns(const FileText& text, const Layout& layout);

}  // namespace tare::detail
