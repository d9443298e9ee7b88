#pragma once

// One vector against many rows, on the CPU. Call these under `with_simd`.

#include <array>

#include "runtime/simd.hpp"
#include "runtime/span.hpp"

namespace tare::kernels {

/// Dot products that end together take a third of the shuffles that they would one by one.
inline constexpr int kDotBatch = 8;

using RowBatch = std::array<const float*, kDotBatch>;

/// Asks for `count` floats in the second-level cache, which takes more requests than the first.
[[gnu::always_inline]] inline void prefetch_floats(const float* values, Index count) {
  constexpr int kFloatsPerLine = 16;
  for (Index k = 0; k < count; k += kFloatsPerLine) __builtin_prefetch(values + k, 0, 2);
}

/// Eight lanes with the same sum as `v`'s.
template <int Lanes>
[[gnu::always_inline]] inline Floats<8> in_eight_lanes(const Floats<Lanes>& v) {
  if constexpr (Lanes == 16) {
    return __builtin_shufflevector(v, v, 0, 1, 2, 3, 4, 5, 6, 7) +
           __builtin_shufflevector(v, v, 8, 9, 10, 11, 12, 13, 14, 15);
  } else if constexpr (Lanes == 8) {
    return v;
  } else {
    return __builtin_shufflevector(v, Floats<4>{}, 0, 1, 2, 3, 4, 5, 6, 7);
  }
}

/// Within each half, the sums of a's neighbouring lanes and then those of b's.
[[gnu::always_inline]] inline Floats<8> pair_sums(const Floats<8>& a, const Floats<8>& b) {
  return __builtin_shufflevector(a, b, 0, 2, 8, 10, 4, 6, 12, 14) +
         __builtin_shufflevector(a, b, 1, 3, 9, 11, 5, 7, 13, 15);
}

/// Lane e is the dot product of `vector` and `rows[e]`, over `length` floats, a multiple of
/// `Lanes`. Its rounding does not depend on e.
template <int Lanes>
[[gnu::always_inline]] inline Floats<kDotBatch> dots(const float* vector, const RowBatch& rows,
                                                     Index length) {
  Floats<Lanes> sums[kDotBatch] = {};
  for (Index k = 0; k < length; k += Lanes) {
#pragma GCC unroll kDotBatch
    for (int e = 0; e < kDotBatch; ++e)
      sums[e] += load<Lanes>(vector + k) * load<Lanes>(rows[e] + k);
  }
  Floats<8> v[kDotBatch];
#pragma GCC unroll kDotBatch
  for (int e = 0; e < kDotBatch; ++e) v[e] = in_eight_lanes<Lanes>(sums[e]);
  const Floats<8> low = pair_sums(pair_sums(v[0], v[1]), pair_sums(v[2], v[3]));
  const Floats<8> high = pair_sums(pair_sums(v[4], v[5]), pair_sums(v[6], v[7]));
  return __builtin_shufflevector(low, high, 0, 1, 2, 3, 8, 9, 10, 11) +
         __builtin_shufflevector(low, high, 4, 5, 6, 7, 12, 13, 14, 15);
}

}  // namespace tare::kernels
