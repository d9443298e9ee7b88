#include "data/columns.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <vector>

namespace tare::detail {
namespace {

constexpr std::string_view kDecimalDigits = "0123456789";

Column with_plain_levels(const Column& column) {
  Column plain{.name = column.name, .type = ColumnType::text, .codes = column.codes};
  std::vector<std::int32_t> merged(column.levels.size());
  for (std::int32_t level = 0; level < column.levels.size(); ++level) {
    merged[level] = plain.levels.add(plain_level(column.levels.name(level)));
  }
  if (plain.levels.size() == column.levels.size()) return plain;
  // A code out of range stays so, for the caller's check to name.
  for (std::int32_t& code : plain.codes) {
    if (code >= 0 && code < std::ssize(merged)) code = merged[code];
  }
  return plain;
}

}  // namespace

std::string_view plain_level(std::string_view level) {
  if (level == "TRUE" || level == "True") return "true";
  if (level == "FALSE" || level == "False") return "false";
  const std::size_t sign = level.starts_with('-') ? 1 : 0;
  const std::size_t point = level.find_first_not_of(kDecimalDigits, sign);
  const bool whole = point != std::string_view::npos && point > sign && level.substr(point) == ".0";
  return whole ? level.substr(0, point) : level;
}

Ids respelled(const Ids& levels) {
  Ids plain;
  for (std::int32_t level = 0; level < levels.size(); ++level) {
    const std::string_view name = plain_level(levels.name(level));
    const bool taken = levels.find(name) != kUnknown || plain.find(name) != kUnknown;
    plain.add(taken ? levels.name(level) : name);
  }
  return plain;
}

Column as_levels(const Column& column) {
  if (column.type == ColumnType::text) return with_plain_levels(column);
  Column text{.name = column.name, .type = ColumnType::text};
  // Most levels are small whole numbers, which need no hash.
  std::vector<std::int32_t> whole(std::min<std::size_t>(column.numbers.size(), 1 << 16), kUnknown);
  const auto limit = static_cast<double>(whole.size());
  std::unordered_map<double, std::int32_t> others;
  text.codes.resize(column.numbers.size(), kUnknown);
  for (std::int64_t row = 0; row < std::ssize(column.numbers); ++row) {
    const double number = column.numbers[row];
    if (std::isnan(number)) continue;
    const int place = number >= 0 && number < limit ? static_cast<int>(number) : 0;
    std::int32_t& code =
        place == number ? whole[place] : others.try_emplace(number, kUnknown).first->second;
    if (code == kUnknown) code = text.levels.add(number == 0 ? "0" : column.text(row));  // Not -0.
    text.codes[row] = code;
  }
  return text;
}

Ids sorted_levels(const Team& team, const std::set<std::string>& own_names) {
  std::vector<std::string> names = team.merge({own_names.begin(), own_names.end()});
  std::ranges::sort(names);
  Ids levels;
  for (const std::string& name : names) levels.add(name);
  return levels;
}

}  // namespace tare::detail
