#pragma once

#include <cstdint>

#include <cuda_runtime_api.h>

namespace cub {

struct DeviceScan {
  static cudaError_t ExclusiveSum(void* workspace, std::size_t& bytes, const std::int64_t* in,
                                  std::int64_t* out, std::int64_t count, cudaStream_t stream);
};

}  // namespace cub
