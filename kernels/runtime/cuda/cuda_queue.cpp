#include "cuda_queue.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>

#include <cuda.h>
#include <dlfcn.h>
#include <fmt/core.h>

#include "tare/error.hpp"

#include "runtime/parallel.hpp"

namespace tare::kernels {
namespace {

// Pageable memory crosses the bus several times slower than pinned, so large copies alternate
// between two pinned stages: the host threads fill one while the GPU drains the other.
constexpr std::size_t kStageBytes = 16 << 20;
constexpr std::size_t kSmallestStagedCopy = 1 << 20;

Owned<cudaEvent_t> open_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
  return {event, cudaEventDestroy};
}

Owned<cudaStream_t> open_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return {stream, cudaStreamDestroy};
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
  Owned<cudaMemPool_t> owned(pool, cudaMemPoolDestroy);
  // By default a pool returns its memory to the driver at every wait.
  std::uint64_t keep_all = std::numeric_limits<std::uint64_t>::max();
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all),
        "configuring the memory pool");
  return owned;
}

// Whether this process has used the GPU. The runtime cannot say, so this asks the driver that the
// runtime has loaded.
bool has_context(int device) noexcept {
  static const auto get_state = [] {
    void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void* function = driver == nullptr ? nullptr : dlsym(driver, "cuDevicePrimaryCtxGetState");
    return reinterpret_cast<decltype(&cuDevicePrimaryCtxGetState)>(function);
  }();
  unsigned flags = 0;
  int active = 0;
  return get_state == nullptr || get_state(device, &flags, &active) != CUDA_SUCCESS || active != 0;
}

bool is_pinned(const void* host_memory) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, host_memory), "inspecting a host pointer");
  return attributes.type != cudaMemoryTypeUnregistered;
}

}  // namespace

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Clears it, so that it is not blamed on the next launch.
  throw DeviceError(fmt::format("CUDA failed while {}: {}", action, cudaGetErrorString(status)));
}

DeviceScope::DeviceScope(int device) noexcept : device_(device), previous_(device) {
  cudaGetDevice(&previous_);
  if (previous_ != device_) cudaSetDevice(device_);
}

DeviceScope::~DeviceScope() {
  // Selecting a GPU opens a context on it, so every process of a job would hold memory on GPU 0.
  if (previous_ != device_ && has_context(previous_)) cudaSetDevice(previous_);
}

CudaQueue::CudaQueue(const ContextOptions& options, const GpuTraits& traits,
                     std::string description)
    : Queue(options, traits), device_(options.gpu_index), description_(std::move(description)) {
  const DeviceScope scope(device_);
  stream_ = options.stream ? Owned<cudaStream_t>(*options.stream, [](cudaStream_t /*borrowed*/) {})
                           : open_stream();
  if (allocator() == nullptr) pool_ = open_pool(device_);
}

CudaQueue::~CudaQueue() {
  const DeviceScope scope(device_);
  cudaStreamSynchronize(stream());
  blas_handle_.reset();
  sparse_handle_.reset();
}

void* CudaQueue::acquire(std::size_t bytes) {
  const DeviceScope scope(device_);
  if (allocator() != nullptr) return allocator()->allocate(bytes, stream());
  void* memory = nullptr;
  const cudaError_t status = pool_ ? cudaMallocFromPoolAsync(&memory, bytes, pool_.get(), stream())
                                   : cudaMalloc(&memory, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return nullptr;
  }
  check(status, "allocating memory");
  return memory;
}

void CudaQueue::give_back(void* memory, std::size_t bytes) noexcept {
  const DeviceScope scope(device_);
  if (allocator() != nullptr) {
    allocator()->deallocate(memory, bytes, stream());
  } else if (pool_) {
    cudaFreeAsync(memory, stream());
  } else {
    cudaFree(memory);
  }
}

std::shared_ptr<void> CudaQueue::pinned(std::size_t bytes) {
  if (bytes == 0) return nullptr;
  const DeviceScope scope(device_);
  void* memory = nullptr;
  const cudaError_t status = cudaMallocHost(&memory, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return Queue::pinned(bytes);  // Pageable memory is slower, and as correct.
  }
  check(status, "allocating pinned memory");
  return {memory, [device = device_](void* block) {
            const DeviceScope owner(device);
            cudaFreeHost(block);
          }};
}

// A stream waits for the event as it was last recorded, so one event serves every handover.
void CudaQueue::order(cudaStream_t first, cudaStream_t then) {
  check(cudaEventRecord(handover_.get(), first), "recording an event");
  check(cudaStreamWaitEvent(then, handover_.get()), "ordering two streams");
}

void CudaQueue::prefetch(void* to, const void* from, std::size_t bytes) {
  const DeviceScope scope(device_);
  if (!prefetch_stream_) {
    handover_ = open_event();
    prefetch_stream_ = open_stream();
  }
  order(stream(), prefetch_stream_.get());
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, prefetch_stream_.get()), "copying");
}

void CudaQueue::await_prefetches() {
  if (!prefetch_stream_) return;
  const DeviceScope scope(device_);
  order(prefetch_stream_.get(), stream());
}

CudaQueue::Stage& CudaQueue::idle_stage(std::size_t chunk) {
  Stage& stage = stages_[chunk % stages_.size()];
  if (!stage.idle) {
    stage.memory = pinned(kStageBytes);
    stage.idle = open_event();
  }
  check(cudaEventSynchronize(stage.idle.get()), "waiting for a copy");
  return stage;
}

void CudaQueue::copy_through(Stage& stage, void* to, const void* from, std::size_t bytes) {
  copy(to, from, bytes);
  check(cudaEventRecord(stage.idle.get(), stream()), "recording an event");
}

void CudaQueue::upload(void* to, const void* from, std::size_t bytes) {
  if (bytes == 0) return;
  const DeviceScope scope(device_);
  if (is_pinned(from)) {
    copy(to, from, bytes);
    return wait();
  }
  // The driver has taken its own copy of pageable memory by the time the call returns.
  if (bytes < kSmallestStagedCopy) return copy(to, from, bytes);
  for (std::size_t done = 0; done < bytes; done += kStageBytes) {
    const std::size_t size = std::min(kStageBytes, bytes - done);
    Stage& stage = idle_stage(done / kStageBytes);
    parallel_copy(threads(), stage.memory.get(), static_cast<const char*>(from) + done, size);
    copy_through(stage, static_cast<char*>(to) + done, stage.memory.get(), size);
  }
}

void CudaQueue::download(void* to, const void* from, std::size_t bytes) {
  const DeviceScope scope(device_);
  if (bytes < kSmallestStagedCopy || is_pinned(to)) {
    copy(to, from, bytes);
    return wait();
  }
  const auto request = [&](std::size_t first) {
    Stage& stage = idle_stage(first / kStageBytes);
    copy_through(stage, stage.memory.get(), static_cast<const char*>(from) + first,
                 std::min(kStageBytes, bytes - first));
  };
  request(0);
  for (std::size_t done = 0; done < bytes; done += kStageBytes) {
    if (done + kStageBytes < bytes) request(done + kStageBytes);
    parallel_copy(threads(), static_cast<char*>(to) + done,
                  idle_stage(done / kStageBytes).memory.get(), std::min(kStageBytes, bytes - done));
  }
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

void read_gpu_memory(void* to, const void* from, std::size_t bytes) {
  check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault), "copying to the host");
}

}  // namespace tare::kernels
