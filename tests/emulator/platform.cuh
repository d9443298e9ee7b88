#pragma once

// The emulator's version of kernels/runtime/cuda/platform.cuh, which documents the interface.

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "builtins.hpp"
#include "cuda/kernels.hpp"
#include "runtime/cuda/launch.hpp"
#include "runtime/queue.hpp"
#include "runtime/span.hpp"

namespace tare::kernels {

template <class... Parameters, class... Arguments>
void launch(Queue& queue, void (*kernel)(Parameters...), const LaunchShape& shape,
            const Arguments&... arguments) {
  emulator::declare_kernel(kernel, std::index_sequence_for<Parameters...>{});
  launch_with(queue, kernel, shape, arguments...);
}

template <class T>
T* dynamic_shared() {
  return static_cast<T*>(emulator::place.dynamic_shared);
}

inline float fast_exp2(float x) { return x < -126 ? 0 : std::exp2(x); }

inline float fast_sqrt(float x) { return std::sqrt(x); }

inline unsigned warp_max(unsigned value) {
  const emulator::Offer* offers = emulator::warp_exchange(~0U, {value});
  for (unsigned lane = 0; lane < 32; ++lane) value = std::max(value, offers[lane][0]);
  return value;
}

template <int Bytes>
void copy_async(void* shared, const void* global) {
  emulator::start_copy(shared, global, Bytes);
}

inline void commit_copies() { emulator::commit_copies(); }

template <int Pending>
void await_copies() {
  emulator::await_copies(Pending);
}

inline void atomic_add(float4* total, float4 term) {
  *total = {total->x + term.x, total->y + term.y, total->z + term.z, total->w + term.w};
}

using HalfPair = std::uint32_t;

HalfPair pack_halves(float first, float second);
float2 unpack_halves(HalfPair pair);
HalfPair multiply_halves(HalfPair a, HalfPair b);
void mma_16x8x16(float (&c)[4], const HalfPair (&a)[4], const HalfPair (&b)[2]);
void load_tiles(HalfPair (&tiles)[4], const void* row);
void load_tiles_transposed(HalfPair (&tiles)[4], const void* row);

}  // namespace tare::kernels
