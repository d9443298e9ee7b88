#pragma once

// The emulator's version of kernels/runtime/cuda/platform.cuh, which documents the interface.

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "builtins.hpp"
#include "runtime/queue.hpp"
#include "runtime/span.hpp"

namespace tare::kernels {

struct LaunchShape {
  dim3 blocks;
  unsigned threads = 0;
  std::size_t shared_bytes = 0;
};

template <class... Parameters, class... Arguments>
void launch(Queue& /*queue*/, void (*kernel)(Parameters...), const LaunchShape& shape,
            const Arguments&... arguments) {
  static_assert((0 + ... + sizeof(Parameters)) <= 4096, "too many bytes of kernel parameters");
  emulator::run_grid(shape.blocks, shape.threads, shape.shared_bytes,
                     [&] { kernel(arguments...); });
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
