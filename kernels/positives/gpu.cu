#include "positives/positives.hpp"
#include "runtime/elementwise.cuh"

namespace tare::kernels {

template struct GpuForEach<NumberCells>;
template struct GpuForEach<RateCells>;
template struct GpuForEach<SplitSideWeights>;
template struct GpuForEach<ListPairs>;
template struct GpuForEach<DrawZeros>;

}  // namespace tare::kernels
