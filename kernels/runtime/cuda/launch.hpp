#pragma once

#include <cstddef>
#include <type_traits>

#include <vector_types.h>

namespace tare::kernels {

class Queue;

struct LaunchShape {
  dim3 blocks;
  unsigned threads = 0;
  std::size_t shared_bytes = 0;  ///< The size of `dynamic_shared()`.
};

/// `arguments` points to each of the kernel's parameters, which are copied before it returns.
void launch_kernel(Queue& queue, const void* kernel, const LaunchShape& shape, void** arguments);

/// Converts the arguments to the types that the kernel takes.
template <class... Parameters>
void launch_with(Queue& queue, void (*kernel)(Parameters...), const LaunchShape& shape,
                 std::type_identity_t<Parameters>... arguments) {
  void* addresses[] = {static_cast<void*>(&arguments)..., nullptr};
  launch_kernel(queue, reinterpret_cast<const void*>(kernel), shape, addresses);
}

}  // namespace tare::kernels
