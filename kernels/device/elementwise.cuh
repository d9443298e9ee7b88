#pragma once

// The GPU side of for_each() and reduce(). A family's gpu.cu instantiates it for each body:
//
//   template struct GpuForEach<Fill<float>>;
//   template struct GpuReduce<Dot<float>>;

#include <algorithm>

#include "device/warp.cuh"
#include "runtime/dispatch.hpp"

namespace tare::kernels {

inline constexpr int kElementwiseThreads = 256;

/// Enough blocks to fill the GPU; each thread then strides through the rest.
inline unsigned strided_blocks(const Queue& queue, Index count, Index per_block) {
  constexpr Index kBlocksPerMultiprocessor = 8;
  const Index resident = kBlocksPerMultiprocessor * queue.gpu().multiprocessors;
  return static_cast<unsigned>(std::clamp<Index>(ceil_div(count, per_block), 1, resident));
}

template <class Body>
__global__ void __launch_bounds__(kElementwiseThreads) for_each_kernel(Index count, Body body) {
  for (Index i = global_thread(); i < count; i += grid_threads()) body(i);
}

template <class Body>
__global__ void __launch_bounds__(kElementwiseThreads)
    reduce_kernel(Index count, Body body, ResultOf<Body>* block_results) {
  ResultOf<Body> partial{};
  for (Index i = global_thread(); i < count; i += grid_threads()) partial = partial + body(i);
  const ResultOf<Body> total = block_sum<kElementwiseThreads>(partial);
  if (threadIdx.x == 0) block_results[blockIdx.x] = total;
}

template <class T>
struct ReadPartial {
  const T* partials;
  TARE_HOST_DEVICE T operator()(Index i) const { return partials[i]; }
};

template <class Body>
void GpuForEach<Body>::launch_on(Queue& queue, Index count, const Body& body) {
  if (count == 0) return;
  const unsigned blocks = strided_blocks(queue, count, kElementwiseThreads);
  launch(queue, for_each_kernel<Body>, {blocks, kElementwiseThreads}, count, body);
}

template <class Body>
void GpuReduce<Body>::launch_on(Queue& queue, Index count, const Body& body,
                                ResultOf<Body>* result) {
  using Result = ResultOf<Body>;
  constexpr Index kElementsPerBlock = 4 * kElementwiseThreads;
  const unsigned blocks = strided_blocks(queue, count, kElementsPerBlock);
  if (blocks == 1) {
    return launch(queue, reduce_kernel<Body>, {1, kElementwiseThreads}, count, body, result);
  }
  const Buffer<Result> partials(queue, blocks);
  launch(queue, reduce_kernel<Body>, {blocks, kElementwiseThreads}, count, body, partials.data());
  launch(queue, reduce_kernel<ReadPartial<Result>>, {1, kElementwiseThreads}, partials.size(),
         ReadPartial<Result>{partials.data()}, result);
}

}  // namespace tare::kernels
