#pragma once

// The way that arrays in a queue's memory take between processes.

#include <span>
#include <vector>

#include "parallel/team.hpp"
#include "runtime/gpu_link.hpp"

namespace tare::detail {

/// Goes from GPU to GPU by NCCL if every process can, and otherwise leaves it to the host.
class Route {
 public:
  /// Collective, for an array that is cut at `bounds`. Starts NCCL on first use.
  Route(const Team& team, Queue& queue, const std::vector<Index>& bounds);

  bool between_gpus() const { return slot_ != nullptr; }
  /// The scratch memory that every process has room for.
  Index scratch_bytes() const { return scratch_bytes_; }

  /// Collective, and only `between_gpus`. Sends `to[p]` to each other process p, and fills
  /// `from[p]`. Waits for the queue.
  void exchange(std::vector<Communicator::Outgoing> to,
                std::vector<Communicator::Incoming> from) const;

 private:
  void start_nccl(Queue& queue);

  Team team_;
  kernels::GpuLinkSlot* slot_ = nullptr;
  Index scratch_bytes_ = 0;
};

/// Adds an exchange to `bytes_moved`.
void count_traffic(std::span<const Communicator::Outgoing> to,
                   std::span<const Communicator::Incoming> from);

}  // namespace tare::detail
