#pragma once

// What every call to CUDA needs: a check of its status, the right GPU, and an owner for its handle.

#include <memory>
#include <new>
#include <type_traits>

#include <cuda.h>
#include <cuda_runtime_api.h>

namespace tare::kernels {

/// Throws `DeviceError`, naming `action`, unless `status` is success.
void check(cudaError_t status, const char* action);

/// For a call that cannot throw or has a fallback. Returns whether it succeeded.
bool succeeded(cudaError_t status) noexcept;

/// Makes a GPU current for one scope. The thread then gets back the context that it had, or none.
class DeviceScope {
 public:
  /// Throws `DeviceError` if the GPU cannot be selected.
  explicit DeviceScope(int device);
  /// For releasing things, which is still worth a try if it cannot.
  DeviceScope(int device, std::nothrow_t /*tag*/) noexcept;
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  CUcontext previous_ = nullptr;
  bool switched_ = false;
  cudaError_t status_ = cudaSuccess;
};

/// The GPU that `memory` is on. Opens no context. Throws `InvalidInput` if it is on none.
int device_of(const void* memory);

/// Owns a handle of a CUDA library, which are all pointers.
template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

/// Destroys `handle` with its GPU current: on a thread that has none, CUDA would open GPU 0.
template <class Handle, class Destroy>
Owned<Handle> own(int device, Handle handle, Destroy destroy) {
  return {handle, [device, destroy](Handle dropped) {
            const DeviceScope scope(device, std::nothrow);
            destroy(dropped);
            cudaGetLastError();
          }};
}

/// `device` must be current.
Owned<cudaEvent_t> open_event(int device);

}  // namespace tare::kernels
