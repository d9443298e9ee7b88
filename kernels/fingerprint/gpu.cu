#include "device/elementwise.cuh"
#include "fingerprint/fingerprint.hpp"

namespace tare::kernels {

template struct GpuReduce<HashElement<float>>;
template struct GpuReduce<HashElement<std::int32_t>>;

}  // namespace tare::kernels
