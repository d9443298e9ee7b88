#include <algorithm>
#include <array>
#include <chrono>
#include <span>
#include <string>

#include "io/file_text.hpp"
#include "io/values.hpp"

namespace tare {
namespace detail {
namespace {

constexpr std::array<std::string_view, 12> kMonths = {
    "january", "february", "march",     "april",   "may",      "june",
    "july",    "august",   "september", "october", "november", "december"};
constexpr std::array<std::string_view, 7> kWeekdays = {
    "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"};
constexpr int kHour = 3600;

// A run of digits, or a month's name.
struct DatePart {
  int value = 0;
  int digits = 0;
  bool named = false;
};

class DateParser {
 public:
  explicit DateParser(std::string_view text) : rest_(text) {}

  double parse(Spelling spelling) {
    if (spelling != Spelling::compact_date && is_usual_iso()) return parse_usual_iso();
    if (take_name(kWeekdays) != 0) skip("., ");
    if (const double time = DateParser(rest_).parse_year_last(); !std::isnan(time)) return time;
    const double day = take_day(spelling);
    if (rest_.empty() || std::isnan(day)) return day;
    const bool digits_alone = spelling == Spelling::compact_date &&
                              (rest_.size() == 4 || rest_.size() == 6) &&
                              std::ranges::all_of(rest_, is_digit);
    if (!digits_alone && skip("T,: ") == 0) return kNoValue;
    return day + parse_clock();
  }

  double parse_clock() {
    const double time = take_time();
    const double zone = take_zone();
    return rest_.empty() ? time - zone : kNoValue;
  }

 private:
  // Most files' dates have this shape, and need none of the searching below.
  bool is_usual_iso() const {
    constexpr std::string_view kShape = "0000-00-00T00:00:00Z";
    if (rest_.size() != 10 && rest_.size() != 19 && rest_.size() != 20) return false;
    bool fits = true;
    for (std::size_t at = 0; at < rest_.size(); ++at) {
      const char byte = at == 10 && rest_[at] == ' ' ? 'T' : rest_[at];
      fits &= kShape[at] == '0' ? is_digit(byte) : byte == kShape[at];
    }
    return fits;
  }

  double parse_usual_iso() const {
    const auto pair = [&](int at) { return 10 * (rest_[at] - '0') + (rest_[at + 1] - '0'); };
    const double day = seconds_at({100 * pair(0) + pair(2), 4}, {pair(5), 2}, {pair(8), 2});
    return rest_.size() == 10 ? day : day + seconds_in_day(pair(11), pair(14), pair(17));
  }

  static double seconds_in_day(int hour, int minute, int second) {
    const int seconds = hour * kHour + minute * 60 + second;
    return minute < 60 && second <= 60 && seconds <= 24 * kHour ? seconds : kNoValue;
  }

  // As C's ctime and the date command write it: Jan 31 13:45:30 UTC 2020.
  double parse_year_last() {
    const int month = take_name(kMonths);
    if (month == 0 || skip(" ") == 0) return kNoValue;
    const DatePart day = take_digits(2);
    if (skip(" ") == 0 || rest_.find(':') != 2) return kNoValue;
    const double time = take_time();
    const double zone = take_zone();
    skip(" ");
    const DatePart year = take_digits(4);
    if (year.digits != 4 || !rest_.empty()) return kNoValue;
    return seconds_at(year, {month, 2, true}, day) + time - zone;
  }

  // Skips any of `bytes`, and returns the first that it skipped, or 0.
  char skip(std::string_view bytes) {
    const std::size_t count = std::min(rest_.find_first_not_of(bytes), rest_.size());
    const char first = count == 0 ? '\0' : rest_[0];
    rest_.remove_prefix(count);
    return first;
  }

  bool take(std::string_view lower_case) {
    if (rest_.size() < lower_case.size()) return false;
    for (std::size_t at = 0; at < lower_case.size(); ++at) {
      if (lower_letter(rest_[at]) != lower_case[at]) return false;
    }
    rest_.remove_prefix(lower_case.size());
    return true;
  }

  // The number from 1 of the name that the next word abbreviates, or 0.
  int take_name(std::span<const std::string_view> names) {
    const std::size_t length = std::ranges::find_if_not(rest_, is_letter) - rest_.begin();
    for (std::size_t at = 0; length >= 3 && at < names.size(); ++at) {
      if (length <= names[at].size() && take(names[at].substr(0, length))) return at + 1;
    }
    return 0;
  }

  DatePart take_digits(int most) {
    DatePart field;
    for (; field.digits < most && !rest_.empty() && is_digit(rest_[0]); rest_.remove_prefix(1)) {
      field = {field.value * 10 + (rest_[0] - '0'), field.digits + 1};
    }
    return field;
  }

  DatePart take_field() {
    if (const int month = take_name(kMonths)) return {month, 2, true};
    const DatePart field = take_digits(8);
    if (!rest_.empty() && is_letter(rest_[0])) {
      for (const char* ordinal : {"st", "nd", "rd", "th"}) take(ordinal);
    }
    return field;
  }

  static double seconds_at(DatePart year, DatePart month, DatePart day) {
    using namespace std::chrono;
    if (year.named || day.named || month.digits > 2 || day.digits > 2) return kNoValue;
    if (year.digits != 2 && year.digits != 4) return kNoValue;
    if (year.digits == 2) year.value += year.value < 69 ? 2000 : 1900;  // As POSIX has it.
    const year_month_day date = std::chrono::year(year.value) / month.value / day.value;
    if (!date.ok()) return kNoValue;
    return static_cast<double>(sys_seconds(sys_days(date)).time_since_epoch().count());
  }

  double take_day(Spelling spelling) {
    constexpr std::string_view kMarks = "-/., ";
    const DatePart first = take_field();
    if (first.digits == 8 && (spelling == Spelling::compact_date || rest_.starts_with('T'))) {
      const int year = first.value / 10000;
      if (year < 1900 || year >= 2100) return kNoValue;
      return seconds_at({year, 4}, {first.value / 100 % 100, 2}, {first.value % 100, 2});
    }
    if (spelling == Spelling::compact_date) return kNoValue;
    const char mark = skip(kMarks);
    const DatePart second = take_field();
    const char second_mark = skip(kMarks);
    const DatePart third = take_field();
    if (first.named) return second.named ? kNoValue : seconds_at(third, first, second);
    if (!second.named && (mark != second_mark || mark == ',' || mark == ' ')) return kNoValue;
    if (first.digits == 4) return seconds_at(first, second, third);
    // 1.2.10 is more likely a version, and nobody puts the month first between points.
    if (mark == '.' && first.digits + second.digits + third.digits < 6) return kNoValue;
    const bool day_first = second.named || mark == '.' || spelling == Spelling::day_first;
    return day_first ? seconds_at(third, second, first) : seconds_at(third, first, second);
  }

  double take_time() {
    DatePart hour = take_digits(2);
    take(":");
    const DatePart minute = take_digits(2);
    take(":");
    const DatePart second = take_digits(2);
    double fraction = 0;
    if (second.digits == 2 && (take(".") || take(","))) {
      const DatePart decimals = take_digits(6);
      fraction = decimals.value / std::pow(10.0, decimals.digits);
      skip("0123456789");
    }
    skip(" \u202f");
    const bool afternoon = take("pm");
    if (afternoon || take("am")) {
      if (hour.value < 1 || hour.value > 12) return kNoValue;
      hour.value = hour.value % 12 + (afternoon ? 12 : 0);
    }
    const bool valid = hour.digits > 0 && minute.digits == 2 && second.digits != 1;
    return valid ? seconds_in_day(hour.value, minute.value, second.value) + fraction : kNoValue;
  }

  // Seconds ahead of UTC.
  double take_zone() {
    skip(" ");
    if (take("z")) return 0;
    if (!take("utc")) take("gmt");
    const bool behind = take("-");
    if (!behind && !take("+")) return 0;
    const DatePart hours = take_digits(2);
    take(":");
    const DatePart minutes = take_digits(2);
    if (hours.digits == 0 || hours.value > 23 || minutes.value > 59) return kNoValue;
    return (behind ? -1 : 1) * (hours.value * kHour + minutes.value * 60);
  }

  std::string_view rest_;
};

}  // namespace

double parse_date(std::string_view cell, Spelling spelling) {
  return DateParser(cell).parse(spelling);
}

double parse_clock(std::string_view cell) { return DateParser(cell).parse_clock(); }

Moment moment_of(double time, std::string_view cell) {
  const auto exact = time >= kLatestMicrosecond ? parse_integer<std::int64_t>(cell) : std::nullopt;
  if (exact) return moment_of_count(*exact);
  while (std::abs(time) >= kLatestSecond) time /= 1000;
  const auto whole = static_cast<std::int64_t>(time);
  if (static_cast<double>(whole) == time) return {whole};
  const double seconds = std::floor(time);
  const double microseconds = std::min((time - seconds) * 1e6 + 0.5, 999'999.0);
  return {static_cast<std::int64_t>(seconds), 1000 * static_cast<std::int32_t>(microseconds)};
}

}  // namespace detail

std::int64_t parse_time(std::string_view text, DateOrder order) {
  using detail::Spelling;
  text = detail::trimmed(text);
  const auto read_as = [&](Spelling spelling) { return detail::parse_value(text, spelling); };
  const double day_first = read_as(Spelling::day_first);
  const double month_first = read_as(Spelling::month_first);
  detail::require(order != DateOrder::automatic || !(std::abs(day_first - month_first) > 0),
                  "{} may have the day or the month first; write it as YYYY-MM-DD, or give "
                  "`date_order`",
                  detail::shown(text));
  for (const double time : {order == DateOrder::month_first ? detail::kNoValue : day_first,
                            order == DateOrder::day_first ? detail::kNoValue : month_first,
                            read_as(Spelling::compact_date), read_as(Spelling::plain)}) {
    if (!std::isnan(time)) return detail::moment_of(time, text).seconds;
  }
  detail::refuse("{} is not a date such as 2020-01-31, nor a Unix time", detail::shown(text));
}

}  // namespace tare
