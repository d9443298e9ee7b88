#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "calls.hpp"
#include "runtime/gpu_link.hpp"
#include "runtime/gpus.hpp"
#include "runtime/queue.hpp"
#include "staging.hpp"

namespace tare::kernels {

class CudaQueue final : public Queue {
 public:
  CudaQueue(const ContextOptions& options, const GpuTraits& traits, std::string description);
  ~CudaQueue() override;

  /// `queue` must be on a GPU.
  static CudaQueue& of(Queue& queue) { return static_cast<CudaQueue&>(queue); }

  int device() const { return device_; }
  cudaStream_t stream() const { return stream_.get(); }
  /// A slot for the handle of cuBLAS, which is filled on first use.
  std::shared_ptr<void>& blas_handle() { return blas_handle_; }
  GpuLinkSlot& link_slot() { return link_slot_; }
  /// See `gpu_room`.
  GpuRoom room(std::size_t asked) const;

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
  void* acquire(std::size_t bytes) override;
  void give_back(void* memory, std::size_t bytes) noexcept override;
  std::size_t measure_capacity() const;
  Staging& staging_for(std::size_t bytes);
  cudaEvent_t mark_end_of(cudaStream_t marked);

  int device_;
  std::string description_;
  Owned<cudaStream_t> stream_;
  Owned<cudaStream_t> prefetch_stream_;  // Null until the first prefetch.
  Owned<cudaEvent_t> handover_;          // Orders the two streams.
  Owned<cudaMemPool_t> pool_;  // Null with an allocator, or where the driver has no pools.
  // Pinning is slow, so a context that only makes small copies never pins the large stages.
  Staging small_copies_;
  Staging large_copies_;
  std::shared_ptr<void> blas_handle_;
  GpuLinkSlot link_slot_;
  std::atomic<std::size_t> acquired_bytes_ = 0;
  mutable std::size_t last_capacity_ = 0;
};

}  // namespace tare::kernels
