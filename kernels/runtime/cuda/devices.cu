// Finds the GPUs, and says why one cannot be used.

#include <string>

#include "tare/error.hpp"

#include "cuda_queue.hpp"
#include "runtime/gpus.hpp"

namespace tare::kernels {
namespace {

// Never launched: its attributes tell which of the built architectures the driver would run.
__global__ void architecture_probe() {}

std::string cuda_version(int number) {
  return std::to_string(number / 1000) + "." + std::to_string(number % 1000 / 10);
}

// 0 if there is no driver.
int driver_version() {
  int version = 0;
  check(cudaDriverGetVersion(&version), "reading the driver's version");
  return version;
}

[[noreturn]] void refuse_old_driver() {
  throw DeviceError("the NVIDIA driver supports CUDA " + cuda_version(driver_version()) +
                    ", and this build is for CUDA " + cuda_version(CUDART_VERSION) +
                    "; update the driver, or rebuild with an older toolkit");
}

cudaDeviceProp properties_of(int device) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, device), "reading the GPU's properties");
  return properties;
}

std::string architecture_of(const cudaDeviceProp& properties) {
  return std::to_string(10 * properties.major + properties.minor);
}

std::string describe(const cudaDeviceProp& properties) {
  return std::string(properties.name) + ", sm_" + architecture_of(properties) + ", " +
         std::to_string(properties.totalGlobalMem >> 30) + " GiB";
}

GpuTraits traits_of(int device, const cudaDeviceProp& properties) {
  constexpr int kOldest = 75;
  if (10 * properties.major + properties.minor < kOldest) {
    throw DeviceError("Tare needs sm_75 or later, and this is " + describe(properties));
  }
  const DeviceScope scope(device);
  cudaFuncAttributes built{};
  const cudaError_t status =
      cudaFuncGetAttributes(&built, reinterpret_cast<const void*>(architecture_probe));
  if (!succeeded(status) && status == cudaErrorUnsupportedPtxVersion) refuse_old_driver();
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction) {
    throw DeviceError("this build has no kernels for " + describe(properties) +
                      "; rebuild with -DCMAKE_CUDA_ARCHITECTURES=" + architecture_of(properties));
  }
  check(status, "loading the kernels");
  constexpr int kFirstWithMma = 80;
  return {.multiprocessors = properties.multiProcessorCount,
          .shared_bytes = properties.sharedMemPerBlockOptin,
          .tensor_cores = built.ptxVersion >= kFirstWithMma};
}

}  // namespace

int count_gpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (succeeded(status) && count > 0) return count;
  if (status == cudaErrorStubLibrary || driver_version() == 0) {
    throw NoGpu("no NVIDIA driver is installed");
  }
  if (status == cudaSuccess || status == cudaErrorNoDevice) throw NoGpu("no GPU was found");
  if (status == cudaErrorInsufficientDriver) refuse_old_driver();
  throw DeviceError(std::string("the NVIDIA driver did not start: ") + cudaGetErrorString(status));
}

std::shared_ptr<Queue> open_gpu_queue(const ContextOptions& options) {
  const int count = count_gpus();
  if (options.gpu_index >= count) {
    throw DeviceError("there is no cuda:" + std::to_string(options.gpu_index) +
                      "; the last GPU is cuda:" + std::to_string(count - 1));
  }
  const cudaDeviceProp properties = properties_of(options.gpu_index);
  return std::make_shared<CudaQueue>(options, traits_of(options.gpu_index, properties),
                                     describe(properties));
}

std::vector<DeviceInfo> list_gpus() {
  std::vector<DeviceInfo> gpus(count_gpus());
  for (int device = 0; device < std::ssize(gpus); ++device) {
    const std::string name = "cuda:" + std::to_string(device);
    try {
      const cudaDeviceProp properties = properties_of(device);
      traits_of(device, properties);
      gpus[device] = {name, true, describe(properties)};
    } catch (const DeviceError& error) {
      gpus[device] = {name, false, error.what()};
    }
  }
  return gpus;
}

}  // namespace tare::kernels
