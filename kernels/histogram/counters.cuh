#pragma once

// Histograms in fixed point. Shared memory adds 32-bit integers natively, several times faster than
// floats or 64-bit integers, and integer sums repeat exactly whatever the order. So a block keeps
// the low 32 bits of each counter there, and the rare overflow carries into global memory.

#include "device/warp.cuh"

namespace tare::kernels {

/// The type of CUDA's 64-bit atomics.
using Counter = unsigned long long;

/// Adds to a word of shared memory, and returns whether it wrapped around.
__device__ inline bool add_overflows(unsigned* word, unsigned amount) {
  return atomicAdd(word, amount) > ~amount;
}

__device__ inline void add_carry(Counter* counter) { atomicAdd(counter, Counter{1} << 32); }

/// Adds to the counter whose low word is in shared memory.
__device__ inline void add_with_carry(unsigned* word, Counter* counter, unsigned amount) {
  if (add_overflows(word, amount)) add_carry(counter);
}

/// Zeroes words of shared memory. The whole block calls it, and needs a barrier afterwards.
__device__ inline void clear_words(unsigned* words, int count) {
  for (int i = threadIdx.x; i < count; i += blockDim.x) words[i] = 0;
}

/// Adds a block's words to `count` global counters, each of which has `copies` neighbouring words
/// (a power of 2). The whole block calls it, after a barrier.
__device__ inline void flush_words(const unsigned* words, int copies, Counter* counters,
                                   int count) {
  for (int i = threadIdx.x; i < count; i += blockDim.x) {
    Counter sum = 0;
    // Neighbouring threads start at different copies, and so in different banks.
    for (int copy = 0; copy < copies; ++copy)
      sum += words[i * copies + ((i + copy) & (copies - 1))];
    if (sum != 0) atomicAdd(&counters[i], sum);
  }
}

}  // namespace tare::kernels
