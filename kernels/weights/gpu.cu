#include "device/elementwise.cuh"
#include "weights/weights.hpp"

namespace tare::kernels {

template struct GpuReduce<SumWeights>;
template struct GpuForEach<ScaleWeights>;

}  // namespace tare::kernels
