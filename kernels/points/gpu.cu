#include "points/points.hpp"
#include "runtime/elementwise.cuh"

namespace tare::kernels {

template struct GpuForEach<Standardize>;
template struct GpuForEach<KeysInOrder>;
template struct GpuForEach<KeysAtRandom>;
template struct GpuForEach<PickRows<float>>;
template struct GpuForEach<PickRows<double>>;

}  // namespace tare::kernels
