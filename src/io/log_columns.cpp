#include "io/log_columns.hpp"

#include <fmt/format.h>

#include "data/column_index.hpp"
#include "io/values.hpp"

namespace tare::detail {
namespace {

// For each role, the likeliest first.
constexpr std::array<std::string_view, 4> kUsualNames = {
    "user uid customer cust member visitor reviewer client account username",
    "item iid movie product artist song track book isbn asin film article business anime game "
    "video sku",
    "rating ratings bookrating stars score overall value count plays playcount clicks quantity "
    "weight label clicked liked",
    "time timestamp ts datetime date unixtime timestampms ratedat createdat eventtime ratingdate "
    "unixreviewtime"};
constexpr std::array<std::string_view, 4> kEdgeNames = {"source src from", "target dst to",
                                                        "weight", ""};

// "User-ID", "userId" and "user_id:token" all become "user".
std::string stem_of(std::string_view name) {
  std::string stem = lowered(name.substr(0, std::min(name.find(":token"), name.find(":float"))));
  std::erase_if(stem, [](char byte) { return !is_letter(byte) && !is_digit(byte); });
  for (const std::string_view suffix : {"id", "ids", "idx", "index"}) {
    if (stem.size() > suffix.size() + 1 && stem.ends_with(suffix)) {
      return stem.substr(0, stem.size() - suffix.size());
    }
  }
  return stem;
}

// Whether most of the column's first cells that are not missing pass `test`.
template <class Test>
bool mostly(const Layout& layout, int column, const Test& test) {
  Index lead = 0;
  for (const std::vector<std::string>& row : layout.sample) {
    if (column < layout.width() && !is_missing(row[column])) lead += test(row[column]) ? 1 : -1;
  }
  return lead > 0;
}

// A date, or a number as large as the Unix times since 1980.
bool is_moment(std::string_view cell) { return parse_number(cell) > 3.2e8 || spells_date(cell); }

bool is_clock(std::string_view cell) {
  return cell.find(':') != std::string_view::npos && !std::isnan(parse_clock(cell));
}

bool is_bare_date(std::string_view cell) {
  return std::ranges::any_of(
      std::array{Spelling::day_first, Spelling::month_first, Spelling::compact_date},
      [&](Spelling spelling) { return std::fmod(parse_date(cell, spelling), 86'400) == 0; });
}

LogColumns given_columns(const FileText& text, const Layout& layout) {
  const std::vector<std::string>& given = text.options().log_columns;
  require(
      given.size() >= 2 && given.size() <= kRoles.size() && !given[0].empty() && !given[1].empty(),
      "`log_columns` takes the user and item columns, then optionally the value and the time");
  LogColumns columns;
  for (std::size_t role = 0; role < given.size(); ++role) {
    if (given[role].empty()) continue;
    const std::optional<int> column = find_column(layout.names, given[role]);
    require(column.has_value(), "{} has no column {}; its columns are {}", text.name(),
            shown(given[role]), fmt::join(layout.names, ", "));
    require(std::ranges::count(columns, column) == 0, "`log_columns` has {} twice",
            shown(given[role]));
    columns[role] = column;
  }
  return columns;
}

// Of two usual names, the role's own wins, and "movieId" does over "movie".
std::optional<int> named_column(const FileText& text, const Layout& layout, Role role) {
  const std::optional<int> best = find_role(layout.names, role);
  if (!best) return {};
  std::vector<std::string> others = layout.names;
  others[*best].clear();
  const std::optional<int> rival = find_role(others, role);
  if (!rival || (role >= value_role && !mostly(layout, *rival, is_value))) return best;
  // Beside a date, "time" may be the time of day, or a duration.
  if (role == time_role && !mostly(layout, *best, is_moment) && mostly(layout, *rival, is_moment)) {
    return rival;
  }
  const std::string stem = stem_of(layout.names[*best]);
  require(stem.starts_with(kRoleNames[role]) || stem == stem_of(others[*rival]),
          "{}: the {} may be the column {} or {}; give `log_columns`", text.name(),
          kRoleNames[role], shown(layout.names[*best]), shown(others[*rival]));
  return best;
}

// Whether the first column may be pandas' index, with ids in the next two. Cells that are all
// alike, or have fractions, are no ids.
bool may_be_indexed(const Layout& layout) {
  bool varies = false;
  for (const std::vector<std::string>& row : layout.sample) {
    if (layout.width() < 3 || (is_value(row[2]) && !parse_integer<Index>(row[2]))) return false;
    varies |= row[2] != layout.sample[0][2];
  }
  return varies && layout.index_columns == 0 && layout.counts_rows_from(0);
}

// Whether the first column is a database's key, or pandas' index after `reset_index`.
bool has_named_key(const Layout& layout) {
  return layout.width() > 2 &&
         (find_column(layout.names, "id") == 0 || find_column(layout.names, "index") == 0) &&
         (layout.counts_rows_from(0) || layout.counts_rows_from(1));
}

// With no header, the first column may be an index, a database's key or a table's label.
void require_no_other_order(const FileText& text, const Layout& layout) {
  const int width = layout.width();
  const bool timed = mostly(layout, 2, is_moment) || mostly(layout, 3, is_moment) ||
                     mostly(layout, 3, is_bare_date);
  const auto may_be_item = [](std::string_view cell) {
    return parse_integer<Index>(cell) > 10 && !is_moment(cell);
  };
  const bool keyed =
      layout.counts_rows_from(1) && layout.sample.size() > 2 &&
      ((width > 3 && !timed) || (layout.sample.size() > 4 && mostly(layout, 2, may_be_item)));
  require(!may_be_indexed(layout) && !keyed,
          "{}: column 1 counts the rows; give `log_columns=2,3{}` if it is an index, or "
          "`log_columns=1,2,3{}` if it is the user",
          text.name(), width > 3 ? ",4" : "", width > 3 ? ",4" : "");
  require(timed || !mostly(layout, 4, is_value),
          "{} has {} columns and no header; give `log_columns=1,2,3` if it is a log of user, item "
          "and value, or `label_column=1` if it is a table of a label and features",
          text.name(), width);
}

LogColumns edge_columns(const FileText& text, const Layout& layout) {
  LogColumns columns;
  for (const Role role : kRoles) columns[role] = find_role(layout.names, role, Kind::edges);
  if (columns[user_role] && columns[item_role] && columns[value_role]) return columns;
  int first =
      columns[item_role] == layout.index_columns && !columns[user_role] ? 0 : layout.index_columns;
  if (has_named_key(layout) &&
      (columns[item_role] == 2 || lowered(layout.names[2]).ends_with("id")))
    first = 1;
  const int width = layout.width() - first;
  require(width == 2 || width == 3,
          "{} must have rows of two ids and, optionally, a number for the weight", text.name());
  if (!columns[user_role] || !columns[item_role]) columns = {first, first + 1};
  const int last = 3 * first + 3 - *columns[user_role] - *columns[item_role];
  if (width == 2 || find_role(layout.names, time_role) == last) return columns;
  columns[value_role] = last;
  require(layout.has_header || !may_be_indexed(layout),
          "{}: column 1 counts the rows, so it may be an index; start the file with the line "
          "',source,target' if it is, or 'source,target,weight' if not",
          text.name());
  return columns;
}

// Whether the column has digits that a number would not keep, as 007 or a 64-bit id.
bool holds_codes(const Layout& layout, int column) {
  return std::ranges::any_of(layout.sample, [&](const std::vector<std::string>& row) {
    const std::string& cell = row[column];
    return std::ranges::all_of(cell, is_digit) &&
           (cell.size() > 15 || (cell.size() > 1 && cell[0] == '0'));
  });
}

// The column of a list of ids or of weights: the only one beside the index, or else `named`.
int find_list_column(const FileText& text, const Layout& layout, std::optional<int> named) {
  const int first = layout.has_header ? layout.index_columns : layout.counts_rows_from(0) ? 1 : 0;
  if (layout.width() <= first + 1) return layout.width() - 1;
  require(named.has_value(), "{} has no column '{}'; its columns are {}", text.name(),
          layout.kind == Kind::ids ? "id" : "weight", fmt::join(layout.names, ", "));
  return *named;
}

}  // namespace

std::optional<int> find_role(std::span<const std::string> names, Role role, Kind kind) {
  std::vector<std::string> stems(names.size());
  std::ranges::transform(names, stems.begin(), stem_of);
  for (std::string_view usual = (kind == Kind::edges ? kEdgeNames : kUsualNames)[role];
       !usual.empty();) {
    const std::string_view word = take_word(usual);
    std::optional<int> found;
    for (int column = 0; column < std::ssize(names); ++column) {
      if (stems[column] == word && (!found || names[column].size() > names[*found].size()))
        found = column;
    }
    if (found) return found;
  }
  return std::nullopt;
}

std::vector<int> find_columns(std::span<const std::string> names,
                              std::span<const std::string> wanted) {
  if (wanted.empty()) return {};
  Table table;
  for (const std::string& name : names) table.columns.push_back({.name = name});
  const ColumnIndex index(table);
  std::vector<int> found;
  for (const std::string& name : wanted) {
    if (const Column* column = index.find(name))
      found.push_back(static_cast<int>(column - table.columns.data()));
  }
  return found;
}

std::optional<int> find_column(std::span<const std::string> names, std::string_view wanted) {
  const std::vector<int> found = find_columns(names, std::array{std::string(wanted)});
  return found.empty() ? std::nullopt : std::optional(found.front());
}

std::optional<int> names_ids(std::span<const std::string> names) {
  if (const std::optional<int> id = find_column(names, "id")) return id;
  const std::optional<int> item = find_role(names, item_role);
  return item ? item : find_role(names, user_role);
}

LogColumns find_log_columns(const FileText& text, const Layout& layout) {
  if (layout.kind == Kind::edges) return edge_columns(text, layout);
  if (!text.options().log_columns.empty()) return given_columns(text, layout);
  if (!layout.has_header) require_no_other_order(text, layout);

  LogColumns columns;
  for (const Role role : kRoles) columns[role] = named_column(text, layout, role);
  const LogColumns named = columns;
  const auto is_free = [&](int column) {
    return column < layout.width() && std::ranges::count(columns, std::optional(column)) == 0;
  };
  const int first = layout.width() - layout.index_columns > 1 ? layout.index_columns : 0;
  for (const Role role : {user_role, item_role}) {
    for (const int column : {first, first + 1}) {
      if (!columns[role] && is_free(column)) columns[role] = column;
    }
    require(columns[role].has_value(),
            "{} has no {} column; its columns are {}. Give `log_columns`, or `separator` if they "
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
  if (!layout.has_header) return columns;

  // Under a header, a position decides only if no column is left that could take its place.
  const bool ids_named = named[user_role] && named[item_role];
  require(named[user_role] || !(has_named_key(layout) || may_be_indexed(layout)),
          "{}: the column {} counts the rows, so it may not be the user; give `log_columns`",
          text.name(), shown(layout.names[0]));
  for (int column = first; column < layout.width(); ++column) {
    if (!is_free(column) || column == find_clock_column(layout, columns[time_role])) continue;
    require(ids_named &&
                (columns[value_role] == named[value_role] || !mostly(layout, column, is_value)),
            "{}: the names do not say which of {} are the user, the item and the value; give "
            "`log_columns`, or `label_column` for a table of a label and features",
            text.name(), fmt::join(layout.names, ", "));
  }
  return columns;
}

LogColumns find_read_columns(const FileText& text, const Layout& layout) {
  LogColumns columns = find_log_columns(text, layout);
  if (text.options().ignore_values) columns[value_role].reset();
  return columns;
}

std::optional<int> find_clock_column(const Layout& layout, std::optional<int> time_column) {
  const bool paired = time_column && mostly(layout, *time_column + 1, is_clock) &&
                      mostly(layout, *time_column, is_bare_date);
  return paired ? std::optional(*time_column + 1) : std::nullopt;
}

std::vector<bool> find_text_columns(const FileText& text, const Layout& layout,
                                    const std::vector<int>& order, int first) {
  std::vector<std::string> names(order.size());
  std::ranges::transform(order, names.begin(), [&](int at) { return layout.names[at]; });
  std::vector<bool> as_text(order.size());
  for (const int place : find_columns(names, text.options().text_columns)) {
    as_text[order[place]] = true;
  }
  // After an index, the ids that a caller expects in column 1 are in the next, and must stay whole.
  if (as_text[order[0]] && holds_codes(layout, first)) as_text[first] = true;
  return as_text;
}

int find_id_column(const FileText& text, const Layout& layout) {
  return find_list_column(text, layout, names_ids(layout.names));
}

std::array<std::optional<int>, 3> find_weight_columns(const FileText& text, const Layout& layout) {
  return {find_list_column(text, layout, find_column(layout.names, "weight")),
          find_column(layout.names, "user_weight"), find_column(layout.names, "item_weight")};
}

}  // namespace tare::detail
