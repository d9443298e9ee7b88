#include "adapt/decay.hpp"
#include "adapt/trial.hpp"
#include "device/elementwise.cuh"

namespace tare::kernels {

template struct GpuReduce<FindTimeExtent>;
template struct GpuForEach<WriteRowAges>;
template struct GpuForEach<MakeTimelineKeys>;
template struct GpuForEach<FindTimelines>;
template struct GpuForEach<FindPlaces>;
template struct GpuForEach<RoundPlacesDown>;
template struct GpuForEach<DecayRows<float>>;
template struct GpuForEach<DecayRows<Age>>;
template struct GpuForEach<DivideTotals>;
template struct GpuForEach<ScaleByKey>;
template struct GpuForEach<BinRatings>;
template struct GpuForEach<WeighRatings>;

template struct GpuForEach<MarkPresentRows>;
template struct GpuForEach<ListMarkedRows>;
template struct GpuForEach<CutLatestRows>;
template struct GpuForEach<CutYoungRows>;
template struct GpuReduce<DropSeenPairs>;
template struct GpuForEach<LowerAges>;
template struct GpuReduce<CountFromTime>;
template struct GpuForEach<MarkFirstOfPairs>;
template struct GpuForEach<OffsetsAmongPairs>;
template struct GpuForEach<RateSortedPairs>;
template struct GpuForEach<AverageSquaredErrors>;

}  // namespace tare::kernels
