#include "device/elementwise.cuh"
#include "replicates/replicates.hpp"

namespace tare::kernels {

template struct GpuForEach<InReplicateLanes<SumReplicateTile>>;
template struct GpuForEach<InReplicateLanes<WriteReplicateTile>>;
template struct GpuForEach<AddReplicateTiles>;
template struct GpuForEach<InReplicateLanes<DrawClusters>>;

}  // namespace tare::kernels
