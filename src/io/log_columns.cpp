#include "io/log_columns.hpp"

#include <fmt/format.h>

#include "io/readers.hpp"
#include "io/values.hpp"

namespace tare::detail {
namespace {

// Whether most of the column's first cells that are not missing pass `test`.
template <class Test>
bool mostly(const Layout& layout, int column, const Test& test) {
  Index lead = 0;
  for (const std::vector<std::string>& row : layout.sample) {
    if (!is_missing(row[column])) lead += test(row[column]) ? 1 : -1;
  }
  return lead > 0;
}

// A date, or a number as large as the Unix times since 1980.
bool is_moment(std::string_view cell) {
  return parse_number(cell) > 3.2e8 || !std::isnan(parse_date(cell, Spelling::day_first)) ||
         !std::isnan(parse_date(cell, Spelling::month_first));
}

bool is_clock(std::string_view cell) {
  return cell.find(':') != std::string_view::npos && !std::isnan(parse_clock(cell));
}

bool is_bare_date(std::string_view cell) {
  return std::ranges::any_of(
      std::array{Spelling::day_first, Spelling::month_first, Spelling::compact_date},
      [&](Spelling spelling) { return std::fmod(parse_date(cell, spelling), 86'400) == 0; });
}

// Sets the columns that the header names. Returns whether a second one could have had a role.
bool find_by_name(const Layout& layout, LogColumns& columns) {
  bool contested = false;
  for (const Role role : kRoles) {
    const std::optional<int> best = columns[role] = find_role(layout.names, role);
    if (!best) continue;
    std::vector<std::string> others = layout.names;
    others[*best].clear();
    const std::optional<int> rival = find_role(others, role);
    if (!rival) continue;
    // Beside a date, "time" may be the time of day, or a duration.
    if (role == time_role && !mostly(layout, *best, is_moment) &&
        mostly(layout, *rival, is_moment)) {
      columns[role] = rival;
      if (find_clock_column(layout, rival) == best) continue;
    }
    contested = true;
  }
  return contested;
}

LogColumns given_columns(const FileText& text, const Layout& layout) {
  const std::vector<std::string>& given = text.options().log_columns;
  require(
      given.size() >= 2 && given.size() <= kRoles.size() && !given[0].empty() && !given[1].empty(),
      "--log-columns takes the user and item columns, then optionally the value and the time");
  LogColumns columns;
  for (std::size_t role = 0; role < given.size(); ++role) {
    if (given[role].empty()) continue;
    const std::optional<int> column = find_column(layout.names, given[role]);
    require(column.has_value(), "{} has no column {}; its columns are {}", text.name(),
            shown(given[role]), fmt::join(layout.names, ", "));
    require(std::ranges::count(columns, column) == 0, "--log-columns has {} twice",
            shown(given[role]));
    columns[role] = column;
  }
  return columns;
}

}  // namespace

LogColumns find_log_columns(const Sheet& sheet) {
  const FileText& text = sheet.text();
  const Layout& layout = sheet.layout();
  require(!looks_like_libsvm(text), "{} is a libsvm file, and a log of users and items is needed",
          text.name());
  if (!text.options().log_columns.empty()) return given_columns(text, layout);

  LogColumns columns;
  const bool contested = find_by_name(layout, columns);
  const LogColumns named = columns;
  const auto is_free = [&](int column) {
    return column < layout.width() && std::ranges::count(columns, std::optional(column)) == 0;
  };
  const int first = layout.has_row_names() && layout.width() > 2 ? 1 : 0;
  for (const Role role : {user_role, item_role}) {
    for (const int column : {first, first + 1}) {
      if (!columns[role] && is_free(column)) columns[role] = column;
    }
    require(columns[role].has_value(),
            "{} has no {} column; its columns are {}. Give --log-columns, or --separator if they "
            "are cut wrongly",
            text.name(), kRoleNames[role], fmt::join(layout.names, ", "));
  }

  const int third = first + 2;
  const int fourth = first + 3;
  if (is_free(third) && mostly(layout, third, is_moment)) {
    if (!columns[time_role]) columns[time_role] = third;
  } else if (is_free(third) && !columns[value_role]) {
    if (!layout.has_header || mostly(layout, third, is_value)) columns[value_role] = third;
  }
  if (is_free(fourth) && mostly(layout, fourth, layout.has_header ? is_moment : is_value)) {
    if (!columns[time_role]) {
      columns[time_role] = fourth;
    } else if (!columns[value_role] && !layout.has_header) {
      columns[value_role] = fourth;
    }
  }

  const bool as_usual =
      columns[time_role] == fourth || (!columns[time_role] && layout.width() <= 3);
  if (layout.has_header ? contested || columns != named : !as_usual) {
    std::vector<std::string> choices;
    for (const Role role : kRoles) {
      if (!columns[role]) continue;
      choices.push_back(
          fmt::format("{} as the {}", shown(layout.names[*columns[role]]), kRoleNames[role]));
    }
    text.warn(fmt::format("{}: taking column {}; --log-columns chooses others", text.name(),
                          fmt::join(choices, ", ")));
  }
  return columns;
}

std::optional<int> find_clock_column(const Layout& layout, std::optional<int> time_column) {
  if (!time_column || *time_column + 1 == layout.width()) return std::nullopt;
  const bool paired =
      mostly(layout, *time_column + 1, is_clock) && mostly(layout, *time_column, is_bare_date);
  return paired ? std::optional(*time_column + 1) : std::nullopt;
}

bool names_log_columns(const FileText& text) {
  if (!text.options().log_columns.empty()) return true;
  const Layout layout = detect_layout(text, InDoubt::header);
  return find_role(layout.names, user_role) && find_role(layout.names, item_role);
}

}  // namespace tare::detail
