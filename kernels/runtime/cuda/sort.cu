// CUB is slow to compile, so all of its uses are in this file.

#include <algorithm>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "cuda_queue.hpp"
#include "runtime/buffer.hpp"
#include "runtime/sort.hpp"

namespace tare::kernels {
namespace {

// A CUB algorithm is called twice: to size its workspace, and then to run.
template <class Algorithm>
void run_with_workspace(Queue& queue, const char* action, const Algorithm& algorithm) {
  const CudaQueue& cuda = CudaQueue::of(queue);
  const DeviceScope scope(cuda.device());
  std::size_t bytes = 0;
  check(algorithm(nullptr, bytes, cuda.stream()), action);
  const Buffer<char> workspace(queue, std::max<Index>(static_cast<Index>(bytes), 1));
  check(algorithm(workspace.data(), bytes, cuda.stream()), action);
}

}  // namespace

template <class Key>
void SortByKey<Key>::on_gpu(Queue& queue) const {
  if (keys.size() < 2 || bits == 0) return;
  if (values.empty()) {
    const Buffer<Position> unused = zeros<Position>(queue, keys.size());
    return SortByKey{keys, unused, bits}.on_gpu(queue);
  }
  const Buffer<Key> spare_keys(queue, keys.size());
  const Buffer<Position> spare_values(queue, keys.size());
  cub::DoubleBuffer<Key> both_keys(keys.data(), spare_keys.data());
  cub::DoubleBuffer<Position> both_values(values.data(), spare_values.data());
  run_with_workspace(queue, "sorting", [&](void* memory, std::size_t& bytes, cudaStream_t stream) {
    return cub::DeviceRadixSort::SortPairs(memory, bytes, both_keys, both_values, keys.size(), 0,
                                           bits, stream);
  });
  if (both_keys.Current() != keys.data()) copy(queue, spare_keys, keys);
  if (both_values.Current() != values.data()) copy(queue, spare_values, values);
}

template void SortByKey<std::uint32_t>::on_gpu(Queue&) const;
template void SortByKey<std::uint64_t>::on_gpu(Queue&) const;

void ExclusiveScan::on_gpu(Queue& queue) const {
  if (values.empty()) return;
  run_with_workspace(queue, "scanning", [&](void* memory, std::size_t& bytes, cudaStream_t stream) {
    return cub::DeviceScan::ExclusiveSum(memory, bytes, values.data(), values.data(), values.size(),
                                         stream);
  });
}

}  // namespace tare::kernels
