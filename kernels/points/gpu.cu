#include "device/elementwise.cuh"
#include "points/points.hpp"
#include "points/rows.hpp"

namespace tare::kernels {

template struct GpuForEach<Standardize>;
template struct GpuForEach<GatherSpaced>;
template struct GpuForEach<KeysInOrder>;
template struct GpuForEach<KeysAtRandom>;
template struct GpuForEach<PickRows<float>>;
template struct GpuForEach<PickRows<double>>;

}  // namespace tare::kernels
