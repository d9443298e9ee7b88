#include "cuda_queue.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <list>
#include <mutex>
#include <shared_mutex>
#include <utility>

namespace tare::kernels {
namespace {

constexpr std::size_t kSmallStageBytes = 1 << 20;

// Each host thread copies a small stage's worth.
std::size_t large_stage_bytes(int threads) {
  constexpr int kMostCopyingThreads = 16;
  return std::min(threads, kMostCopyingThreads) * kSmallStageBytes;
}

// The applications' streams that contexts work on. An application may write an array on one and
// pass it at once, even to a call that has no context.
class BorrowedStreams {
 public:
  /// Never destroyed, as a static `Context` may be dropped later than any static here.
  static BorrowedStreams& all() {
    static auto* const streams = new BorrowedStreams;
    return *streams;
  }

  /// Lists the stream for as long as the result lives.
  Owned<cudaStream_t> borrow(int device, cudaStream_t stream) {
    std::unique_lock lock(lock_);
    const auto entry = streams_.emplace(streams_.end(), device, stream);
    lock.unlock();
    return {stream, [this, entry](cudaStream_t /*borrowed*/) {
              const std::scoped_lock erasing(lock_);
              streams_.erase(entry);
            }};
  }

  void wait_for_those_of(int device) {
    const std::shared_lock lock(lock_);
    for (const auto& [owner, stream] : streams_) {
      if (owner != device) continue;
      // Work that is captured into a graph does not run, and a wait would spoil the capture.
      auto capture = cudaStreamCaptureStatusNone;
      check(cudaStreamIsCapturing(stream, &capture), "inspecting a stream");
      if (capture != cudaStreamCaptureStatusNone) continue;
      check(cudaStreamSynchronize(stream), "running the application's queued work");
    }
  }

 private:
  std::shared_mutex lock_;
  std::list<std::pair<int, cudaStream_t>> streams_;
};

Owned<cudaStream_t> open_stream(int device) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return own(device, stream, cudaStreamDestroy);
}

Owned<cudaMemPool_t> open_pool(int device) {
  int supported = 0;
  check(cudaDeviceGetAttribute(&supported, cudaDevAttrMemoryPoolsSupported, device),
        "asking for memory pools");
  if (supported == 0) return nullptr;
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, device};
  cudaMemPool_t pool = nullptr;
  check(cudaMemPoolCreate(&pool, &properties), "creating a memory pool");
  Owned<cudaMemPool_t> owned = own(device, pool, cudaMemPoolDestroy);
  // By default a pool returns its memory to the driver at every wait.
  std::uint64_t keep_all = std::numeric_limits<std::uint64_t>::max();
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all),
        "configuring the memory pool");
  return owned;
}

// Whether CUDA can copy it with no stage. A small copy is staged sooner than that is known.
bool is_large_and_pinned(const void* host_memory, std::size_t bytes) {
  if (bytes < kSmallStageBytes) return false;
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, host_memory), "inspecting a host pointer");
  return attributes.type != cudaMemoryTypeUnregistered;
}

// Whether there was room. Throws for any other failure.
bool had_room(cudaError_t status, const char* action) {
  if (status != cudaErrorMemoryAllocation) check(status, action);
  return succeeded(status);
}

}  // namespace

CudaQueue::CudaQueue(const ContextOptions& options, const GpuTraits& traits,
                     std::string description)
    : Queue(options, traits),
      device_(options.gpu_index),
      description_(std::move(description)),
      small_copies_(*this, kSmallStageBytes),
      large_copies_(*this, large_stage_bytes(threads())) {
  const DeviceScope scope(device_);
  stream_ = options.stream ? BorrowedStreams::all().borrow(device_, *options.stream)
                           : open_stream(device_);
  if (allocator() == nullptr) pool_ = open_pool(device_);
}

CudaQueue::~CudaQueue() {
  const DeviceScope scope(device_, std::nothrow);
  succeeded(cudaStreamSynchronize(stream()));  // Copies may still read the stages.
}

// What the queue holds, and what it could get. An application's allocator may have a pool that the
// driver counts as taken, so only the GPU's size is known of it.
std::size_t CudaQueue::measure_capacity() const {
  const DeviceScope scope(device_);
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "asking for the free memory");
  if (allocator() != nullptr) return total;
  std::uint64_t pooled = 0;
  if (pool_) {
    check(cudaMemPoolGetAttribute(pool_.get(), cudaMemPoolAttrReservedMemCurrent, &pooled),
          "inspecting the memory pool");
  }
  return free + std::max<std::size_t>(pooled, acquired_bytes_);
}

GpuRoom CudaQueue::room(std::size_t asked) const {
  const auto left_of = [held = acquired_bytes_.load()](std::size_t bytes) {
    return bytes - std::min(bytes, held);
  };
  if (asked >= left_of(last_capacity_) / 16) last_capacity_ = measure_capacity();
  // For the pool's gaps, kernels that are not loaded yet, and the buffers of cuBLAS and NCCL.
  constexpr std::size_t kMostMargin = std::size_t{1} << 30;
  const std::size_t margin = std::min(last_capacity_ / 8, kMostMargin);
  // An allocator of managed memory can give more than the GPU has.
  return {allocator() != nullptr ? SIZE_MAX : left_of(last_capacity_),
          left_of(last_capacity_ - margin), last_capacity_ - margin};
}

void* CudaQueue::acquire(std::size_t bytes) {
  const DeviceScope scope(device_);
  void* memory = nullptr;
  if (allocator() != nullptr) {
    memory = allocator()->allocate(bytes, stream());
  } else if (!had_room(pool_ ? cudaMallocFromPoolAsync(&memory, bytes, pool_.get(), stream())
                             : cudaMalloc(&memory, bytes),
                       "allocating memory")) {
    last_capacity_ = 0;  // It is out of date.
    return nullptr;
  }
  if (memory != nullptr) acquired_bytes_ += bytes;
  return memory;
}

void CudaQueue::give_back(void* memory, std::size_t bytes) noexcept {
  const DeviceScope scope(device_, std::nothrow);
  acquired_bytes_ -= bytes;
  if (allocator() != nullptr) {
    allocator()->deallocate(memory, bytes, stream());
  } else if (pool_) {
    succeeded(cudaFreeAsync(memory, stream()));
  } else {
    succeeded(cudaStreamSynchronize(stream()));  // cudaFree may wait, but does not promise to.
    succeeded(cudaFree(memory));
  }
}

std::shared_ptr<void> CudaQueue::pinned(std::size_t bytes) {
  if (bytes == 0) return nullptr;
  const DeviceScope scope(device_);
  void* memory = nullptr;
  if (had_room(cudaMallocHost(&memory, bytes), "allocating pinned memory")) {
    return own(device_, memory, cudaFreeHost);
  }
  return Queue::pinned(bytes);  // Pageable memory is slower, and as correct.
}

// A stream waits for the event as it was last recorded, so one event serves every handover.
cudaEvent_t CudaQueue::mark_end_of(cudaStream_t marked) {
  check(cudaEventRecord(handover_.get(), marked), "recording an event");
  return handover_.get();
}

void CudaQueue::prefetch(void* to, const void* from, std::size_t bytes) {
  const DeviceScope scope(device_);
  if (!prefetch_stream_) {
    handover_ = open_event(device_);
    prefetch_stream_ = open_stream(device_);
  }
  check(cudaStreamWaitEvent(prefetch_stream_.get(), mark_end_of(stream())), "ordering two streams");
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, prefetch_stream_.get()), "copying");
}

void CudaQueue::await_prefetches() {
  if (!prefetch_stream_) return;
  const DeviceScope scope(device_);
  check(cudaStreamWaitEvent(stream(), mark_end_of(prefetch_stream_.get())), "ordering two streams");
}

Staging& CudaQueue::staging_for(std::size_t bytes) {
  return bytes <= 2 * kSmallStageBytes ? small_copies_ : large_copies_;
}

void CudaQueue::upload(void* to, const void* from, std::size_t bytes) {
  if (bytes == 0) return;
  const DeviceScope scope(device_);
  if (!is_large_and_pinned(from, bytes)) {
    return staging_for(bytes).upload(static_cast<char*>(to), static_cast<const char*>(from), bytes);
  }
  copy(to, from, bytes);
  check(cudaStreamSynchronize(stream()), "running queued work");
}

void CudaQueue::download(void* to, const void* from, std::size_t bytes) {
  const DeviceScope scope(device_);
  if (bytes != 0 && !is_large_and_pinned(to, bytes)) {
    return staging_for(bytes).download(static_cast<char*>(to), static_cast<const char*>(from),
                                       bytes);
  }
  copy(to, from, bytes);
  check(cudaStreamSynchronize(stream()), "running queued work");
}

void CudaQueue::copy(void* to, const void* from, std::size_t bytes) {
  if (bytes == 0) return;
  const DeviceScope scope(device_);
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream()), "copying");
}

void CudaQueue::zero(void* memory, std::size_t bytes) {
  if (bytes == 0) return;
  const DeviceScope scope(device_);
  check(cudaMemsetAsync(memory, 0, bytes, stream()), "clearing memory");
}

void CudaQueue::wait() {
  const DeviceScope scope(device_);
  check(cudaStreamSynchronize(stream()), "running queued work");
}

GpuRoom gpu_room(const Queue& queue, std::size_t asked) {
  return static_cast<const CudaQueue&>(queue).room(asked);
}

void read_gpu_memory(void* to, const void* from, std::size_t bytes) {
  const int device = device_of(from);
  const DeviceScope scope(device);
  BorrowedStreams::all().wait_for_those_of(device);
  check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault), "copying to the host");
}

}  // namespace tare::kernels
