#pragma once

// Streaming of arrays that do not fit the device.

#include <memory>
#include <span>
#include <type_traits>

#include "runtime/queue.hpp"
#include "runtime/span.hpp"

namespace tare::kernels {

/// An uninitialised host array that a GPU can copy from while it computes. It does not count toward
/// the memory limit. Copies share it, and it may outlive its queue.
template <class T>
class Pinned : public std::span<T> {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Pinned() = default;
  Pinned(Queue& queue, Index size) : owner_(queue.pinned(size * sizeof(T))) {
    std::span<T>::operator=(std::span<T>(static_cast<T*>(owner_.get()), size));
  }

  const std::shared_ptr<void>& owner() const { return owner_; }

 private:
  std::shared_ptr<void> owner_;
};

/// Starts to copy a host array to the start of `to`; see `Queue::prefetch`.
template <class T>
void prefetch(Queue& queue, std::type_identity_t<std::span<const T>> from, Span<T> to) {
  if (!from.empty()) queue.prefetch(to.data(), from.data(), from.size_bytes());
}

/// Takes chunks through two slots of device memory, 0 and 1, so that one crosses the bus while the
/// one before it is in use. `fetch(chunk, slot)` calls `prefetch` for the chunk's arrays, and
/// `use(chunk, slot)` queues the work on them. Waits for the queue.
template <class Fetch, class Use>
void feed(Queue& queue, Index chunks, const Fetch& fetch, const Use& use) {
  try {
    if (chunks > 0) fetch(Index{0}, 0);
    for (Index chunk = 0; chunk < chunks; ++chunk) {
      const auto slot = static_cast<int>(chunk % 2);
      queue.await_prefetches();
      if (chunk + 1 < chunks) fetch(chunk + 1, 1 - slot);
      use(chunk, slot);
    }
  } catch (...) {
    // The caller is about to free both ends of a copy that may be under way.
    queue.await_prefetches();
    queue.wait();
    throw;
  }
  queue.wait();
}

}  // namespace tare::kernels
