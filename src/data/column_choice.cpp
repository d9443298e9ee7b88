#include "data/column_choice.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/checks.hpp"
#include "core/text.hpp"
#include "data/column_index.hpp"

namespace tare {
namespace detail {
namespace {

// Below this many rows, any column may be distinct or consecutive by chance.
constexpr Index kFewestRowsOfAnUnnamedId = 20;

bool is_named_like_an_id(const std::string& name) {
  const std::string lower = lowered(name);
  for (const char* word : {"id", "index", "row", "rowid", "rownames", "unnamed: 0"}) {
    if (lower == word) return true;
  }
  return lower.ends_with("_id") || lower.ends_with(" id") || lower.ends_with(".id") ||
         name.ends_with("Id") || name.ends_with("ID");
}

template <class T>
bool has_no_repeat(std::vector<T> values) {
  std::ranges::sort(values);
  return std::ranges::adjacent_find(values) == values.end();
}

// Whether the cells are levels or whole numbers, and no two are equal.
bool all_distinct(const Team& team, const Column& cells) {
  const auto is_level = [&](std::int32_t code) { return code >= 0 && code < cells.levels.size(); };
  const auto is_whole = [](double number) { return number == std::floor(number); };
  const bool in_share =
      cells.type == ColumnType::text
          ? cells.levels.size() >= cells.size() && std::ranges::all_of(cells.codes, is_level) &&
                has_no_repeat(cells.codes)
          : std::ranges::all_of(cells.numbers, is_whole) && has_no_repeat(cells.numbers);
  if (team.any(!in_share)) return false;
  if (team.alone()) return true;

  // Two shares may still have a value in common.
  std::vector<std::string> values(cells.size());
  for (Index row = 0; row < cells.size(); ++row) values[row] = cells.text(row);
  const Index distinct = std::ssize(team.merge(values));
  return distinct == team.sum(cells.size());
}

// Whether the cells are 0, 1, 2, ... or 1, 2, 3, ...
bool counts_rows(const Team& team, const Column& cells) {
  const Index first = team.share(cells.size()).first;
  const auto counts_from = [&](Index start) {
    auto next = static_cast<double>(start + first);
    return !team.any(std::ranges::any_of(cells.numbers, [&](double x) { return x != next++; }));
  };
  return cells.type == ColumnType::number && (counts_from(0) || counts_from(1));
}

bool is_row_id(const Team& team, const std::vector<ColumnIndex>& tables, const Column& column) {
  if (column.is_index) return true;
  if (is_named_like_an_id(column.name)) return all_distinct(team, column);
  if (team.sum(column.size()) < kFewestRowsOfAnUnnamedId) return false;
  if (column.type == ColumnType::text) return all_distinct(team, column);
  return std::ranges::all_of(
      tables, [&](const ColumnIndex& table) { return counts_rows(team, table.at(column.name)); });
}

}  // namespace

ColumnChoice shared_columns(const Team& team, const Tables& tables,
                            const std::vector<std::string>& leave_out) {
  const Table& source = tables.front();
  const std::vector<ColumnIndex> indices(tables.begin(), tables.end());
  std::set<const Column*> left_out;
  for (const std::string& name : leave_out) left_out.insert(&indices.front().at(name));
  ColumnChoice choice;
  for (const Column& column : source.columns) {
    if (left_out.contains(&column)) continue;
    const auto has_it = [&](const ColumnIndex& table) {
      return table.namesake(column.name) != nullptr;
    };
    if (!std::ranges::all_of(indices, has_it)) {
      choice.unpaired.push_back(column.name);
    } else if (tables.size() > 1 && is_row_id(team, indices, column)) {
      choice.row_ids.push_back(column.name);
    } else {
      choice.columns.push_back(column.name);
    }
  }
  require(!choice.columns.empty(),
          "`source` and `target` have no column in common{}; see `columns`",
          !choice.row_ids.empty() ? " but row ids"
          : !leave_out.empty()    ? " but those left out"
                                  : "");
  return choice;
}

}  // namespace detail

ColumnChoice choose_columns(Context& context, const Table& source, const Table& target,
                            const std::vector<std::string>& leave_out) {
  const detail::Team team = detail::team_of(context);
  return team.together([&] { return detail::shared_columns(team, {source, target}, leave_out); });
}

}  // namespace tare
