#include "device/elementwise.cuh"
#include "text/text.hpp"

namespace tare::kernels {

template struct GpuForEach<CountKept>;
template struct GpuForEach<WriteKept>;

}  // namespace tare::kernels
