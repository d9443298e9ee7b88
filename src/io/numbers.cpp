#include <algorithm>
#include <array>
#include <charconv>
#include <string>

#include "io/file_text.hpp"
#include "io/values.hpp"

namespace tare::detail {
namespace {

constexpr std::string_view kHardSpace = "\u00a0";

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

// A number as a spreadsheet shows it, such as -5, 12 %, $-5, -$5, 5 € or ($5), taken apart.
struct Amount {
  std::string_view digits;
  std::optional<int> unit;
  bool leads_with_unit = false;
  bool negative = false;

  explicit Amount(std::string_view cell) : digits(trimmed(cell)) {
    if (digits.empty() || (is_digit(digits.front()) && is_digit(digits.back()))) return;
    take_any(digits, {kHardSpace});
    cut(kHardSpace);
    const std::string_view whole = digits;
    const bool bracketed = digits.starts_with('(') && digits.ends_with(')');
    if (bracketed) digits = digits.substr(1, digits.size() - 2);
    const bool has_sign = bracketed || take_sign();
    take_unit();
    if (!has_sign) take_sign();
    if (!bracketed) return;
    negative = true;
    if (!unit) digits = whole;  // (1) may as well be a footnote.
  }

 private:
  bool take_sign() {
    const std::string_view sign = take_any(digits, {"-", "\u2212", "+"});
    negative = !sign.empty() && sign != "+";
    return !sign.empty();
  }

  void take_unit() {
    for (int at = 0; at < std::ssize(kUnits) && !unit; ++at) {
      leads_with_unit = digits.starts_with(kUnits[at]) && at != kPercent;
      if (!leads_with_unit && !digits.ends_with(kUnits[at])) continue;
      unit = at;
      cut(kUnits[at]);
      for (const std::string_view space : {" ", "\u00a0", "\u202f"}) cut(space);
    }
  }

  // From the unit's side.
  void cut(std::string_view part) {
    if (leads_with_unit && digits.starts_with(part)) digits.remove_prefix(part.size());
    if (!leads_with_unit && digits.ends_with(part)) digits.remove_suffix(part.size());
  }
};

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

double parse_truth(std::string_view cell) {
  const std::string word = lowered(cell.substr(0, 6));
  if (word == "true" || word == "t" || word == "yes") return 1;
  return word == "false" || word == "f" || word == "no" ? 0 : kNoValue;
}

std::optional<int> unit_of(std::string_view cell) { return Amount(cell).unit; }

double parse_grouped_number(std::string_view cell, char decimal_mark) {
  const Amount amount(cell);
  cell = amount.digits;
  // $1,200 is never a dollar and twenty cents.
  if (decimal_mark == ',' && amount.leads_with_unit && kUnits[*amount.unit] != "€" &&
      cell.size() > 4 && cell.find(',') == cell.size() - 4) {
    return kNoValue;
  }
  std::string plain = amount.negative ? "-" : "";
  const std::string_view leading = take_digits(cell);
  plain += leading;

  // Thousands: one to three digits, then threes, each after the same mark.
  const std::string_view mark =
      take_any(cell, {decimal_mark == ',' ? "." : ",", " ", "'", "\u00a0", "\u202f", "\u2019"});
  if (!mark.empty()) {
    if (leading.empty() || leading.size() > 3 || leading[0] == '0') return kNoValue;
    do {
      const std::string_view group = take_digits(cell);
      const bool indian = mark == "," && group.size() == 2 && cell.starts_with(mark);  // 1,00,000
      if (group.size() != 3 && !indian) return kNoValue;
      plain += group;
    } while (!take_any(cell, {mark}).empty());
  }

  if (cell.starts_with(decimal_mark)) {
    plain += '.';
    cell.remove_prefix(1);
  } else if (!cell.empty() && cell[0] != 'e' && cell[0] != 'E') {
    return kNoValue;
  }
  plain += cell;
  if (amount.unit == kPercent) plain += "e-2";
  return parse_number(plain);
}

bool is_value(std::string_view cell) {
  for (auto spelling = static_cast<int>(Spelling::plain); spelling < kSpellings; ++spelling) {
    if (!std::isnan(parse_value(cell, static_cast<Spelling>(spelling)))) return true;
  }
  return false;
}

}  // namespace tare::detail
