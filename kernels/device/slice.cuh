#pragma once

// A vector in the registers of a group of lanes, 8 floats a lane.

#include <type_traits>

#include "device/warp.cuh"

namespace tare::kernels {

/// Element by element.
__device__ inline float4 operator*(float4 a, float4 b) {
  return {a.x * b.x, a.y * b.y, a.z * b.z, a.w * b.w};
}

/// A lane's part: quads `lane` and `lane + Lanes`, so that loads coalesce.
struct Slice {
  float4 low;
  float4 high;

  __device__ friend Slice operator+(const Slice& a, const Slice& b) {
    return {a.low + b.low, a.high + b.high};
  }
};

/// This lane's share of the dot product.
__device__ inline float dot(const Slice& a, const Slice& b) {
  return dot(a.low, b.low) + dot(a.high, b.high);
}

__device__ inline void add_scaled(float scale, const Slice& x, Slice& y) {
  add_scaled(scale, x.low, y.low);
  add_scaled(scale, x.high, y.high);
}

/// `vector` is aligned, and `size` is a multiple of 4. Places past it read as zero.
template <int Lanes>
__device__ Slice load_slice(const float* vector, int size) {
  const int lane = static_cast<int>(threadIdx.x) % Lanes;
  const auto* quads = reinterpret_cast<const float4*>(vector) + lane;
  return {4 * lane < size ? quads[0] : float4{},
          4 * (Lanes + lane) < size ? quads[Lanes] : float4{}};
}

template <int Lanes>
__device__ void store_slice(float* vector, int size, const Slice& slice) {
  const int lane = static_cast<int>(threadIdx.x) % Lanes;
  auto* quads = reinterpret_cast<float4*>(vector) + lane;
  if (4 * lane < size) quads[0] = slice.low;
  if (4 * (Lanes + lane) < size) quads[Lanes] = slice.high;
}

inline constexpr int kWidestInRegisters = 256;

/// Calls `body(width)` with the least of the compile-time widths 32, 64 ... Widest that holds
/// `stride` floats.
template <int Widest, class Body>
void with_width(int stride, const Body& body) {
  if constexpr (Widest > 32) {
    if (stride <= Widest / 2) return with_width<Widest / 2>(stride, body);
  }
  body(std::integral_constant<int, Widest>{});
}

}  // namespace tare::kernels
