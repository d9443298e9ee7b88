// Launches, within the limits of the GPU.

#include "kernels.hpp"

#include <cstring>

#include "../rehearsal.hpp"
#include "../scheduler.hpp"
#include "world.hpp"

namespace tare::emulator {
namespace {

struct Signature {
  KernelCaller caller;
  std::vector<std::size_t> parameter_bytes;
};

std::map<const void*, Signature> signatures;

// A launch's own copy of its arguments.
class Arguments {
 public:
  Arguments(const Signature& signature, void* const* given) {
    const auto units = [](std::size_t bytes) { return (bytes + sizeof(Unit) - 1) / sizeof(Unit); };
    std::size_t total = 0;
    for (const std::size_t bytes : signature.parameter_bytes) total += units(bytes);
    storage_.resize(total);
    Unit* next = storage_.data();
    for (const std::size_t bytes : signature.parameter_bytes) {
      addresses_.push_back(std::memcpy(next, *given++, bytes));
      next += units(bytes);
    }
  }

  void* const* addresses() const { return addresses_.data(); }

 private:
  struct alignas(64) Unit {
    char bytes[64];
  };

  std::vector<Unit> storage_;
  std::vector<void*> addresses_;
};

GpuState& current_gpu() { return world().gpus[host_thread.current]; }

cudaError_t load_status() {
  const int code = code_for(current_gpu());
  if (code == 0) return cudaErrorNoKernelImageForDevice;
  const bool needs_ptx = code / 10 != current_gpu().architecture / 10;
  return needs_ptx && world().machine.driver < CUDART_VERSION ? cudaErrorUnsupportedPtxVersion
                                                              : cudaSuccess;
}

int shared_limit(const void* kernel) {
  constexpr int kWithoutOptIn = 48 << 10;
  const auto limit = current_gpu().shared_limits.find(kernel);
  return limit == current_gpu().shared_limits.end() ? kWithoutOptIn : limit->second;
}

// The scheduler has no third dimension of blocks, and only one of threads.
bool is_valid(dim3 blocks, dim3 threads) {
  return blocks.x > 0 && blocks.x <= 0x7fffffff && blocks.y > 0 && blocks.y <= 0xffff &&
         blocks.z == 1 && threads.x > 0 && threads.x <= kMostThreads && threads.y * threads.z == 1;
}

}  // namespace

void declare_kernel(const void* kernel, KernelCaller caller,
                    std::initializer_list<std::size_t> parameter_bytes) {
  const std::scoped_lock lock(world_lock);
  if (!signatures.contains(kernel)) signatures[kernel] = {caller, parameter_bytes};
}

}  // namespace tare::emulator

using namespace tare::emulator;

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  return call(Call::context, [&] {
    *attributes = {.maxDynamicSharedSizeBytes = shared_limit(kernel),
                   .ptxVersion = code_for(current_gpu())};
    return load_status();
  });
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute /*attribute*/, int value) {
  return call(Call::context, [&] {
    if (value < 0 || std::cmp_greater(value, most_shared_bytes(current_gpu()))) {
      return cudaErrorInvalidValue;
    }
    current_gpu().shared_limits[kernel] = value;
    return load_status();
  });
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 blocks, dim3 threads, void** arguments,
                             std::size_t shared_bytes, cudaStream_t stream) {
  return call(Call::context, [&] {
    const auto queued_on = stream_of(stream);
    if (!queued_on || queued_on->device != host_thread.current) {
      return cudaErrorInvalidResourceHandle;
    }
    const auto signature = signatures.find(kernel);
    if (signature == signatures.end()) return cudaErrorInvalidDeviceFunction;
    if (const cudaError_t loaded = load_status(); loaded != cudaSuccess) return loaded;
    if (!is_valid(blocks, threads)) return cudaErrorInvalidConfiguration;
    if (std::cmp_greater(shared_bytes, shared_limit(kernel))) return cudaErrorInvalidValue;
    if (Rehearsal::skips_kernels()) return cudaSuccess;
    const auto run = [=, caller = signature->second.caller,
                      copied = std::make_shared<const Arguments>(signature->second, arguments),
                      gpu = Hardware{current_gpu().architecture, code_for(current_gpu())}] {
      hardware = gpu;
      run_grid(blocks, threads.x, shared_bytes,
               [&, addresses = copied->addresses()] { caller(kernel, addresses); });
    };
    enqueue(queued_on, {.action = run, .is_kernel = true});
    return cudaSuccess;
  });
}
