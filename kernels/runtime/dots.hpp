#pragma once

// One vector against many rows, on the CPU. Call these under `with_simd`.

#include <array>

#include "runtime/simd.hpp"
#include "runtime/span.hpp"

namespace tare::kernels {

/// As `with_simd`, but calls `body(lanes, stride)` with two constants. The usual strides of factors
/// get unrolled loops, and any other is given as 0.
template <class Body>
void with_simd_and_stride(const Queue& queue, Index stride, const Body& body) {
  with_simd(queue, [&](auto lanes) {
    if constexpr (lanes > 4) {
      if (stride == 32) return body(lanes, std::integral_constant<int, 32>{});
      if (stride == 64) return body(lanes, std::integral_constant<int, 64>{});
      if (stride == 128) return body(lanes, std::integral_constant<int, 128>{});
    }
    body(lanes, std::integral_constant<int, 0>{});
  });
}

/// Dot products that end together take a third of the shuffles that they would one by one.
inline constexpr int kDotBatch = 8;

using RowBatch = std::array<const float*, kDotBatch>;

/// Asks for `count` floats in the second-level cache, which takes more requests than the first.
[[gnu::always_inline]] inline void prefetch_floats(const float* values, Index count) {
  constexpr int kFloatsPerLine = 16;
  for (Index k = 0; k < count; k += kFloatsPerLine) __builtin_prefetch(values + k, 0, 2);
}

/// Within each four lanes, the sums of a's neighbouring lanes and then those of b's.
template <int Lanes>
[[gnu::always_inline]] inline Floats<Lanes> pair_sums(const Floats<Lanes>& a,
                                                      const Floats<Lanes>& b) {
  if constexpr (Lanes == 16) {
    return __builtin_shufflevector(a, b, 0, 2, 16, 18, 4, 6, 20, 22, 8, 10, 24, 26, 12, 14, 28,
                                   30) +
           __builtin_shufflevector(a, b, 1, 3, 17, 19, 5, 7, 21, 23, 9, 11, 25, 27, 13, 15, 29, 31);
  } else if constexpr (Lanes == 8) {
    return __builtin_shufflevector(a, b, 0, 2, 8, 10, 4, 6, 12, 14) +
           __builtin_shufflevector(a, b, 1, 3, 9, 11, 5, 7, 13, 15);
  } else {
    return __builtin_shufflevector(a, b, 0, 2, 4, 6) + __builtin_shufflevector(a, b, 1, 3, 5, 7);
  }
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
  const auto low =
      pair_sums<Lanes>(pair_sums<Lanes>(sums[0], sums[1]), pair_sums<Lanes>(sums[2], sums[3]));
  const auto high =
      pair_sums<Lanes>(pair_sums<Lanes>(sums[4], sums[5]), pair_sums<Lanes>(sums[6], sums[7]));
  if constexpr (Lanes == 16) {
    const Floats<16> v =
        __builtin_shufflevector(low, high, 0, 1, 2, 3, 16, 17, 18, 19, 4, 5, 6, 7, 20, 21, 22, 23) +
        __builtin_shufflevector(low, high, 8, 9, 10, 11, 24, 25, 26, 27, 12, 13, 14, 15, 28, 29, 30,
                                31);
    return __builtin_shufflevector(v, v, 0, 1, 2, 3, 4, 5, 6, 7) +
           __builtin_shufflevector(v, v, 8, 9, 10, 11, 12, 13, 14, 15);
  } else if constexpr (Lanes == 8) {
    return __builtin_shufflevector(low, high, 0, 1, 2, 3, 8, 9, 10, 11) +
           __builtin_shufflevector(low, high, 4, 5, 6, 7, 12, 13, 14, 15);
  } else {
    const Floats<4> halves[2] = {low, high};
    return load<8>(reinterpret_cast<const float*>(halves));
  }
}

}  // namespace tare::kernels
