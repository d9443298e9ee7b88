#pragma once

// Rows that many warps read and add to at once, with no locks. They are read past L1, which is not
// coherent, and changed by atomic additions: stores would lose most of a popular row's updates.

#include <cstdint>

#include "device/warp.cuh"

namespace tare::kernels {

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900 && CUDART_VERSION >= 12010
constexpr bool kVectorAtomics = true;
#else
constexpr bool kVectorAtomics = false;
#endif

/// One lane's four columns in a slice of 4 `Lanes`. They are neighbours if the GPU adds a float4 in
/// one atomic. Before sm_90 they lie `Lanes` apart, so that each of the four atomics coalesces.
template <int Lanes>
class LaneColumns {
 public:
  /// The slice starts at column `first`. The table's rows are aligned to 16 bytes, and padded with
  /// zeros from `width` to a multiple of 4.
  __device__ LaneColumns(MatrixSpan<float> table, int first, int width)
      : left_(width - own(first)),
        row_bytes_(static_cast<unsigned>(table.stride * sizeof(float))),
        origin_(reinterpret_cast<char*>(table.data + (left_ > 0 ? own(first) : 0))) {}

  /// Columns past the width read as 0.
  __device__ float4 read(std::int32_t row) const {
    if constexpr (kVectorAtomics) {
      return has(0) ? __ldcg(reinterpret_cast<const float4*>(start(row))) : float4{};
    }
    const auto at = [&](int e) { return has(e) ? __ldcg(start(row) + e * Lanes) : 0.0F; };
    return {at(0), at(1), at(2), at(3)};
  }

  __device__ void add(std::int32_t row, float4 term) const {
    if constexpr (kVectorAtomics) {
      if (has(0)) atomic_add(reinterpret_cast<float4*>(start(row)), term);
    } else {
      const float terms[4] = {term.x, term.y, term.z, term.w};
#pragma unroll
      for (int e = 0; e < 4; ++e) {
        if (has(e)) atomicAdd(start(row) + e * Lanes, terms[e]);
      }
    }
  }

 private:
  __device__ static int own(int first) {
    return first + static_cast<int>(threadIdx.x % Lanes) * (kVectorAtomics ? 4 : 1);
  }
  __device__ bool has(int e) const { return e * Lanes < left_; }
  // With unsigned 32-bit factors, this is one instruction.
  __device__ float* start(std::int32_t row) const {
    return reinterpret_cast<float*>(origin_ +
                                    std::uint64_t{static_cast<unsigned>(row)} * row_bytes_);
  }

  int left_;  // Columns from the lane's first to the width.
  unsigned row_bytes_;
  char* origin_;
};

}  // namespace tare::kernels
