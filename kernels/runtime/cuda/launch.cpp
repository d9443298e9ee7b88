#include "launch.hpp"

#include "cuda_queue.hpp"

namespace tare::kernels {

void launch_kernel(Queue& queue, const void* kernel, const LaunchShape& shape, void** arguments) {
  const CudaQueue& cuda = CudaQueue::of(queue);
  const DeviceScope scope(cuda.device());
  // Static and dynamic memory together need an opt-in past 48 KiB. It is shared by all contexts,
  // so every launch asks for the same amount: all that there is.
  constexpr std::size_t kSurelyAllowed = 16 << 10;
  if (shape.shared_bytes > kSurelyAllowed) {
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, kernel), "inspecting a kernel");
    const int most = static_cast<int>(queue.gpu().shared_bytes - attributes.sharedSizeBytes);
    if (attributes.maxDynamicSharedSizeBytes != most) {
      check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most),
            "reserving shared memory");
    }
  }
  check(cudaLaunchKernel(kernel, shape.blocks, shape.threads, arguments, shape.shared_bytes,
                         cuda.stream()),
        "launching a kernel");
}

}  // namespace tare::kernels
