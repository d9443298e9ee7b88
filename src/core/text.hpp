#pragma once

// ASCII text, whatever the locale.

#include <charconv>
#include <optional>
#include <string>
#include <string_view>

namespace tare::detail {

inline bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }
inline bool is_letter(char byte) { return (byte | ' ') >= 'a' && (byte | ' ') <= 'z'; }
inline char lower_letter(char byte) { return is_letter(byte) ? byte | ' ' : byte; }

inline std::string lowered(std::string_view text) {
  std::string lower(text);
  for (char& byte : lower) byte = lower_letter(byte);
  return lower;
}

template <class Integer>
std::optional<Integer> parse_integer(std::string_view word) {
  Integer value = 0;
  const char* end = word.data() + word.size();
  const auto [stop, error] = std::from_chars(word.data(), end, value);
  return error == std::errc() && stop == end ? std::optional(value) : std::nullopt;
}

}  // namespace tare::detail
