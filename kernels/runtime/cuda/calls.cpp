#include "calls.hpp"

#include <cstdint>

#include <fmt/core.h>

#include "tare/error.hpp"

#include "shared_library.hpp"

namespace tare::kernels {
namespace {

// The runtime can neither tell that a thread has no context nor leave it with none, so that takes
// the driver. The driver's current context is also all that the application's runtime sees of ours.
struct Driver {
  SharedLibrary library{"libcuda", 1};
  decltype(&cuCtxGetCurrent) get_context = TARE_FIND_FUNCTION(library, cuCtxGetCurrent);
  decltype(&cuCtxSetCurrent) set_context = TARE_FIND_FUNCTION(library, cuCtxSetCurrent);
  decltype(&cuCtxGetDevice) get_device = TARE_FIND_FUNCTION(library, cuCtxGetDevice);
  decltype(&cuPointerGetAttribute) inspect = TARE_FIND_FUNCTION(library, cuPointerGetAttribute);
};

const Driver& driver() {
  static const Driver loaded;
  return loaded;
}

// Loads the driver where a failure can still be thrown.
int with_driver(int device) {
  driver();
  return device;
}

}  // namespace

bool succeeded(cudaError_t status) noexcept {
  if (status != cudaSuccess) cudaGetLastError();  // Clears it, or CUB would report it as its own.
  return status == cudaSuccess;
}

void check(cudaError_t status, const char* action) {
  if (succeeded(status)) return;
  throw DeviceError(fmt::format("CUDA failed while {}: {}", action, cudaGetErrorString(status)));
}

DeviceScope::DeviceScope(int device) : DeviceScope(with_driver(device), std::nothrow) {
  check(status_, "selecting the GPU");
}

// NOLINTBEGIN(bugprone-exception-escape): the driver was loaded when the GPU was first selected.
DeviceScope::DeviceScope(int device, std::nothrow_t /*tag*/) noexcept {
  CUdevice current = -1;
  if (driver().get_context(&previous_) == CUDA_SUCCESS && previous_ != nullptr) {
    driver().get_device(&current);
  }
  if (current == device) return;
  switched_ = true;
  status_ = cudaSetDevice(device);
  succeeded(status_);
}

DeviceScope::~DeviceScope() {
  if (switched_) driver().set_context(previous_);
}
// NOLINTEND(bugprone-exception-escape)

int device_of(const void* memory) {
  int device = -1;
  const auto address = static_cast<CUdeviceptr>(reinterpret_cast<std::uintptr_t>(memory));
  const CUresult status = driver().inspect(&device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address);
  if (status == CUDA_ERROR_INVALID_VALUE) {
    throw InvalidInput("a view says Memory::device, but its array is not in GPU memory");
  }
  check(static_cast<cudaError_t>(status), "inspecting a device pointer");  // The codes agree.
  return device;
}

Owned<cudaEvent_t> open_event(int device) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
  return own(device, event, cudaEventDestroy);
}

}  // namespace tare::kernels
