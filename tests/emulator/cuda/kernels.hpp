#pragma once

// What nvcc would tell CUDA of a kernel, so that `cudaLaunchKernel` can copy its arguments and
// call it later.

#include <cstddef>
#include <initializer_list>
#include <type_traits>
#include <utility>

namespace tare::emulator {

using KernelCaller = void (*)(const void* kernel, void* const* arguments);

void declare_kernel(const void* kernel, KernelCaller caller,
                    std::initializer_list<std::size_t> parameter_bytes);

template <class... Parameters, std::size_t... Places>
void declare_kernel(void (*kernel)(Parameters...), std::index_sequence<Places...> /*places*/) {
  static_assert((0 + ... + sizeof(Parameters)) <= 4096, "too many bytes of kernel parameters");
  static_assert((std::is_trivially_copyable_v<Parameters> && ...));
  const auto caller = [](const void* called, [[maybe_unused]] void* const* arguments) {
    reinterpret_cast<void (*)(Parameters...)>(const_cast<void*>(called))(
        *static_cast<Parameters*>(arguments[Places])...);
  };
  declare_kernel(reinterpret_cast<const void*>(kernel), caller, {sizeof(Parameters)...});
}

/// The architecture of the GPU that is running a kernel, and of the code that it was given.
struct Hardware {
  int architecture = 0;
  int code = 0;
};

inline Hardware hardware;

}  // namespace tare::emulator
