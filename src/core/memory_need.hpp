#pragma once

// What work that cannot stream says when the device is too small for it.

#include <string_view>

#include "tare/error.hpp"

#include "core/device.hpp"
#include "runtime/room.hpp"

namespace tare::detail {

struct MemoryNeed {
  std::string_view work;  ///< Such as "SVD++". Empty for work that streams.
  double bytes = 0;       ///< Its peak on the device, on the high side.
};

/// Returns `body()`. If that runs out of memory, the error gives the whole of `estimate()`, and not
/// just the step that failed. An estimate refuses nothing by itself, since less may do. Nor is much
/// time lost by trying: a fit makes its arrays before its first sweep ends.
template <class Estimate, class Body>
auto stating_need(Context& context, const Estimate& estimate, const Body& body) {
  try {
    return body();
  } catch (const OutOfMemory&) {
    // Processes have agreed on the error by now, so none may change it.
    const MemoryNeed need = context.process_count() == 1 ? estimate() : MemoryNeed();
    if (!need.work.empty()) kernels::require_whole(queue_of(context), need.work, need.bytes);
    throw;
  }
}

}  // namespace tare::detail
