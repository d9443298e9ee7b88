#include "device/elementwise.cuh"
#include "ratios/basis.hpp"
#include "ratios/box.hpp"
#include "ratios/samples.hpp"

namespace tare::kernels {

template struct GpuForEach<GatherShares>;
template struct GpuForEach<ScatterRatios>;
template struct GpuForEach<Exponentiate>;
template struct GpuForEach<LogDensity>;

template struct GpuForEach<WidenRows>;
template struct GpuForEach<NormalizeRows>;
template struct GpuForEach<RowDots>;
template struct GpuForEach<LeftOutCoefficients>;
template struct GpuReduce<SelectShares>;
template struct GpuReduce<LogLikelihood>;
template struct GpuReduce<LeftOutLoss>;

template struct GpuForEach<StoreClipped>;
template struct GpuForEach<Combine>;
template struct GpuForEach<Extrapolate>;
template struct GpuForEach<RestrictToFree>;
template struct GpuReduce<SumClipped>;
template struct GpuReduce<SumBelow>;
template struct GpuReduce<Overshoot>;
template struct GpuReduce<MeasureMove>;
template struct GpuReduce<KmmGradient>;
template struct GpuReduce<SumInterior>;
template struct GpuReduce<MarkFree>;

}  // namespace tare::kernels
