#pragma once

#include <cstdint>

#include <cuda_runtime_api.h>

namespace cub {

template <class T>
struct DoubleBuffer {
  DoubleBuffer(T* current, T* alternate) : d_buffers{current, alternate} {}
  T* Current() { return d_buffers[selector]; }
  T* Alternate() { return d_buffers[1 - selector]; }

  T* d_buffers[2];
  int selector = 0;
};

struct DeviceRadixSort {
  /// For unsigned keys of 32 or 64 bits.
  template <class Key>
  static cudaError_t SortPairs(void* workspace, std::size_t& bytes, DoubleBuffer<Key>& keys,
                               DoubleBuffer<std::uint32_t>& values, std::int64_t count,
                               int begin_bit, int end_bit, cudaStream_t stream);
};

}  // namespace cub
