#pragma once

#include <array>
#include <memory>

#include <cuda_runtime_api.h>

#include "runtime/queue.hpp"

namespace tare::kernels {

/// Throws `DeviceError`, naming `action`, unless `status` is success.
void check(cudaError_t status, const char* action);

/// Makes a GPU current for one scope, and then restores the one before, if that was ever used.
class DeviceScope {
 public:
  explicit DeviceScope(int device) noexcept;
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  int device_;
  int previous_;
};

/// Owns a handle of a CUDA library, which are all pointers.
template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

class CudaQueue final : public Queue {
 public:
  CudaQueue(const ContextOptions& options, const GpuTraits& traits, std::string description);
  ~CudaQueue() override;

  /// `queue` must be on a GPU.
  static CudaQueue& of(Queue& queue) { return static_cast<CudaQueue&>(queue); }

  int device() const { return device_; }
  cudaStream_t stream() const { return stream_.get(); }
  /// Slots for the handles of cuBLAS and cuSPARSE, which are filled on first use.
  std::shared_ptr<void>& blas_handle() { return blas_handle_; }
  std::shared_ptr<void>& sparse_handle() { return sparse_handle_; }

  void upload(void* to, const void* from, std::size_t bytes) override;
  void download(void* to, const void* from, std::size_t bytes) override;
  void copy(void* to, const void* from, std::size_t bytes) override;
  void zero(void* memory, std::size_t bytes) override;
  void wait() override;
  std::string describe() const override { return description_; }
  std::shared_ptr<void> pinned(std::size_t bytes) override;
  void prefetch(void* to, const void* from, std::size_t bytes) override;
  void await_prefetches() override;

 private:
  /// Pinned memory, and an event that fires when the GPU has finished with it.
  struct Stage {
    std::shared_ptr<void> memory;
    Owned<cudaEvent_t> idle;
  };

  void* acquire(std::size_t bytes) override;
  void give_back(void* memory, std::size_t bytes) noexcept override;
  void order(cudaStream_t first, cudaStream_t then);
  Stage& idle_stage(std::size_t chunk);
  void copy_through(Stage& stage, void* to, const void* from, std::size_t bytes);

  int device_;
  std::string description_;
  Owned<cudaStream_t> stream_;
  Owned<cudaStream_t> prefetch_stream_;  // Null until the first prefetch.
  Owned<cudaEvent_t> handover_;          // Orders the two streams.
  Owned<cudaMemPool_t> pool_;  // Null with an allocator, or where the driver has no pools.
  std::array<Stage, 2> stages_;
  std::shared_ptr<void> blas_handle_;
  std::shared_ptr<void> sparse_handle_;
};

}  // namespace tare::kernels
