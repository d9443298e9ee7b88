#include "device/elementwise.cuh"
#include "ranking/ranking.hpp"

namespace tare::kernels {

template struct GpuForEach<MakePairKeys>;
template struct GpuForEach<FindUserOffsets>;
template struct GpuForEach<MarkActiveUsers>;
template struct GpuForEach<ListActiveUsers>;
template struct GpuForEach<ScoreLists>;
template struct GpuReduce<SumUserMetrics>;
template struct GpuReduce<CountExcluded>;
template struct GpuReduce<SumClassWeights>;
template struct GpuForEach<MakeScoreKeys>;
template struct GpuForEach<FixNegativeWeights>;
template struct GpuReduce<SumOrderedPairs>;

}  // namespace tare::kernels
