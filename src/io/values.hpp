#pragma once

// The meaning of one cell. Parsers return NaN for a cell that they cannot read.

#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

namespace tare::detail {

inline constexpr double kNoValue = std::numeric_limits<double>::quiet_NaN();

/// How a column writes its values. Dates are read as Unix seconds.
enum class Spelling {
  plain,         ///< -1234.5 or 1e3
  point,         ///< also 1,234.5, and with a unit
  comma,         ///< 1234,5 or 1.234,5, likewise
  day_first,     ///< 31/01/2020, and every date that is not ambiguous
  month_first,   ///< 01/31/2020, likewise
  compact_date,  ///< 20200131 or 20200131134530
};
inline constexpr int kSpellings = 6;

inline bool is_date(Spelling spelling) { return spelling >= Spelling::day_first; }

/// The signs that a number may have beside it. A percentage is read as a fraction.
inline constexpr std::array<std::string_view, 6> kUnits = {"%", "$", "€", "£", "¥", "₹"};
inline constexpr int kPercent = 0;

/// The place in `kUnits` of the sign beside a number.
std::optional<int> unit_of(std::string_view cell);

bool is_missing(std::string_view cell);

/// Any finite number in C's notation, with an optional plus sign.
double parse_number(std::string_view cell);
double parse_grouped_number(std::string_view cell, char decimal_mark);
double parse_date(std::string_view cell, Spelling spelling);
/// A time of day, and perhaps its zone, as seconds after midnight in UTC.
double parse_clock(std::string_view cell);

inline double parse_value(std::string_view cell, Spelling spelling) {
  if (spelling == Spelling::plain) return parse_number(cell);
  if (is_date(spelling)) return parse_date(cell, spelling);
  return parse_grouped_number(cell, spelling == Spelling::comma ? ',' : '.');
}

/// Whether the cell is a number or a date in some spelling.
bool is_value(std::string_view cell);

template <class Integer>
std::optional<Integer> parse_integer(std::string_view word) {
  Integer value = 0;
  const char* end = word.data() + word.size();
  const auto [stop, error] = std::from_chars(word.data(), end, value);
  return error == std::errc() && stop == end ? std::optional(value) : std::nullopt;
}

inline bool fits_float(double value) { return std::isfinite(static_cast<float>(value)); }

/// This Unix time is in the year 5138, so a larger one is in milliseconds, microseconds or
/// nanoseconds.
inline constexpr double kLatestSecond = 1e11;

/// A Unix time in whole seconds.
inline std::int64_t unix_seconds(double time) {
  while (std::abs(time) >= kLatestSecond) time /= 1000;
  const auto whole = static_cast<std::int64_t>(time);
  return static_cast<double>(whole) > time ? whole - 1 : whole;
}

}  // namespace tare::detail
