#pragma once

#include <charconv>
#include <limits>
#include <string>

#include <fmt/core.h>

namespace tare::detail {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Rounds a setting that a search picked, so that its printed form gives the same run again.
inline double three_digits(double value) {
  const std::string text = fmt::format("{:.3g}", value);
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

}  // namespace tare::detail
