#include "als/lockstep.hpp"
#include "device/elementwise.cuh"

namespace tare::kernels {

template struct GpuForEach<WeighTargets>;
template struct GpuForEach<PullOnBias>;
template struct GpuForEach<FirstResidual>;
template struct GpuForEach<FirstDirection>;
template struct GpuForEach<MeasureDirection>;
template struct GpuForEach<StepAlongDirection>;
template struct GpuReduce<NextDirection>;
template struct GpuForEach<PointAlongCoordinate>;
template struct GpuForEach<MeasureCoordinate>;
template struct GpuForEach<StepAlongCoordinate>;

}  // namespace tare::kernels
