#include "device/elementwise.cuh"
#include "diagnostics/diagnostics.hpp"

namespace tare::kernels {

template struct GpuForEach<Flatten>;
template struct GpuForEach<StoreScaledClip>;
template struct GpuReduce<SumScaledClip>;
template struct GpuReduce<OutcomeSums>;

}  // namespace tare::kernels
