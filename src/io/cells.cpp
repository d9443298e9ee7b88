#include "io/cells.hpp"

#include <array>
#include <cstring>
#include <ctime>

#include <fmt/core.h>

namespace tare::detail {
namespace {

constexpr std::int64_t kSecondsInDay = 86'400;

template <class T>
T load_as(const char* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

template <class Stored, class Out>
void widen(const Cells& cells, Index first, std::span<Out> out) {
  const Index stride = cells.stride;
  const char* at = cells.data + (cells.offset + first) * stride;
  for (Out& value : out) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 is a number here.
    value = static_cast<Out>(load_as<Stored>(at));
    at += stride;
  }
}

template <class Out>
void widen_integers(const Cells& cells, Index first, std::span<Out> out) {
  switch (cells.storage) {
    case Storage::i8:
      return widen<std::int8_t>(cells, first, out);
    case Storage::u8:
      return widen<std::uint8_t>(cells, first, out);
    case Storage::i16:
      return widen<std::int16_t>(cells, first, out);
    case Storage::u16:
      return widen<std::uint16_t>(cells, first, out);
    case Storage::i32:
      return widen<std::int32_t>(cells, first, out);
    case Storage::u32:
      return widen<std::uint32_t>(cells, first, out);
    case Storage::i64:
      return widen<std::int64_t>(cells, first, out);
    case Storage::u64:
      return widen<std::uint64_t>(cells, first, out);
    default:
      for (Index bit = cells.offset + first; Out& value : out) {
        value = cells.data[bit / 8] >> bit % 8 & 1;
        ++bit;
      }
  }
}

std::int64_t integer_at(const Cells& cells, Index row) {
  std::int64_t value = 0;
  cells.read_integers(row, {&value, 1});
  return value;
}

// IEEE 754's binary16: a sign, 5 bits of exponent and 10 of fraction.
double from_half(unsigned bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const int fraction = static_cast<int>(bits & 1023);
  const double infinite = fraction == 0 ? std::numeric_limits<double>::infinity() : kNoValue;
  const double size = exponent == 31  ? infinite
                      : exponent == 0 ? std::ldexp(fraction, -24)
                                      : std::ldexp(fraction + 1024, exponent - 25);
  return (bits & 0x8000) != 0 ? -size : size;
}

// `whole`, and the digits of `fraction` after a point, less their last zeros.
std::string with_fraction(std::string whole, std::string_view fraction) {
  fraction = fraction.substr(0, fraction.find_last_not_of('0') + 1);
  return fraction.empty() ? whole : whole.append(".").append(fraction);
}

// Exact, by long division of the magnitude, a byte at a time.
std::string decimal_text(std::string_view bytes, int scale) {
  const bool negative = (bytes.back() & 0x80) != 0;
  std::vector<std::uint8_t> magnitude(bytes.begin(), bytes.end());
  for (unsigned carry = 1; std::uint8_t& byte : magnitude) {
    if (!negative) break;
    carry += static_cast<std::uint8_t>(~byte);
    byte = static_cast<std::uint8_t>(carry);
    carry >>= 8;
  }
  std::string digits(std::max(-scale, 0), '0');
  while (!magnitude.empty() || std::ssize(digits) <= scale) {
    unsigned rest = 0;
    for (std::size_t place = magnitude.size(); place-- > 0;) {
      rest = rest << 8 | magnitude[place];
      magnitude[place] = static_cast<std::uint8_t>(rest / 10);
      rest %= 10;
    }
    digits.insert(digits.begin(), static_cast<char>('0' + rest));
    while (!magnitude.empty() && magnitude.back() == 0) magnitude.pop_back();
  }
  const std::size_t point = digits.size() - std::max(scale, 0);
  return with_fraction((negative ? "-" : "") + digits.substr(0, point), digits.substr(point));
}

// The quotient of two exact doubles is rounded rightly. Any other decimal goes by its digits.
void read_decimals(const Cells& cells, Index first, std::span<double> out) {
  const bool exact_power = cells.scale >= 0 && cells.scale <= 22;
  const double power = std::pow(10.0, cells.scale);
  for (Index row = 0; row < std::ssize(out); ++row) {
    const std::string_view bytes = cells.bytes(first + row);
    const std::int64_t low = cells.width == 4 ? load_as<std::int32_t>(bytes.data())
                                              : load_as<std::int64_t>(bytes.data());
    const bool exact = exact_power && low < 1LL << 53 && low > -(1LL << 53) &&
                       bytes.find_first_not_of(low < 0 ? '\xff' : '\0', 8) == bytes.npos;
    out[row] =
        exact ? static_cast<double>(low) / power : parse_number(decimal_text(bytes, cells.scale));
  }
}

std::string float_text(const Cells& cells, Index row) {
  double value = 0;
  cells.read_numbers(row, {&value, 1});
  if (std::isnan(value)) return {};
  if (std::abs(value) < 0x1p63 && value == std::trunc(value))
    return std::to_string(static_cast<std::int64_t>(value));
  return cells.storage == Storage::f64 ? fmt::format("{}", value)
                                       : fmt::format("{}", static_cast<float>(value));
}

std::string integer_text(const Cells& cells, Index row) {
  const std::int64_t value = integer_at(cells, row);
  if (cells.meaning == Meaning::category) return value < 0 ? "" : cells.parts[0].text(value);
  if (cells.meaning == Meaning::number) {
    return cells.storage == Storage::u64 ? std::to_string(static_cast<std::uint64_t>(value))
                                         : std::to_string(value);
  }
  if (cells.meaning == Meaning::duration)
    return fmt::format("{}", static_cast<double>(value) / static_cast<double>(cells.per_second));
  const std::string time = iso_time(cells.moment_of(value));
  const std::size_t mark = time.find('T');
  if (cells.meaning == Meaning::clock) return time.substr(mark + 1, time.size() - mark - 2);
  return time.ends_with("T00:00:00Z") && cells.meaning == Meaning::days ? time.substr(0, mark)
                                                                        : time;
}

std::string uuid_text(std::string_view bytes) {
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    if (at >= 4 && at <= 10 && at % 2 == 0) text += '-';
    text += fmt::format("{:02x}", static_cast<std::uint8_t>(bytes[at]));
  }
  return text;
}

// As pandas prints it: (18, 30] or [0.5, 1.0).
std::string interval_text(const Cells& cells, Index row) {
  std::array<std::string, 2> ends;
  for (const int side : {0, 1}) {
    ends[side] = cells.parts[side].text(cells.offset + row);
    if (cells.parts[side].is_float() && parse_integer<Index>(ends[side])) ends[side] += ".0";
  }
  return fmt::format("{}{}, {}{}", cells.brackets[0], ends[0], ends[1], cells.brackets[1]);
}

}  // namespace

std::string iso_time(Moment moment) {
  const std::time_t seconds = moment.seconds;
  std::tm parts{};
  std::array<char, 40> text{};
  if (gmtime_r(&seconds, &parts) == nullptr) return std::to_string(seconds);
  std::strftime(text.data(), text.size(), "%04Y-%m-%dT%T", &parts);
  return with_fraction(text.data(), fmt::format("{:09}", moment.nanoseconds)) + 'Z';
}

void Cells::read_integers(Index first, std::span<std::int64_t> out) const {
  widen_integers(*this, first, out);
}

void Cells::read_numbers(Index first, std::span<double> out) const {
  if (storage == Storage::f32) {
    widen<float>(*this, first, out);
  } else if (storage == Storage::f64) {
    widen<double>(*this, first, out);
  } else if (storage == Storage::f16) {
    widen<std::uint16_t>(*this, first, out);
    for (double& value : out) value = from_half(static_cast<unsigned>(value));
  } else if (storage == Storage::decimal) {
    read_decimals(*this, first, out);
  } else if (storage != Storage::none) {
    widen_integers(*this, first, out);
    for (Index row = 0; meaning != Meaning::number && row < std::ssize(out); ++row) {
      out[row] = meaning == Meaning::days && per_second == 1
                     ? out[row] * kSecondsInDay
                     : out[row] / static_cast<double>(per_second);
    }
  }
  for (Index row = 0; (valid != nullptr || storage == Storage::none) && row < std::ssize(out);
       ++row) {
    if (is_null(first + row)) out[row] = kNoValue;
  }
}

Moment Cells::moment_of(std::int64_t count) const {
  if (per_second == 1) return {meaning == Meaning::days ? count * kSecondsInDay : count};
  return split_seconds(count, per_second);
}

std::string_view Cells::bytes(Index row) const {
  if (storage == Storage::ids) return ids->name(static_cast<std::int32_t>(row));
  const char* at = data + (offset + row) * stride;
  const auto text_in = [&](Index buffer, Index begin, Index end) {
    const char* text =
        begin == end ? nullptr : static_cast<const char*>(text_buffers[buffer]) + begin;
    return std::string_view(text, end - begin);
  };
  if (storage == Storage::text32)
    return text_in(0, load_as<std::int32_t>(at), load_as<std::int32_t>(at + 4));
  if (storage == Storage::text64)
    return text_in(0, load_as<std::int64_t>(at), load_as<std::int64_t>(at + 8));
  if (storage != Storage::text_view) return {at, at + width};
  // A length, and then up to 12 bytes of text; or 4 of them, a buffer and an offset in it.
  const Index length = load_as<std::int32_t>(at);
  if (length <= 12) return {at + 4, at + 4 + length};
  const Index begin = load_as<std::int32_t>(at + 12);
  return text_in(load_as<std::int32_t>(at + 8), begin, begin + length);
}

std::string Cells::text(Index row) const {
  if (is_null(row) || storage == Storage::unreadable) return {};
  if (is_text()) return is_uuid ? uuid_text(bytes(row)) : std::string(bytes(row));
  if (is_integer()) return integer_text(*this, row);
  if (is_float()) return float_text(*this, row);
  if (storage == Storage::decimal) return decimal_text(bytes(row), scale);
  if (storage == Storage::interval) return interval_text(*this, row);
  return integer_at(*this, row) != 0 ? "true" : "false";
}

}  // namespace tare::detail
