#include "device/elementwise.cuh"
#include "graph/graph.hpp"

namespace tare::kernels {

template struct GpuForEach<DistanceBiases>;
template struct GpuForEach<SettleNeighbours>;
template struct GpuForEach<ScanSlices>;
template struct GpuForEach<MergeSlices>;
template struct GpuForEach<PairSimilarities>;
template struct GpuForEach<SparseSquares>;
template struct GpuForEach<SparseNeighbours>;
template struct GpuForEach<AddPenaltyProducts>;
template struct GpuForEach<AddPenaltyDiagonal>;

}  // namespace tare::kernels
