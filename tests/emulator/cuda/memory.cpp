// Device and pinned memory, pools and copies.

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>

#include <cuda.h>

#include "../rehearsal.hpp"
#include "../sanitizer.hpp"
#include "world.hpp"

namespace tare::emulator {
namespace {

void set_open(const Allocation& memory, bool open) {
  if (!memory.pinned) set_addressable(memory.data, memory.bytes, open && memory.usable);
}

std::size_t idle_bytes(int device) {
  std::size_t idle = 0;
  for (const auto& [handle, pool] : world().objects) {
    if (pool->device == device) idle += pool->reserved_bytes - pool->used_bytes;
  }
  return idle;
}

// Device memory starts as all ones, so that a float read before it is written is NaN.
std::shared_ptr<Allocation> allocate(Allocation memory) {
  constexpr std::size_t kAlignment = 256;
  GpuState& gpu = world().gpus[memory.device];
  void* data = nullptr;
  if (!memory.pinned && memory.bytes > gpu.bytes - gpu.used_bytes) return nullptr;
  if (posix_memalign(&data, kAlignment, memory.bytes) != 0) return nullptr;
  memory.data = static_cast<char*>(data);
  memory.usable = !memory.pooled;
  if (!memory.pinned) {
    gpu.used_bytes += memory.bytes;
    std::memset(data, 0xff, memory.bytes);
  }
  if (!memory.pinned && !memory.pooled && idle_bytes(memory.device) > gpu.bytes - gpu.used_bytes) {
    for (const auto& [handle, pool] : world().objects) pool->reserved_bytes = pool->used_bytes;
  }
  set_open(memory, false);
  return world().allocations[data] = std::make_shared<Allocation>(memory);
}

cudaError_t hand_out(const std::shared_ptr<Allocation>& allocated, void** memory) {
  if (!allocated) return cudaErrorMemoryAllocation;
  *memory = allocated->data;
  return cudaSuccess;
}

std::shared_ptr<Allocation> release(void* data, bool pinned, bool pooled) {
  auto memory = allocation_at(data);
  if (!memory || memory->data != data || memory->released || memory->pinned != pinned ||
      memory->pooled != pooled) {
    report_misuse("memory was freed twice, or by the wrong call");
    return nullptr;
  }
  memory->released = true;
  if (!pinned) world().gpus[memory->device].used_bytes -= memory->bytes;
  if (const auto pool = world().objects.find(memory->pool); pool != world().objects.end()) {
    pool->second->used_bytes -= std::min(pool->second->used_bytes, memory->bytes);
  }
  return memory;
}

void discard(Allocation& memory) {
  memory.usable = false;
  world().allocations.erase(memory.data);
  std::free(memory.data);
}

// Without a wait for queued work, which CUDA does not promise.
cudaError_t free_at_once(void* data, bool pinned) {
  const auto memory = release(data, pinned, false);
  if (!memory) return cudaErrorInvalidValue;
  discard(*memory);
  return cudaSuccess;
}

bool holds(const Allocation& memory, const void* data, std::size_t bytes) {
  return !memory.released && static_cast<const char*>(data) + bytes <= memory.data + memory.bytes;
}

// Pageable memory too is read and written only when the stream gets to the copy.
cudaError_t enqueue_copy(void* to, const void* from, std::size_t bytes, cudaStream_t handle) {
  const auto stream = stream_of(handle);
  if (!stream) return cudaErrorInvalidResourceHandle;
  const auto target = allocation_at(to);
  const auto source = allocation_at(from);
  const bool to_device = target && !target->pinned;
  if (!to_device && (!source || source->pinned)) {
    report_misuse("neither end of a copy is in GPU memory");
    return cudaErrorInvalidValue;
  }
  if ((target && !holds(*target, to, bytes)) || (source && !holds(*source, from, bytes))) {
    report_misuse("a copy reaches outside its allocation");
    return cudaErrorInvalidValue;
  }
  const auto copy = [=] {
    std::memcpy(to, from, bytes);
    if (!to_device) Rehearsal::pass_download(to, bytes);
  };
  enqueue(stream, {copy, {target, source}});
  return cudaSuccess;
}

}  // namespace

std::shared_ptr<Allocation> allocation_at(const void* address) {
  const auto later = world().allocations.upper_bound(address);
  if (later == world().allocations.begin()) return nullptr;
  const auto& memory = std::prev(later)->second;
  return address < memory->data + memory->bytes ? memory : nullptr;
}

bool use_device_array(Uses& uses, const void* data, std::size_t bytes, int device) {
  if (bytes == 0) return true;
  const auto& memory = uses.emplace_back(allocation_at(data));
  if (memory && !memory->pinned && memory->device == device && holds(*memory, data, bytes)) {
    return true;
  }
  report_misuse("an array is not wholly in the memory of the GPU that is to work on it");
  return false;
}

void open_memory_of(int device) {
  const int before = std::exchange(world().open_device, device);
  if (before == device) return;
  for (const auto& [data, memory] : world().allocations) {
    if (memory->usable) set_open(*memory, memory->device == device);
  }
}

void set_open(const Uses& uses, bool open) {
  for (const auto& memory : uses) {
    if (memory && memory->device != world().open_device) set_open(*memory, open);
  }
}

}  // namespace tare::emulator

using namespace tare::emulator;

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  return call(Call::context, [&] {
    return hand_out(allocate({.bytes = bytes, .device = host_thread.current}), memory);
  });
}

cudaError_t cudaMallocHost(void** memory, std::size_t bytes) {
  return call(Call::context, [&] {
    return hand_out(allocate({.bytes = bytes, .device = host_thread.current, .pinned = true}),
                    memory);
  });
}

cudaError_t cudaFree(void* memory) {
  return call(Call::cleanup, [&] { return free_at_once(memory, false); });
}

cudaError_t cudaFreeHost(void* memory) {
  return call(Call::cleanup, [&] { return free_at_once(memory, true); });
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  return call(Call::context, [&] {
    const auto [type, device] = properties->location;
    if (properties->allocType != cudaMemAllocationTypePinned || type != cudaMemLocationTypeDevice ||
        device < 0 || device >= std::ssize(world().gpus)) {
      return cudaErrorInvalidValue;
    }
    if (!world().gpus[device].pools) return cudaErrorNotSupported;
    *pool = static_cast<cudaMemPool_t>(create(Kind::pool));
    find(*pool, Kind::pool)->device = device;
    return cudaSuccess;
  });
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) {
  return call(Call::cleanup, [&] { return destroy(pool, Kind::pool); });
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  return call(Call::context, [&] {
    const GpuState& gpu = world().gpus[host_thread.current];
    *total = gpu.bytes;
    *free = gpu.bytes - std::min(gpu.bytes, gpu.used_bytes + idle_bytes(host_thread.current));
    return cudaSuccess;
  });
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return call(Call::context, [&] {
    const Object* asked = find(pool, Kind::pool);
    if (asked == nullptr || attribute != cudaMemPoolAttrReservedMemCurrent) {
      return cudaErrorInvalidValue;
    }
    *static_cast<std::uint64_t*>(value) = asked->reserved_bytes;
    return cudaSuccess;
  });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr /*attribute*/,
                                    void* /*value*/) {
  return call(Call::context,
              [&] { return find(pool, Kind::pool) ? cudaSuccess : cudaErrorInvalidValue; });
}

cudaError_t cudaMallocFromPoolAsync(void** memory, std::size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream) {
  return call(Call::context, [&] {
    const auto ordered_on = stream_of(stream);
    Object* source = find(pool, Kind::pool);
    if (!ordered_on || source == nullptr) return cudaErrorInvalidValue;
    const auto allocated =
        allocate({.bytes = bytes, .device = source->device, .pooled = true, .pool = pool});
    if (allocated) source->used_bytes += bytes;
    source->reserved_bytes = std::max(source->reserved_bytes, source->used_bytes);
    const auto arrive = [allocated] {
      allocated->usable = true;
      if (allocated->device == world().open_device) set_open(*allocated, true);
    };
    if (allocated) enqueue(ordered_on, {arrive});
    return hand_out(allocated, memory);
  });
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream) {
  return call(Call::cleanup, [&] {
    const auto ordered_on = stream_of(stream);
    const auto released = release(memory, false, true);
    if (!ordered_on || !released) return cudaErrorInvalidValue;
    enqueue(ordered_on, {[released, &waiting = ordered_on->bytes_to_free] {
              waiting -= released->bytes;
              discard(*released);
            }});
    ordered_on->bytes_to_free += released->bytes;
    return cudaSuccess;
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  return call(Call::context, [&] {
    *attributes = {cudaMemoryTypeUnregistered, -1};
    if (const auto memory = allocation_at(address)) {
      *attributes = {memory->pinned ? cudaMemoryTypeHost : cudaMemoryTypeDevice, memory->device};
    }
    return cudaSuccess;
  });
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute /*attribute*/,
                               CUdeviceptr address) {
  const std::scoped_lock lock(world_lock);
  const auto memory = allocation_at(std::bit_cast<const void*>(address));
  if (!memory) return CUDA_ERROR_INVALID_VALUE;
  *static_cast<int*>(value) = memory->device;
  return CUDA_SUCCESS;
}

cudaError_t cudaMemcpy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind /*kind*/) {
  return call(Call::context, [&] {
    const cudaError_t status = enqueue_copy(to, from, bytes, nullptr);
    finish(stream_of(nullptr));
    return status;
  });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
  return call(Call::context, [&] { return enqueue_copy(to, from, bytes, stream); });
}

cudaError_t cudaMemsetAsync(void* memory, int value, std::size_t bytes, cudaStream_t stream) {
  return call(Call::context, [&] {
    const auto queued_on = stream_of(stream);
    Uses uses;
    if (!queued_on || !use_device_array(uses, memory, bytes, queued_on->device)) {
      return cudaErrorInvalidValue;
    }
    enqueue(queued_on, {[=] { std::memset(memory, value, bytes); }, uses});
    return cudaSuccess;
  });
}
