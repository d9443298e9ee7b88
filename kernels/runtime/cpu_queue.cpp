#include <cstdlib>
#include <cstring>
#include <limits>

#include <fmt/core.h>
#include <sys/mman.h>

#include "runtime/machine_memory.hpp"
#include "runtime/parallel.hpp"
#include "runtime/queue.hpp"
#include "runtime/simd.hpp"

namespace tare::kernels {
namespace {

constexpr std::size_t kCacheLine = 64;
constexpr std::size_t kHugePage = 2 << 20;

class CpuQueue final : public Queue {
 public:
  explicit CpuQueue(const ContextOptions& options) : Queue(options, {}) {}

  void upload(void* to, const void* from, std::size_t bytes) override { copy(to, from, bytes); }
  void download(void* to, const void* from, std::size_t bytes) override { copy(to, from, bytes); }
  void copy(void* to, const void* from, std::size_t bytes) override {
    parallel_copy(threads(), to, from, bytes);
  }

  void zero(void* memory, std::size_t bytes) override {
    parallel_ranges(threads(), static_cast<Index>(bytes), kHugePage, [&](Index begin, Index end) {
      std::memset(static_cast<char*>(memory) + begin, 0, end - begin);
    });
  }

  void wait() override {}

  std::string describe() const override {
    const int lanes = simd_lanes(*this);
    const char* vectors = lanes == 16 ? "AVX-512" : lanes == 8 ? "AVX2" : "128-bit vectors";
    return fmt::format("CPU, {} thread{}, {}", threads(), threads() == 1 ? "" : "s", vectors);
  }

 private:
  // An application's allocator may have memory of another kind, such as a mapped file.
  std::size_t capacity_bytes() const override {
    return allocator() != nullptr ? std::numeric_limits<std::size_t>::max() : machine_bytes_;
  }

  void* acquire(std::size_t bytes) override {
    if (allocator() != nullptr) return allocator()->allocate(bytes, nullptr);
    // Huge pages spare the gathers of factor rows most of their TLB misses.
    const bool large = bytes >= 2 * kHugePage;
    void* memory = nullptr;
    if (posix_memalign(&memory, large ? kHugePage : kCacheLine, bytes) != 0) return nullptr;
    if (large) madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
  }

  void give_back(void* memory, std::size_t bytes) noexcept override {
    if (allocator() != nullptr) return allocator()->deallocate(memory, bytes, nullptr);
    std::free(memory);
  }

  std::size_t machine_bytes_ = static_cast<std::size_t>(machine_memory());
};

}  // namespace

std::shared_ptr<Queue> open_cpu_queue(const ContextOptions& options) {
  return std::make_shared<CpuQueue>(options);
}

}  // namespace tare::kernels
