#pragma once

// NCCL between the GPUs of several processes. Call it only if `kHasGpu`, for a queue on a GPU.

#include <array>
#include <chrono>
#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "runtime/queue.hpp"

namespace tare::kernels {

/// One process's end of an NCCL communicator. No call waits for another process, so the caller can
/// watch for their failures meanwhile. All throw `DeviceError`. Dropping it aborts what is pending.
class GpuLink {
 public:
  using Id = std::array<char, 128>;

  virtual ~GpuLink() = default;

  /// Such as "NCCL 2.28.9".
  virtual std::string name() const = 0;
  /// One process makes the id, and all join with it.
  virtual Id make_id() = 0;
  virtual void join(const Id& id, int index, int count) = 0;
  /// As `Communicator::exchange`, in GPU memory and after the work that is queued so far.
  virtual void exchange(std::span<const Communicator::Outgoing> to,
                        std::span<const Communicator::Incoming> from) = 0;
  /// Whether the last `join` or `exchange` has ended. Until then, queue no other work.
  virtual bool finishes_within(std::chrono::milliseconds time) = 0;
};

/// What a queue keeps between exchanges. With neither a link nor an obstacle, none was tried.
struct GpuLinkSlot {
  std::unique_ptr<GpuLink> link;
  std::string obstacle;  ///< Why the processes gave up on NCCL.
};

GpuLinkSlot& link_slot_of(Queue& queue);

/// Throws `DeviceError` if the library is missing or too old.
std::unique_ptr<GpuLink> load_nccl(Queue& queue);

}  // namespace tare::kernels
