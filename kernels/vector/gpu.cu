#include "device/elementwise.cuh"
#include "vector/join.hpp"
#include "vector/vector.hpp"

namespace tare::kernels {

template struct GpuForEach<Fill<float>>;
template struct GpuForEach<Fill<double>>;
template struct GpuForEach<Fill<std::int32_t>>;
template struct GpuForEach<Fill<std::uint64_t>>;
template struct GpuForEach<Sequence>;
template struct GpuForEach<Gather<float>>;
template struct GpuForEach<Gather<std::int32_t>>;
template struct GpuForEach<Gather<Position>>;
template struct GpuForEach<Translate>;
template struct GpuForEach<JoinArrays<float>>;
template struct GpuForEach<JoinArrays<double>>;
template struct GpuForEach<JoinArrays<std::int32_t>>;
template struct GpuForEach<JoinArrays<Index>>;
template struct GpuReduce<FindOutside<float>>;
template struct GpuReduce<FindOutside<std::int32_t>>;
template struct GpuReduce<FindExtent<float>>;
template struct GpuReduce<FindExtent<double>>;
template struct GpuReduce<WeightedMoments>;

}  // namespace tare::kernels
