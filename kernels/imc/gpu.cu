#include "device/elementwise.cuh"
#include "imc/imc.hpp"

namespace tare::kernels {

template struct GpuForEach<CompleteFactors>;
template struct GpuForEach<ScaleEachRow>;
template struct GpuForEach<SquareEach>;
template struct GpuForEach<SplitOffBiases>;
template struct GpuForEach<AddBackgroundDiagonal>;
template struct GpuForEach<AddPenalties>;
template struct GpuReduce<PenaltyOfParameter>;
template struct GpuForEach<StepByAdaGrad>;
template struct GpuForEach<DrawBatches>;
template struct GpuForEach<TakeCosines>;
template struct GpuForEach<SpreadSparseRows>;
template struct GpuForEach<MarkKnownEntries>;
template struct GpuForEach<KeepMarkedEntries>;

}  // namespace tare::kernels
