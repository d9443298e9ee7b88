// While NCCL works, the processes keep asking each other through the communicator whether they are
// done. Those rounds carry errors as all do, so a failure on one ends the wait of the others.

#include "parallel/route.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>

#include "tare/traffic.hpp"

#include "core/checks.hpp"

namespace tare {
namespace detail {
namespace {

constexpr std::size_t kMostScratchBytes = 32 << 20;
constexpr std::chrono::milliseconds kBetweenRounds(5);
constexpr std::chrono::minutes kLongestStart(3);

std::atomic<std::int64_t> all_bytes_sent = 0;
std::atomic<std::int64_t> all_bytes_received = 0;

kernels::GpuLinkSlot* slot_of(Queue& queue) {
  if constexpr (kernels::kHasGpu) {
    if (queue.on_gpu()) return &kernels::link_slot_of(queue);
  }
  return nullptr;
}

// What a process tells the others before an array moves.
struct Intent {
  std::uint64_t bounds_hash = 0;
  Index scratch_bytes = 0;
  std::int32_t may_link = 0;
  std::int32_t is_linked = 0;
};

}  // namespace

Route::Route(const Team& team, Queue& queue, const std::vector<Index>& bounds)
    : team_(team), slot_(slot_of(queue)) {
  Intent mine{.scratch_bytes = static_cast<Index>(queue.workspace_bytes(kMostScratchBytes)),
              .may_link = slot_ != nullptr && slot_->obstacle.empty() ? 1 : 0,
              .is_linked = slot_ != nullptr && slot_->link ? 1 : 0};
  for (const Index bound : bounds) mine.bounds_hash = mine.bounds_hash * 1'000'003 + bound;
  const std::vector<Intent> all = team.gather_each(mine);
  require(std::ranges::count(all, mine.bounds_hash, &Intent::bounds_hash) == team.count(),
          "the processes disagree on an array's length; give all the same options");
  scratch_bytes_ = std::ranges::min(all, {}, &Intent::scratch_bytes).scratch_bytes;
  if (slot_ == nullptr) return;
  if (std::ranges::all_of(all, &Intent::may_link)) {
    if (!std::ranges::all_of(all, &Intent::is_linked)) start_nccl(queue);
  } else if (slot_->obstacle.empty()) {
    slot_->obstacle = "a process computes on the CPU";
  }
  if (!slot_->obstacle.empty()) slot_ = nullptr;
}

// NCCL itself refuses two processes on one GPU.
void Route::start_nccl(Queue& queue) {
  const auto deadline = std::chrono::steady_clock::now() + kLongestStart;
  std::unique_ptr<kernels::GpuLink>& link = slot_->link;
  const auto finish = [&] {
    while (team_.any(!link->finishes_within(kBetweenRounds))) {
      if (std::chrono::steady_clock::now() > deadline) throw DeviceError("NCCL did not connect");
    }
  };
  Buffer<std::byte> trial;
  try {
    team_.together([&] {
      if constexpr (kernels::kHasGpu) link = kernels::load_nccl(queue);
      trial = kernels::zeros<std::byte>(queue, team_.count());
      team_.any(false);  // An id is made only if all will come for it.
      const auto id = team_.gather_each(team_.leads() ? link->make_id() : kernels::GpuLink::Id{});
      link->join(id.front(), team_.index(), team_.count());
      finish();
      // A pair connects when it first meets. Now the host is still there to fall back on.
      std::vector<Communicator::Outgoing> to(team_.count(), {&trial[team_.index()], 1});
      std::vector<Communicator::Incoming> from(team_.count());
      for (int p = 0; p < team_.count(); ++p) from[p] = {&trial[p], 1};
      to[team_.index()] = from[team_.index()] = {};
      link->exchange(to, from);
      finish();
    });
  } catch (const DeviceError& error) {
    link.reset();
    slot_->obstacle = error.what();
  } catch (...) {
    link.reset();
    throw;
  }
}

void Route::exchange(std::vector<Communicator::Outgoing> to,
                     std::vector<Communicator::Incoming> from) const {
  to[team_.index()] = from[team_.index()] = {};
  try {
    team_.together([&] {
      slot_->link->exchange(to, from);
      while (team_.any(!slot_->link->finishes_within(kBetweenRounds))) continue;
    });
  } catch (...) {
    slot_->link.reset();  // Only now that all know, since an abort may wait for those of its peers.
    throw;
  }
  count_traffic(to, from);
}

void count_traffic(std::span<const Communicator::Outgoing> to,
                   std::span<const Communicator::Incoming> from) {
  for (const Communicator::Outgoing piece : to) all_bytes_sent += std::ssize(piece);
  for (const Communicator::Incoming piece : from) all_bytes_received += std::ssize(piece);
}

}  // namespace detail

BytesMoved bytes_moved(Context& context) {
  const detail::Team team = detail::team_of(context);
  const std::int64_t sent = detail::all_bytes_sent;
  const std::int64_t received = detail::all_bytes_received;
  return team.together(
      [&] { return BytesMoved{team.gather_each(sent), team.gather_each(received)}; });
}

std::string gpu_transport(Context& context) {
  const kernels::GpuLinkSlot* slot = detail::slot_of(detail::queue_of(context));
  if (slot == nullptr) return "";
  if (!slot->obstacle.empty()) return "host memory, without NCCL: " + slot->obstacle;
  return slot->link ? slot->link->name() : "";
}

}  // namespace tare
