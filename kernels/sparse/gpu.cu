#include "device/elementwise.cuh"
#include "sparse/entries.hpp"
#include "sparse/grouped_rows.hpp"
#include "sparse/held_rows.hpp"
#include "sparse/sparse.hpp"
#include "sparse/weighted_rows.hpp"

namespace tare::kernels {

template struct GpuForEach<FindOffsets>;
template struct GpuForEach<GatherEntryRows>;
template struct GpuReduce<CountOutOfOrder>;
template struct GpuForEach<LengthKeys>;
template struct GpuForEach<MarkDistinct<std::uint32_t>>;
template struct GpuForEach<MarkDistinct<std::uint64_t>>;
template struct GpuForEach<ListDistinct<std::uint32_t, std::int32_t>>;
template struct GpuForEach<ListDistinct<std::uint64_t, std::uint64_t>>;
template struct GpuForEach<MeasureRows>;
template struct GpuForEach<CopyEntries>;
template struct GpuReduce<FindNegativeLength>;
template struct GpuReduce<LocateColumns>;

template struct GpuForEach<ListPassing<HasMark>>;
template struct GpuForEach<ListPassing<MayBeTaken>>;
template struct GpuForEach<ListPassing<IsOfDrawnUser>>;
template struct GpuForEach<MarkRows>;
template struct GpuForEach<WeighMarked>;
template struct GpuForEach<DrawRowKeys>;
template struct GpuForEach<MarkQuotas>;

}  // namespace tare::kernels
