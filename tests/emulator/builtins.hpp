#pragma once

// CUDA's keywords, vector types and intrinsics, for a host compiler.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "scheduler.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's own names.

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(...)
// One block runs at a time, so a static is that block's alone. ASan guards it only in a kernel with
// internal linkage, so kernels live in anonymous namespaces.
#define __shared__ static
#define __syncthreads() ::tare::emulator::block_barrier(__LINE__)

inline const dim3& threadIdx = tare::emulator::place.thread;
inline const dim3& blockIdx = tare::emulator::place.block;
inline const dim3& blockDim = tare::emulator::place.block_size;
inline const dim3& gridDim = tare::emulator::place.grid_size;

namespace tare::emulator {

// The alignments are CUDA's, so UBSan catches a vector access that would fault on a GPU.
template <class T>
struct alignas(2 * sizeof(T)) Pair {
  T x, y;
};

template <class T>
struct alignas(4 * sizeof(T)) Quad {
  T x, y, z, w;
};

inline unsigned lane() { return place.thread.x % 32; }

template <class T>
T read_lane(unsigned mask, T value, unsigned source) {
  Offer offer{};
  std::memcpy(offer.data(), &value, sizeof value);
  const Offer* offers = warp_exchange(mask, offer);
  if ((mask >> source & 1) == 0) fault("a shuffle read a lane outside its mask");
  std::memcpy(&value, offers[source].data(), sizeof value);
  return value;
}

// Fibers switch only at collectives, so a plain update is atomic.
template <class T>
T replace(T* address, T value) {
  const T old = *address;
  *address = value;
  return old;
}

}  // namespace tare::emulator

using float2 = tare::emulator::Pair<float>;
using double2 = tare::emulator::Pair<double>;
using int2 = tare::emulator::Pair<int>;
using uint2 = tare::emulator::Pair<unsigned>;
using float4 = tare::emulator::Quad<float>;
using int4 = tare::emulator::Quad<int>;
using uint4 = tare::emulator::Quad<unsigned>;

inline void __syncwarp(unsigned mask = ~0U) { tare::emulator::warp_exchange(mask, {}); }

template <class T>
T __shfl_sync(unsigned mask, T value, int source, int width = 32) {
  const unsigned first = tare::emulator::lane() / width * width;
  return tare::emulator::read_lane(mask, value, first + (source & (width - 1)));
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int bits) {
  return tare::emulator::read_lane(mask, value, tare::emulator::lane() ^ bits);
}

template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned distance) {
  const unsigned lane = tare::emulator::lane();
  return tare::emulator::read_lane(mask, value, lane >= distance ? lane - distance : lane);
}

template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned distance) {
  const unsigned lane = tare::emulator::lane();
  return tare::emulator::read_lane(mask, value, lane + distance < 32 ? lane + distance : lane);
}

inline unsigned __ballot_sync(unsigned mask, bool vote) {
  const auto* offers = tare::emulator::warp_exchange(mask, {vote ? 1U : 0U});
  unsigned votes = 0;
  for (unsigned lane = 0; lane < 32; ++lane) votes |= (offers[lane][0] & 1) << lane;
  return votes & mask;
}

inline bool __any_sync(unsigned mask, bool vote) { return __ballot_sync(mask, vote) != 0; }
inline bool __all_sync(unsigned mask, bool vote) { return __ballot_sync(mask, vote) == mask; }

template <class T>
T atomicAdd(T* address, std::type_identity_t<T> value) {
  return tare::emulator::replace<T>(address, *address + value);
}

template <class T>
T atomicMin(T* address, std::type_identity_t<T> value) {
  return tare::emulator::replace(address, std::min(*address, value));
}

template <class T>
T atomicMax(T* address, std::type_identity_t<T> value) {
  return tare::emulator::replace(address, std::max(*address, value));
}

template <class T>
T __ldg(const T* address) {
  return *address;
}

template <class T>
T __ldcs(const T* address) {
  return *address;
}

template <class T>
T __ldcg(const T* address) {
  return *address;
}

template <class T>
void __stcs(T* address, T value) {
  *address = value;
}

inline int __popc(unsigned bits) { return std::popcount(bits); }
inline int __ffs(unsigned bits) { return bits == 0 ? 0 : std::countr_zero(bits) + 1; }
inline int __ffsll(std::uint64_t bits) { return bits == 0 ? 0 : std::countr_zero(bits) + 1; }
inline unsigned __dp2a_lo(unsigned halves, unsigned bytes, unsigned sum) {
  return sum + (halves & 0xffff) * (bytes & 0xff) + (halves >> 16) * (bytes >> 8 & 0xff);
}
inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline float __fdividef(float a, float b) { return a / b; }
inline float rsqrtf(float value) { return 1 / std::sqrt(value); }
#define __logf(value) std::log(value)  // The C library declares a function of this name.

inline unsigned __float2uint_rn(float value) {
  return value >= 0x1p32F ? ~0U : value > 0 ? static_cast<unsigned>(std::nearbyint(value)) : 0;
}

// NOLINTEND(bugprone-reserved-identifier)
