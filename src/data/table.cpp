#include "tare/table.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "core/checks.hpp"
#include "data/column_index.hpp"

namespace tare {
namespace {

char lower_letter(unsigned char letter) { return static_cast<char>(std::tolower(letter)); }

std::string in_lower_case(std::string_view name) {
  std::string lower(name);
  std::ranges::transform(lower, lower.begin(), lower_letter);
  return lower;
}

const Column* column_numbered(const Table& table, std::string_view text) {
  std::size_t number = 0;
  const char* end = std::to_address(text.end());
  const bool numeric = std::from_chars(std::to_address(text.begin()), end, number).ptr == end;
  const bool inside = number >= 1 && number <= table.columns.size();
  return numeric && inside ? &table.columns[number - 1] : nullptr;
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
    if (std::ranges::equal(column.name, name_or_number, {}, lower_letter, lower_letter))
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
    lowered_.try_emplace(in_lower_case(column.name), &column);
  }
}

const Column* ColumnIndex::find(std::string_view name_or_number) const {
  if (const auto same = exact_.find(name_or_number); same != exact_.end()) return same->second;
  const auto alike = lowered_.find(in_lower_case(name_or_number));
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
