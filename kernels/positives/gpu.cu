#include "device/elementwise.cuh"
#include "positives/positives.hpp"

namespace tare::kernels {

template struct GpuForEach<NumberCells>;
template struct GpuForEach<RateCells>;
template struct GpuForEach<RateRows>;
template struct GpuForEach<SplitSideWeights>;
template struct GpuForEach<ListPairs>;
template struct GpuForEach<DrawZeros>;

}  // namespace tare::kernels
