#pragma once

// A hash of arrays that tells one input from another by accident, not against an adversary.

#include <cstdint>
#include <cstring>

#include "runtime/dispatch.hpp"
#include "runtime/random.hpp"

namespace tare::kernels {

/// The terms wrap around, so their sum is the same in any order and on any device.
template <class T>
struct HashElement {
  static_assert(sizeof(T) == sizeof(std::uint32_t));
  Span<const T> values;
  Random random;
  Index first = 0;  ///< Where `values` starts in an array that is hashed in parts.

  TARE_HOST_DEVICE std::uint64_t operator()(Index i) const {
    std::uint32_t bits = 0;
    memcpy(&bits, &values[i], sizeof bits);
    return random.stream(first + i).bits(bits);
  }
};

/// Extends the fingerprint `previous` by an array of floats or 32-bit integers.
template <class T>
std::uint64_t fingerprint(Queue& queue, Span<const T> values, std::uint64_t previous) {
  const Random random(previous);
  return random.bits(values.size()) + reduce(queue, values.size(), HashElement<T>{values, random});
}

}  // namespace tare::kernels
