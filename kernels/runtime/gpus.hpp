#pragma once

// What the GPU back end offers besides its queues. Call it only if `kHasGpu`.

#include "tare/error.hpp"

#include "runtime/queue.hpp"

namespace tare::kernels {

/// The machine has no GPU or no driver. Any other `DeviceError` is about a GPU that is there.
class NoGpu : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

/// At least 1. Opens no context. Throws `NoGpu`, or `DeviceError` if the driver is unusable.
int count_gpus();

/// The bytes that a queue could allocate beside those that it holds, whatever its limit.
struct GpuRoom {
  std::size_t most = 0;         ///< More is sure to fail.
  std::size_t safe = 0;         ///< What to plan for.
  std::size_t safe_in_all = 0;  ///< With what it holds.
};

/// Others use the GPU too, so this asks the driver, unless `asked` bytes are far below its last
/// answer.
GpuRoom gpu_room(const Queue& queue, std::size_t asked);

}  // namespace tare::kernels
