#include "binning/binning.hpp"
#include "binning/log.hpp"
#include "binning/sorted.hpp"
#include "device/elementwise.cuh"

namespace tare::kernels {

template struct GpuForEach<BinByEdges<double>>;
template struct GpuForEach<BinByEdges<std::int32_t>>;
template struct GpuForEach<BinByCode>;
template struct GpuForEach<BinByCount>;
template struct GpuForEach<CrossBins>;
template struct GpuReduce<CountUnbinned>;
template struct GpuReduce<SummarizeValues<double>>;
template struct GpuReduce<SummarizeValues<std::int32_t>>;
template struct GpuReduce<SummarizeValues<std::int64_t>>;

template struct GpuForEach<WriteSortKeys<float, float>>;
template struct GpuForEach<WriteSortKeys<double, double>>;
template struct GpuForEach<WriteSortKeys<std::int32_t, double>>;
template struct GpuForEach<PickEvery<std::uint32_t>>;
template struct GpuForEach<PickEvery<std::uint64_t>>;
template struct GpuForEach<CountKeys<std::uint32_t>>;
template struct GpuForEach<CountKeys<std::uint64_t>>;

template struct GpuForEach<WriteDays>;
template struct GpuForEach<FindFirstDays>;
template struct GpuForEach<WriteAges>;
template struct GpuForEach<WriteDaysBefore>;
template struct GpuForEach<WidenRatings>;
template struct GpuForEach<WriteCounts>;
template struct GpuForEach<WriteMoments>;
template struct GpuForEach<ComposeOrders>;
template struct GpuForEach<CountEarlier>;
template struct GpuForEach<DecayByAge>;

}  // namespace tare::kernels
