#include "tare/table.hpp"

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "core/text.hpp"
#include "data/column_index.hpp"

namespace tare {
namespace {

const Column* column_numbered(const Table& table, std::string_view text) {
  const std::size_t number = detail::parse_integer<std::size_t>(text).value_or(0);
  return number >= 1 && number <= table.columns.size() ? &table.columns[number - 1] : nullptr;
}

}  // namespace

std::string Column::text(std::int64_t row) const {
  detail::require(row >= 0 && row < size(), "column '{}' has no row {}", name, row);
  if (type == ColumnType::number) {
    return std::isnan(numbers[row]) ? "" : fmt::format("{}", numbers[row]);
  }
  return codes[row] == kUnknown ? "" : std::string(levels.name(codes[row]));
}

const Column* Table::find(std::string_view name_or_number) const {
  for (const Column& column : columns) {
    if (column.name == name_or_number) return &column;
  }
  for (const Column& column : columns) {
    if (std::ranges::equal(column.name, name_or_number, {}, detail::lower_letter,
                           detail::lower_letter))
      return &column;
  }
  return column_numbered(*this, name_or_number);
}

const Column& Table::at(std::string_view name_or_number) const {
  if (const Column* column = find(name_or_number)) return *column;
  std::string names;
  for (const Column& column : columns) names += (names.empty() ? "" : ", ") + column.name;
  detail::refuse("there is no column '{}'; the columns are {}", name_or_number, names);
}

namespace detail {

ColumnIndex::ColumnIndex(const Table& table) : table_(&table) {
  for (const Column& column : table.columns) {
    exact_.try_emplace(column.name, &column);
    lowered_.try_emplace(lowered(column.name), &column);
  }
}

const Column* ColumnIndex::find(std::string_view name_or_number) const {
  if (const auto same = exact_.find(name_or_number); same != exact_.end()) return same->second;
  const auto alike = lowered_.find(lowered(name_or_number));
  return alike != lowered_.end() ? alike->second : column_numbered(*table_, name_or_number);
}

const Column& ColumnIndex::at(std::string_view name_or_number) const {
  const Column* column = find(name_or_number);
  return column != nullptr ? *column : table_->at(name_or_number);
}

const Column* ColumnIndex::namesake(std::string_view name) const {
  const Column* column = find(name);
  const bool numbered = name.find_first_not_of("0123456789") == std::string_view::npos;
  return column != nullptr && (!numbered || column->name == name) ? column : nullptr;
}

}  // namespace detail
}  // namespace tare
