#pragma once

#include <cstddef>

#include "tare/export.hpp"

struct CUstream_st;  // What cudaStream_t points to.

namespace TARE_API tare {

/// An application's own source of a context's memory: GPU memory under `Device::cuda`, and host
/// memory under `Device::cpu`. Both calls are ordered on `stream`, as `cudaMallocAsync` and
/// `cudaFreeAsync` are, and the context's GPU is current during them. On the CPU `stream` is null.
class Allocator {
 public:
  virtual ~Allocator() = default;

  /// Returns `bytes` bytes, never 0 of them, aligned to 64. To say that there is no room, return
  /// null or throw `std::bad_alloc`: the caller gets `OutOfMemory`.
  virtual void* allocate(std::size_t bytes, CUstream_st* stream) = 0;
  /// Work queued on `stream` may still use the memory. It is called on whichever thread drops the
  /// last copy of a result.
  virtual void deallocate(void* memory, std::size_t bytes, CUstream_st* stream) noexcept = 0;
};

}  // namespace tare
