#pragma once

#include <cstddef>

#include "runtime/queue.hpp"

namespace tare::kernels {

/// Whether the queue could take `bytes` more, and still have half of its memory limit and half of
/// its GPU for other things.
bool leaves_half_free(const Queue& queue, std::size_t bytes);

}  // namespace tare::kernels
