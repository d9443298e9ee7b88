#include "diagnostics/diagnostics.hpp"
#include "runtime/elementwise.cuh"

namespace tare::kernels {

template struct GpuForEach<Flatten>;
template struct GpuForEach<StoreScaledClip>;
template struct GpuReduce<SumScaledClip>;
template struct GpuReduce<OutcomeSums>;

}  // namespace tare::kernels
