// A CUDA application that hands Tare its own stream, memory and device pointers. Its rows and their
// weights never leave the GPU. Without a GPU it says so, and exits with 77.

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <stdexcept>

#include <cuda_runtime.h>
#include <tare/coordinates.hpp>
#include <tare/matching.hpp>

namespace {

constexpr int kRows = 1 << 16;
constexpr int kBlock = 256;
constexpr int kGroups = 4;

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

// Gives Tare memory from the pool that the rest of the application uses.
class PoolAllocator final : public tare::Allocator {
 public:
  void* allocate(std::size_t bytes, cudaStream_t stream) override {
    void* memory = nullptr;
    if (cudaMallocAsync(&memory, bytes, stream) == cudaSuccess) return memory;
    cudaGetLastError();  // Clears the error, which Tare reports as `OutOfMemory`.
    return nullptr;
  }

  void deallocate(void* memory, std::size_t /*bytes*/, cudaStream_t stream) noexcept override {
    cudaFreeAsync(memory, stream);
  }
};

template <class T>
auto device_array(int size) {
  T* memory = nullptr;
  check(cudaMalloc(&memory, size * sizeof(T)));
  return std::unique_ptr<T, decltype(&cudaFree)>(memory, cudaFree);
}

// A skewed sample: 1/2, 1/4, 1/8 and 1/8 of the rows are in the groups 0, 1, 2 and 3.
__global__ void assign_groups(std::int32_t* groups) {
  const int row = blockIdx.x * kBlock + threadIdx.x;
  groups[row] = __ffs(row | (1 << (kGroups - 1))) - 1;
}

// The application's own use of the weights.
__global__ void add_weighted_mean(const std::int32_t* groups, const float* weights, double* mean) {
  const int row = blockIdx.x * kBlock + threadIdx.x;
  atomicAdd(mean, static_cast<double>(weights[row]) * groups[row] / kRows);
}

double balanced_mean(cudaStream_t stream) {
  tare::Context context({.device = tare::Device::cuda,
                         .stream = stream,
                         .allocator = std::make_shared<PoolAllocator>()});

  const auto groups = device_array<std::int32_t>(kRows);
  assign_groups<<<kRows / kBlock, kBlock, 0, stream>>>(groups.get());
  check(cudaGetLastError());

  // Tare reads the array in the order of the stream, so there is nothing to wait for.
  const tare::View<std::int32_t> bins(groups.get(), kRows, tare::Memory::device);
  const tare::Coordinate group = tare::make_coordinate(context, "group", bins, {1, 1, 1, 1});
  const tare::Array<float> weights = tare::rake(context, {group}).weights;

  // The weights are complete, and on the GPU for as long as `weights` lives.
  const auto sum = device_array<double>(1);
  check(cudaMemsetAsync(sum.get(), 0, sizeof(double), stream));
  add_weighted_mean<<<kRows / kBlock, kBlock, 0, stream>>>(groups.get(), weights.data(), sum.get());
  check(cudaGetLastError());
  double mean = 0;
  check(cudaMemcpyAsync(&mean, sum.get(), sizeof mean, cudaMemcpyDeviceToHost, stream));
  check(cudaStreamSynchronize(stream));
  return mean;
}

}  // namespace

int main() try {
  const tare::DeviceInfo gpu = tare::list_devices().at(1);
  if (!gpu.usable) {
    std::printf("This example needs a GPU, but %s.\n", gpu.description.c_str());
    return 77;
  }
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  const double mean = balanced_mean(stream);
  check(cudaStreamDestroy(stream));  // Only now that the context and its results are gone.

  std::printf("the mean group is 0.875 in the sample, and %.3f when all weigh alike\n", mean);
  return std::abs(mean - 1.5) < 1e-3 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
