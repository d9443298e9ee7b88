#pragma once

// Launches and inline PTX. tests/emulator/platform.cuh has the same interface for the host.

#include <cstddef>
#include <cstdint>

#include <cuda_fp16.h>

#include "launch.hpp"
#include "runtime/queue.hpp"
#include "runtime/span.hpp"

namespace tare::kernels {

template <class... Parameters, class... Arguments>
void launch(Queue& queue, void (*kernel)(Parameters...), const LaunchShape& shape,
            const Arguments&... arguments) {
  launch_with(queue, kernel, shape, arguments...);
}

/// The block's dynamic shared memory, aligned to 16 bytes.
template <class T>
__device__ T* dynamic_shared() {
  extern __shared__ uint4 dynamic_memory[];
  return reinterpret_cast<T*>(dynamic_memory);
}

/// 2^x on the special function unit, to 2 ulp; results below 2^-126 are 0.
__device__ inline float fast_exp2(float x) {
  float result = 0;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

/// The square root on the special function unit, to 2 ulp.
__device__ inline float fast_sqrt(float x) {
  float result = 0;
  asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

/// The greatest `value` of the warp, in every lane.
__device__ inline unsigned warp_max(unsigned value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(~0U, value);
#else
  for (int distance = 16; distance > 0; distance /= 2) {
    value = max(value, __shfl_xor_sync(~0U, value, distance));
  }
  return value;
#endif
}

/// Starts a copy of 4, 8 or 16 aligned bytes from global to shared memory. The target is undefined
/// until this thread has committed and awaited the copy; other threads also need a barrier.
template <int Bytes>
__device__ void copy_async(void* shared, const void* global) {
#if __CUDA_ARCH__ >= 800
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(shared));
  if constexpr (Bytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(global)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(address), "l"(global), "n"(Bytes)
                 : "memory");
  }
#else
  memcpy(__builtin_assume_aligned(shared, Bytes), __builtin_assume_aligned(global, Bytes), Bytes);
#endif
}

/// Makes one group, which may be empty, of the copies that this thread started since the last.
__device__ inline void commit_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// Waits for all but the `Pending` latest of this thread's groups.
template <int Pending>
__device__ void await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
#endif
}

/// Adds to four floats of global memory, each atomically.
__device__ inline void atomic_add(float4* total, float4 term) {
#if __CUDA_ARCH__ >= 900 && CUDART_VERSION >= 12010
  atomicAdd(total, term);
#else
  atomicAdd(&total->x, term.x);
  atomicAdd(&total->y, term.y);
  atomicAdd(&total->z, term.z);
  atomicAdd(&total->w, term.w);
#endif
}

/// Two half-precision numbers; the first is in the low bits.
using HalfPair = std::uint32_t;

__device__ inline HalfPair pack_halves(float first, float second) {
  const __half2 pair = __floats2half2_rn(first, second);
  return reinterpret_cast<const HalfPair&>(pair);
}

__device__ inline float2 unpack_halves(HalfPair pair) {
  return __half22float2(reinterpret_cast<const __half2&>(pair));
}

__device__ inline HalfPair multiply_halves(HalfPair a, HalfPair b) {
  const __half2 product =
      __hmul2(reinterpret_cast<const __half2&>(a), reinterpret_cast<const __half2&>(b));
  return reinterpret_cast<const HalfPair&>(product);
}

/// c += a b on tensor cores, for a 16 x 16 `a` and a 16 x 8 `b`. Needs `GpuTraits::tensor_cores`.
/// With g = lane / 4 and t = 2 (lane % 4), a lane holds:
///   a: the pairs along k that start at (g, t), (g + 8, t), (g, t + 8), (g + 8, t + 8)
///   b: the pairs along k that start at (t, g) and (t + 8, g)
///   c: (g, t), (g, t + 1), (g + 8, t), (g + 8, t + 1)
__device__ inline void mma_16x8x16([[maybe_unused]] float (&c)[4],
                                   [[maybe_unused]] const HalfPair (&a)[4],
                                   [[maybe_unused]] const HalfPair (&b)[2]) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
#else
  __trap();
#endif
}

/// Loads four 8 x 8 tiles of halves from shared memory. Lane l passes the address of row l % 8 of
/// tile l / 8, aligned to 16 bytes. With g and t as above, it gets the elements (g, t) and
/// (g, t + 1) of each tile.
__device__ inline void load_tiles(HalfPair (&tiles)[4], const void* row) {
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(row));
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(tiles[0]), "=r"(tiles[1]), "=r"(tiles[2]), "=r"(tiles[3])
               : "r"(address)
               : "memory");
}

/// Likewise, but a lane gets the stored elements (t, g) and (t + 1, g).
__device__ inline void load_tiles_transposed(HalfPair (&tiles)[4], const void* row) {
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(row));
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(tiles[0]), "=r"(tiles[1]), "=r"(tiles[2]), "=r"(tiles[3])
               : "r"(address)
               : "memory");
}

}  // namespace tare::kernels
