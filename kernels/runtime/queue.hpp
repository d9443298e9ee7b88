#pragma once

#include <atomic>
#include <cstddef>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "tare/context.hpp"

namespace tare::kernels {

/// Whether this build has GPU kernels to link against.
inline constexpr bool kHasGpu = TARE_HAS_GPU;

/// What kernels need to know of a GPU to pick a shape.
struct GpuTraits {
  int multiprocessors = 0;
  std::size_t shared_bytes = 0;  ///< The most that one block can opt in to.
  bool tensor_cores = false;     ///< Whether `mma_16x8x16` may be used.
};

/// One device's memory and ordered work. On a GPU, operations return before they have run.
class Queue : public std::enable_shared_from_this<Queue> {
 public:
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue() = default;

  bool on_gpu() const { return gpu_.multiprocessors > 0; }
  const GpuTraits& gpu() const { return gpu_; }
  int threads() const { return threads_; }
  bool portable() const { return portable_; }
  std::size_t peak_bytes() const { return peak_bytes_; }
  /// 0 if there is no limit.
  std::size_t limit_bytes() const { return limit_bytes_; }
  /// What the memory limit and a GPU's free memory still allow; the largest size if neither binds.
  std::size_t free_bytes() const;
  bool has_room(std::size_t bytes) const { return bytes <= free_bytes(); }
  /// Throws `OutOfMemory`, with the size that the job needs, if `bytes` more cannot fit.
  void require_room(std::size_t bytes) const;
  /// Likewise if the device itself is too small for `bytes` more, whatever the limit.
  void require_capacity(std::size_t bytes) const;

  /// The bytes that a tiled operation should keep its workspace under: `wanted`, or less when the
  /// free memory is low.
  std::size_t workspace_bytes(std::size_t wanted) const;

  /// Uninitialised memory, aligned to 64 bytes. Throws `OutOfMemory`.
  void* allocate(std::size_t bytes);
  /// Safe while queued work still uses the memory.
  void release(void* memory, std::size_t bytes) noexcept;

  /// Returns once `from` may be overwritten.
  virtual void upload(void* to, const void* from, std::size_t bytes) = 0;
  /// Waits for all queued work.
  virtual void download(void* to, const void* from, std::size_t bytes) = 0;
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;
  virtual void zero(void* memory, std::size_t bytes) = 0;
  virtual void wait() = 0;
  virtual std::string describe() const = 0;

  /// Uninitialised host memory that `prefetch` can copy from. Throws `OutOfMemory`.
  virtual std::shared_ptr<void> pinned(std::size_t bytes);
  /// Starts an upload that runs after the work queued so far, and beside the work queued next.
  /// `from` must stay as it is until the queue is waited for. Pageable memory overlaps less.
  virtual void prefetch(void* to, const void* from, std::size_t bytes) { upload(to, from, bytes); }
  /// Has the work queued from now on run after every prefetch so far.
  virtual void await_prefetches() {}

 protected:
  Queue(const ContextOptions& options, const GpuTraits& gpu);

  /// The application's, or null.
  Allocator* allocator() const { return allocator_.get(); }

 private:
  /// All the memory that there is, on a device where `acquire` would succeed beyond it.
  virtual std::size_t capacity_bytes() const { return std::numeric_limits<std::size_t>::max(); }
  /// Null when the device is full.
  virtual void* acquire(std::size_t bytes) = 0;
  virtual void give_back(void* memory, std::size_t bytes) noexcept = 0;

  std::shared_ptr<Allocator> allocator_;
  GpuTraits gpu_;
  int threads_;
  bool portable_;
  std::size_t limit_bytes_;
  std::atomic<std::size_t> held_bytes_ = 0;  // Results may be dropped on any thread.
  std::size_t peak_bytes_ = 0;
};

std::shared_ptr<Queue> open_cpu_queue(const ContextOptions& options);

// These three are in runtime/cuda, which a build without a GPU leaves out.

/// Throws `DeviceError` with the reason if the GPU is unusable.
std::shared_ptr<Queue> open_gpu_queue(const ContextOptions& options);
/// Throws `DeviceError` with the reason if there is no GPU.
std::vector<DeviceInfo> list_gpus();
/// Reads GPU memory of no queue in particular, after the work on the applications' streams.
void read_gpu_memory(void* to, const void* from, std::size_t bytes);

}  // namespace tare::kernels
