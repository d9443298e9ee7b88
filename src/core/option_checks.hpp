#pragma once

// The ranges that many options share. An optional that is unset passes. All throw InvalidInput.

#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>

#include "core/checks.hpp"

namespace tare::detail {

inline void require_count(std::string_view name, std::optional<std::int64_t> value) {
  if (value) require(*value >= 1, "{} is {}; it must be at least 1", name, *value);
}

template <class Number>
void require_positive(std::string_view name, Number value) {
  require(value > 0 && std::isfinite(value), "{} is {}; it must be positive and finite", name,
          value);
}

template <class Number>
void require_positive(std::string_view name, std::optional<Number> value) {
  if (value) require_positive(name, *value);
}

template <class Number>
void require_not_negative(std::string_view name, Number value) {
  require(value >= 0 && std::isfinite(value), "{} is {}; it must be finite and not negative", name,
          value);
}

template <class Number>
void require_not_negative(std::string_view name, std::optional<Number> value) {
  if (value) require_not_negative(name, *value);
}

}  // namespace tare::detail
