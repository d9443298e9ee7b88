#pragma once

#include "device/warp.cuh"

namespace tare::kernels {

/// A reduce-scatter among `Count` lanes that lie `Spacing` apart: the i-th of them gets the sum of
/// their values[i]. Each round, a lane hands half of its sums to a partner, so all take `Count` - 1
/// shuffles. Overwrites `values`.
template <int Spacing, int Count>
__device__ float scattered_sum(float (&values)[Count]) {
  static_assert((Count & (Count - 1)) == 0 && Count * Spacing <= kWarpSize);
#pragma unroll
  for (int half = Count / 2; half > 0; half /= 2) {
    const bool upper = (lane_index() & half * Spacing) != 0;
#pragma unroll
    for (int i = 0; i < half; ++i) {
      const float given = upper ? values[i] : values[i + half];
      values[i] = (upper ? values[i + half] : values[i]) + shuffle_xor(given, half * Spacing);
    }
  }
  return values[0];
}

}  // namespace tare::kernels
