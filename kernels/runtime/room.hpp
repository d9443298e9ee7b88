#pragma once

#include <cstddef>
#include <string_view>

#include "runtime/queue.hpp"

namespace tare::kernels {

/// Whether the queue could take `bytes` more, and still have half of its memory limit and half of
/// its GPU for other things.
bool leaves_half_free(const Queue& queue, std::size_t bytes);

/// As `Queue::require_room`, for `work` that cannot stream and holds about `bytes`.
void require_whole(const Queue& queue, std::string_view work, double bytes);

}  // namespace tare::kernels
