#pragma once

// The meaning of one cell. Parsers return NaN for a cell that they cannot read.

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "core/text.hpp"

namespace tare::detail {

inline constexpr double kNoValue = std::numeric_limits<double>::quiet_NaN();

/// How a column writes its values. Dates are read as Unix seconds.
enum class Spelling {
  truth,         ///< TRUE, t or yes for 1, which only a log's values take
  plain,         ///< -1234.5 or 1e3
  point,         ///< also 1,234.5, and with a unit
  comma,         ///< 1234,5 or 1.234,5, likewise
  day_first,     ///< 31/01/2020, and every date that is not ambiguous
  month_first,   ///< 01/31/2020, likewise
  compact_date,  ///< 20200131 or 20200131134530
};
inline constexpr int kSpellings = 7;

inline bool is_date(Spelling spelling) { return spelling >= Spelling::day_first; }

/// What a column is read as, which decides the spellings that it may have.
enum class Use { number, weight, time, number_or_text };

inline std::string_view name_of(Use use) {
  return use == Use::time ? "time" : use == Use::weight ? "weight" : "value";
}

/// The signs that a number may have beside it. A percentage is read as a fraction.
inline constexpr std::array<std::string_view, 6> kUnits = {"%", "$", "€", "£", "¥", "₹"};
inline constexpr int kPercent = 0;

/// The place in `kUnits` of the sign beside a number.
std::optional<int> unit_of(std::string_view cell);

bool is_missing(std::string_view cell);

/// Any finite number in C's notation, with an optional plus sign.
double parse_number(std::string_view cell);
double parse_truth(std::string_view cell);
double parse_grouped_number(std::string_view cell, char decimal_mark);
double parse_date(std::string_view cell, Spelling spelling);
/// A time of day, and perhaps its zone, as seconds after midnight in UTC.
double parse_clock(std::string_view cell);

inline double parse_value(std::string_view cell, Spelling spelling) {
  if (spelling == Spelling::plain) return parse_number(cell);
  if (spelling == Spelling::truth) return parse_truth(cell);
  if (is_date(spelling)) return parse_date(cell, spelling);
  return parse_grouped_number(cell, spelling == Spelling::comma ? ',' : '.');
}

inline bool spells_date(std::string_view cell) {
  return !std::isnan(parse_date(cell, Spelling::day_first)) ||
         !std::isnan(parse_date(cell, Spelling::month_first));
}

/// Whether the cell is a number or a date in some spelling.
bool is_value(std::string_view cell);

/// A number in C's notation, or a date that starts with its year.
inline double parse_plain_value(std::string_view cell) {
  if (cell.size() > 7 && cell[4] == '-' && cell[3] != 'e')
    return parse_date(cell, Spelling::day_first);
  const std::optional<std::int32_t> whole = parse_integer<std::int32_t>(cell);
  return whole ? *whole : parse_number(cell);
}

inline constexpr double kLargestFloat = std::numeric_limits<float>::max();

inline bool fits_float(double value) { return std::isfinite(static_cast<float>(value)); }

/// This Unix time is in the year 5138, so a larger one is in milliseconds, microseconds or
/// nanoseconds.
inline constexpr double kLatestSecond = 1e11;
inline constexpr double kLatestMicrosecond = 1e6 * kLatestSecond;

/// Whole Unix seconds, and the part of a second after them.
struct Moment {
  std::int64_t seconds = 0;
  std::int32_t nanoseconds = 0;
};

/// Of a count of milliseconds, microseconds or nanoseconds.
inline Moment split_seconds(std::int64_t count, std::int64_t per_second) {
  const std::int64_t rest = count % per_second;
  const std::int64_t parts = rest < 0 ? rest + per_second : rest;
  return {count / per_second - (rest < 0 ? 1 : 0),
          static_cast<std::int32_t>(parts * (1'000'000'000 / per_second))};
}

/// Of a Unix time in the unit that its size shows.
inline Moment moment_of_count(std::int64_t count) {
  const double size = std::abs(static_cast<double>(count));
  if (size < kLatestSecond) return {count};
  return split_seconds(count, size < kLatestSecond * 1e3  ? 1'000
                              : size < kLatestMicrosecond ? 1'000'000
                                                          : 1'000'000'000);
}

/// A spreadsheet's day number as a Unix time, to the millisecond.
inline double seconds_of_day_number(double days) {
  return std::round((days - 25'569) * 86'400'000) / 1000;
}

/// Of a Unix time, to the microsecond. A `cell` that spells it in nanoseconds is read exactly.
Moment moment_of(double time, std::string_view cell = {});

}  // namespace tare::detail
