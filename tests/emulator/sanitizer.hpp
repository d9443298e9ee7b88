#pragma once

// The emulator's own machinery is optimised and not instrumented, so it finds ASan when it is
// linked. Without ASan these are null.

#include <cstddef>

#include <sanitizer/asan_interface.h>

#pragma weak __asan_poison_memory_region
#pragma weak __asan_unpoison_memory_region
#pragma weak __sanitizer_start_switch_fiber
#pragma weak __sanitizer_finish_switch_fiber

namespace tare::emulator {

inline bool under_asan() { return __asan_poison_memory_region != nullptr; }

inline void set_addressable(const void* data, std::size_t bytes, bool addressable) {
  if (!under_asan()) return;
  (addressable ? __asan_unpoison_memory_region : __asan_poison_memory_region)(data, bytes);
}

}  // namespace tare::emulator
