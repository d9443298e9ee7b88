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

}  // namespace tare::kernels
