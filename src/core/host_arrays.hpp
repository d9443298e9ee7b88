#pragma once

// Small tools for index arrays on the host.

#include <numeric>
#include <utility>
#include <vector>

#include "runtime/random.hpp"
#include "runtime/span.hpp"

namespace tare::detail {

/// 0, 1, ... count - 1.
template <class T>
std::vector<T> count_up(kernels::Index count) {
  std::vector<T> values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

/// Moves a uniform sample of `count` values to the front: the first steps of a Fisher-Yates
/// shuffle.
template <class T>
void draw_to_front(std::vector<T>& values, kernels::Index count, const kernels::Random& random) {
  for (kernels::Index i = 0; i < count; ++i) {
    std::swap(values[i], values[i + random.below(i, std::ssize(values) - i)]);
  }
}

}  // namespace tare::detail
