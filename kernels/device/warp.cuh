#pragma once

// Warp and block collectives. Every lane of the warp, or thread of the block, must call them.

#include <cstring>

#include "platform.cuh"

namespace tare::kernels {

inline constexpr int kWarpSize = 32;
inline constexpr unsigned kAllLanes = 0xffffffff;

__device__ inline int lane_index() { return static_cast<int>(threadIdx.x) % kWarpSize; }
__device__ inline int warp_index() { return static_cast<int>(threadIdx.x) / kWarpSize; }
__device__ inline Index global_thread() { return Index{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline Index grid_threads() { return Index{gridDim.x} * blockDim.x; }

/// The `value` of the lane whose index differs by the bits of `distance`. Takes structs too.
template <class T>
__device__ T shuffle_xor(T value, int distance) {
  static_assert(sizeof(T) % sizeof(unsigned) == 0);
  unsigned words[sizeof(T) / sizeof(unsigned)];
  memcpy(words, &value, sizeof value);
#pragma unroll
  for (unsigned& word : words) word = __shfl_xor_sync(kAllLanes, word, distance);
  memcpy(static_cast<void*>(&value), words, sizeof value);
  return value;
}

/// Sums each aligned group of `Lanes` neighbouring lanes. Every lane gets its group's sum.
template <int Lanes = kWarpSize, class T>
__device__ T group_sum(T value) {
#pragma unroll
  for (int distance = Lanes / 2; distance > 0; distance /= 2) {
    value = value + shuffle_xor(value, distance);
  }
  return value;
}

/// Sums the lanes that hold the same place in their groups of `Lanes`. Each of them gets the sum.
template <int Lanes, class T>
__device__ T across_groups_sum(T value) {
#pragma unroll
  for (int distance = Lanes; distance < kWarpSize; distance *= 2) {
    value = value + shuffle_xor(value, distance);
  }
  return value;
}

/// Sums a block of `Threads` threads, in a fixed order. Every thread gets the sum.
template <int Threads, class T>
__device__ T block_sum(T value) {
  constexpr int kWarps = Threads / kWarpSize;
  // Raw bytes, because shared variables cannot have initialisers.
  alignas(T) __shared__ unsigned char storage[kWarps * sizeof(T)];
  T* partials = reinterpret_cast<T*>(storage);
  value = group_sum(value);
  __syncthreads();  // An earlier call may still be reading the partials.
  if (lane_index() == 0) partials[warp_index()] = value;
  __syncthreads();
  T total = partials[0];
#pragma unroll
  for (int warp = 1; warp < kWarps; ++warp) total = total + partials[warp];
  return total;
}

__device__ inline float4 operator+(float4 a, float4 b) {
  return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w};
}

__device__ inline float dot(float4 a, float4 b) {
  return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
}

/// y += scale * x
__device__ inline void add_scaled(float scale, float4 x, float4& y) {
  y = {y.x + scale * x.x, y.y + scale * x.y, y.z + scale * x.z, y.w + scale * x.w};
}

}  // namespace tare::kernels
