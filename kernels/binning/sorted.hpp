#pragma once

// Keys that sort as values do, and searches among sorted ones.

#include <cmath>

#include "runtime/dispatch.hpp"
#include "runtime/sort.hpp"

namespace tare::kernels {

/// As `ordered_key`, with both zeros equal and every NaN last.
template <class Real>
TARE_HOST_DEVICE auto sort_key(Real value) {
  using Key = decltype(ordered_key(value));
  return std::isnan(value) ? ~Key{0} : ordered_key(value + Real{0});
}

template <class T, class Real>
struct WriteSortKeys {
  Span<const T> values;
  Span<decltype(ordered_key(Real{}))> keys;
  TARE_HOST_DEVICE void operator()(Index i) const {
    keys[i] = sort_key(static_cast<Real>(values[i]));
  }
};

/// The last of every `step` keys.
template <class Key>
struct PickEvery {
  Span<const Key> keys;
  Index step;
  Span<Key> picked;
  TARE_HOST_DEVICE void operator()(Index i) const { picked[i] = keys[(i + 1) * step - 1]; }
};

/// counts[i] = how many of the ascending `keys` are at most limits[i].
template <class Key>
struct CountKeys {
  Span<const Key> keys;
  Span<const Key> limits;
  Span<Index> counts;
  TARE_HOST_DEVICE void operator()(Index i) const { counts[i] = count_at_most(keys, limits[i]); }
};

}  // namespace tare::kernels
