#include <algorithm>
#include <array>
#include <string>

#include "io/file_text.hpp"
#include "io/values.hpp"

namespace tare::detail {
namespace {

// Takes the first of `prefixes` that starts `text` off it, and returns it.
std::string_view take_any(std::string_view& text,
                          std::initializer_list<std::string_view> prefixes) {
  for (const std::string_view prefix : prefixes) {
    if (!text.starts_with(prefix)) continue;
    text.remove_prefix(prefix.size());
    return prefix;
  }
  return {};
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, is_digit));
  text.remove_prefix(digits.size());
  return digits;
}

}  // namespace

bool is_missing(std::string_view cell) {
  constexpr std::array<std::string_view, 14> kMissing = {"",     "NA",   "NaN",  "?",   "nan",
                                                         "-nan", "NAN",  "N/A",  "n/a", "#N/A",
                                                         "<NA>", "NULL", "null", "\\N"};
  return cell.size() <= 4 && std::ranges::find(kMissing, cell) != kMissing.end();
}

double parse_number(std::string_view cell) {
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.remove_prefix(1);
  double value = 0;
  const char* end = cell.data() + cell.size();
  const auto [stop, error] = std::from_chars(cell.data(), end, value);
  return error == std::errc() && stop == end && std::isfinite(value) ? value : kNoValue;
}

double parse_grouped_number(std::string_view cell, char decimal_mark) {
  constexpr std::string_view kMinusSign = "\u2212";
  cell = trimmed(cell);
  std::string plain = take_any(cell, {"-", kMinusSign}).empty() ? "" : "-";
  if (plain.empty()) take_any(cell, {"+"});
  const std::string_view leading = take_digits(cell);
  plain += leading;

  // Thousands: one to three digits, then threes, each after the same mark.
  const std::string_view mark =
      take_any(cell, {decimal_mark == ',' ? "." : ",", " ", "'", "\u00a0", "\u202f", "\u2019"});
  if (!mark.empty()) {
    if (leading.empty() || leading.size() > 3 || leading[0] == '0') return kNoValue;
    do {
      const std::string_view group = take_digits(cell);
      if (group.size() != 3) return kNoValue;
      plain += group;
    } while (!take_any(cell, {mark}).empty());
  }

  if (cell.starts_with(decimal_mark)) {
    plain += '.';
    cell.remove_prefix(1);
  } else if (!cell.empty() && cell[0] != 'e' && cell[0] != 'E') {
    return kNoValue;
  }
  return parse_number(plain += cell);
}

bool is_value(std::string_view cell) {
  for (int spelling = 0; spelling < kSpellings; ++spelling) {
    if (!std::isnan(parse_value(cell, static_cast<Spelling>(spelling)))) return true;
  }
  return false;
}

}  // namespace tare::detail
