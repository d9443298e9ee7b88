#pragma once

// Checks of a caller's input. All throw InvalidInput.

#include <string_view>
#include <utility>

#include <fmt/core.h>

#include "tare/error.hpp"

#include "core/device.hpp"
#include "runtime/reductions.hpp"

namespace tare::detail {

template <class... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> message, Arguments&&... arguments) {
  throw InvalidInput(fmt::format(message, std::forward<Arguments>(arguments)...));
}

/// State `condition` positively, as in `x > 0`, so that NaN fails it.
template <class... Arguments>
void require(bool condition, fmt::format_string<Arguments...> message, Arguments&&... arguments) {
  if (!condition) refuse(message, std::forward<Arguments>(arguments)...);
}

/// The first value that is infinite or NaN.
kernels::FirstIndex find_not_finite(Queue& queue, Span<const float> values);

/// `what` names one element, such as "rating".
void require_finite(Queue& queue, Span<const float> values, std::string_view what);

/// Also refuses what is not finite. `rule` says so in words, and rows count from `first_row`.
void require_at_least(Queue& queue, Span<const float> values, float low, std::string_view what,
                      std::string_view rule, Index first_row = 0);

}  // namespace tare::detail
