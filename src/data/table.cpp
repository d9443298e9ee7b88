#include "tare/table.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "core/checks.hpp"

namespace tare {

std::string Column::text(std::int64_t row) const {
  detail::require(row >= 0 && row < size(), "column '{}' has no row {}", name, row);
  if (type == ColumnType::number) {
    return std::isnan(numbers[row]) ? "" : fmt::format("{}", numbers[row]);
  }
  return codes[row] == kUnknown ? "" : std::string(levels.name(codes[row]));
}

const Column* Table::find(std::string_view name_or_number) const {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  for (const Column& column : columns) {
    if (column.name == name_or_number) return &column;
  }
  for (const Column& column : columns) {
    if (std::ranges::equal(column.name, name_or_number, {}, lower, lower)) return &column;
  }
  std::size_t number = 0;
  const char* end = std::to_address(name_or_number.end());
  const bool numeric =
      std::from_chars(std::to_address(name_or_number.begin()), end, number).ptr == end;
  return numeric && number >= 1 && number <= columns.size() ? &columns[number - 1] : nullptr;
}

const Column& Table::at(std::string_view name_or_number) const {
  if (const Column* column = find(name_or_number)) return *column;
  std::string names;
  for (const Column& column : columns) names += (names.empty() ? "" : ", ") + column.name;
  detail::refuse("there is no column '{}'; the columns are {}", name_or_number, names);
}

}  // namespace tare
