#include <cstring>
#include <string>
#include <vector>

#include "tare/error.hpp"

#include "device_memory.hpp"
#include "rehearsal.hpp"
#include "runtime/queue.hpp"
#include "scheduler.hpp"

namespace tare::kernels {
namespace {

constexpr const char* kDescription = "GPU emulator, for tests only";

// Few multiprocessors, so that small inputs already make grid-stride loops go round.
constexpr GpuTraits kTraits{
    .multiprocessors = 2, .shared_bytes = emulator::kMostSharedBytes, .tensor_cores = true};

void move_bytes(void* to, const void* from, std::size_t bytes) {
  const emulator::DeviceAccess access;
  if (bytes != 0) std::memcpy(to, from, bytes);
}

class EmulatedQueue final : public Queue {
 public:
  explicit EmulatedQueue(const ContextOptions& options) : Queue(options, kTraits) {}

  void upload(void* to, const void* from, std::size_t bytes) override { copy(to, from, bytes); }
  void download(void* to, const void* from, std::size_t bytes) override {
    read_gpu_memory(to, from, bytes);
  }
  void copy(void* to, const void* from, std::size_t bytes) override { move_bytes(to, from, bytes); }

  void zero(void* memory, std::size_t bytes) override {
    const emulator::DeviceAccess access;
    if (bytes != 0) std::memset(memory, 0, bytes);
  }

  void wait() override {}
  std::string describe() const override { return kDescription; }

  // The target is garbage until the copy is awaited, and the source is read only then.
  void prefetch(void* to, const void* from, std::size_t bytes) override {
    const emulator::DeviceAccess access;
    std::memset(to, 0xff, bytes);
    prefetches_.push_back({to, from, bytes});
  }

  void await_prefetches() override {
    for (const auto& [to, from, bytes] : prefetches_) copy(to, from, bytes);
    prefetches_.clear();
  }

 private:
  struct Prefetch {
    void* to;
    const void* from;
    std::size_t bytes;
  };

  void* acquire(std::size_t bytes) override {
    if (allocator() != nullptr) return allocator()->allocate(bytes, nullptr);
    return emulator::allocate_device_memory(bytes);
  }

  void give_back(void* memory, std::size_t bytes) noexcept override {
    if (allocator() != nullptr) return allocator()->deallocate(memory, bytes, nullptr);
    emulator::free_device_memory(memory);
  }

  std::vector<Prefetch> prefetches_;
};

}  // namespace

std::shared_ptr<Queue> open_gpu_queue(const ContextOptions& options) {
  if (options.gpu_index != 0) {
    throw DeviceError("there is no cuda:" + std::to_string(options.gpu_index) +
                      "; the last GPU is cuda:0");
  }
  return std::make_shared<EmulatedQueue>(options);
}

std::vector<DeviceInfo> list_gpus() { return {{"cuda:0", true, kDescription}}; }

void read_gpu_memory(void* to, const void* from, std::size_t bytes) {
  move_bytes(to, from, bytes);
  emulator::Rehearsal::pass_download(to, bytes);
}

}  // namespace tare::kernels
