#pragma once

#include <string>
#include <vector>

#include "tare/context.hpp"

namespace TARE_API tare {

/// How many GPUs CUDA numbers, usable or not; 0 without a working driver. Unlike `list_devices`,
/// which tries each GPU, it takes no memory on any, so it suits choosing one for each process.
int gpu_count();

/// Says why, if `Device::automatic` gave `context` the CPU although the machine has a GPU: this
/// build has no kernels for it, its driver is too old, or it is busy. Otherwise empty.
std::vector<std::string> device_warnings(const Context& context);

}  // namespace tare
