#pragma once

// What the processes of a job have sent to each other, and how.

#include <cstdint>
#include <string>
#include <vector>

#include "tare/context.hpp"

namespace TARE_API tare {

/// One number for each process. They count from its start, through communicators and NCCL alike.
struct BytesMoved {
  std::vector<std::int64_t> sent;
  std::vector<std::int64_t> received;
};

/// Every process of the context must call it.
BytesMoved bytes_moved(Context& context);

/// How arrays in GPU memory have crossed between the processes: "NCCL" and its version, or "host
/// memory" and why. Empty if none has.
std::string gpu_transport(Context& context);

}  // namespace tare
