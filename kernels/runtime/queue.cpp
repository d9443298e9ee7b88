#include "runtime/queue.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <new>

#include <fmt/core.h>

#include "tare/error.hpp"

#include "runtime/gpus.hpp"
#include "runtime/parallel.hpp"
#include "runtime/room.hpp"

namespace tare::kernels {
namespace {

constexpr std::size_t kBufferAlignment = 64;
constexpr std::string_view kNeedsAtLeast = "the job needs at least";

// Rounds up, so that a size that a message asks for is enough when it is given as the limit.
std::string in_words(std::size_t bytes) {
  const auto in = [&](double unit) {
    return std::ceil(static_cast<double>(bytes) / unit * 10) / 10;
  };
  if (bytes >= 1U << 30) return fmt::format("{:.1f} GiB", in(0x1p30));
  if (bytes >= 1U << 20) return fmt::format("{:.1f} MiB", in(0x1p20));
  return fmt::format("{} bytes", bytes);
}

// The CPU's is endless here, since nothing is gained by streaming from the host to the host.
GpuRoom device_room(const Queue& queue, std::size_t asked) {
  if constexpr (kHasGpu) {
    if (queue.on_gpu()) return gpu_room(queue, asked);
  }
  return {SIZE_MAX, SIZE_MAX, SIZE_MAX};
}

std::size_t left_under(std::size_t limit, std::size_t held) {
  return limit == 0 ? SIZE_MAX : limit - held;
}

}  // namespace

Queue::Queue(const ContextOptions& options, const GpuTraits& gpu)
    : allocator_(options.allocator),
      gpu_(gpu),
      threads_(resolve_threads(options.threads)),
      portable_(options.portable_kernels),
      limit_bytes_(options.memory_limit) {
  gpu_.tensor_cores = gpu.tensor_cores && !portable_;
}

std::size_t Queue::free_bytes() const {
  return std::min(left_under(limit_bytes_, held_bytes_), device_room(*this, SIZE_MAX).safe);
}

void Queue::require_room(std::size_t bytes) const {
  const std::size_t held = held_bytes_;
  if (bytes > left_under(limit_bytes_, held)) {
    throw OutOfMemory(fmt::format("{} {}, over the memory limit of {}", kNeedsAtLeast,
                                  in_words(held + bytes), in_words(limit_bytes_)));
  }
  if (const std::size_t most = device_room(*this, bytes).most; bytes > most) {
    throw OutOfMemory(
        fmt::format("{} {}, and the GPU has {} for it; use `device=cpu`, or a larger GPU",
                    kNeedsAtLeast, in_words(held + bytes), in_words(held + most)));
  }
  require_capacity(bytes);
}

void Queue::require_capacity(std::size_t bytes) const {
  if (bytes <= capacity_bytes() - held_bytes_) return;
  throw OutOfMemory(fmt::format("{} {}, and this machine has {}", kNeedsAtLeast,
                                in_words(held_bytes_ + bytes), in_words(capacity_bytes())));
}

std::size_t Queue::workspace_bytes(std::size_t wanted) const {
  return std::min(
      {wanted, left_under(limit_bytes_, held_bytes_) / 2, device_room(*this, wanted).safe / 2});
}

bool leaves_half_free(const Queue& queue, std::size_t bytes) {
  const GpuRoom room = device_room(queue, bytes);
  if (bytes + room.safe_in_all / 2 > room.safe) return false;
  return queue.limit_bytes() == 0 || queue.has_room(bytes + queue.limit_bytes() / 2);
}

void require_whole(const Queue& queue, std::string_view work, double bytes) {
  // The partial results of reductions and sorts.
  const double small_workspaces = 65536 + 2048.0 * queue.gpu().multiprocessors;
  try {
    queue.require_room(static_cast<std::size_t>(std::clamp(bytes + small_workspaces, 0.0, 0x1p62)));
  } catch (const OutOfMemory& error) {
    throw OutOfMemory(fmt::format("{} does not stream, and needs about{}", work,
                                  std::string_view(error.what()).substr(kNeedsAtLeast.size())));
  }
}

std::shared_ptr<void> Queue::pinned(std::size_t bytes) {
  void* memory = nullptr;
  if (bytes != 0 && posix_memalign(&memory, kBufferAlignment, bytes) != 0) {
    throw OutOfMemory(fmt::format("this machine has no room for {} more", in_words(bytes)));
  }
  return {memory, std::free};
}

void* Queue::allocate(std::size_t bytes) {
  if (bytes == 0) return nullptr;
  if (bytes > left_under(limit_bytes_, held_bytes_)) {
    throw OutOfMemory(
        fmt::format("the job needs at least {} by this step, and perhaps more later, over the "
                    "memory limit of {}",
                    in_words(held_bytes_ + bytes), in_words(limit_bytes_)));
  }
  require_capacity(bytes);
  void* memory = nullptr;
  try {
    memory = acquire(bytes);
  } catch (const std::bad_alloc&) {
    memory = nullptr;  // An application's allocator may say so in either way.
  }
  if (reinterpret_cast<std::uintptr_t>(memory) % kBufferAlignment != 0) {
    give_back(memory, bytes);
    throw InvalidInput(
        fmt::format("the allocator's memory is not aligned to {} bytes", kBufferAlignment));
  }
  if (memory == nullptr) {
    throw OutOfMemory(fmt::format("the job needs at least {}, and {} has no room for the last {}",
                                  in_words(held_bytes_ + bytes),
                                  on_gpu() ? "the GPU" : "this machine", in_words(bytes)));
  }
  peak_bytes_ = std::max(peak_bytes_, held_bytes_ += bytes);
  return memory;
}

void Queue::release(void* memory, std::size_t bytes) noexcept {
  if (memory == nullptr) return;
  give_back(memory, bytes);
  held_bytes_ -= bytes;
}

}  // namespace tare::kernels
