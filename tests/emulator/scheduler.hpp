#pragma once

// Runs a CUDA grid on the host: one fiber per thread, one block at a time. Each warp runs as far as
// it can, in shuffled order, so that warps drift apart as much as CUDA allows and a missing barrier
// gives a wrong result. It cannot see races between blocks, or speed.

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>

#include <vector_types.h>

namespace tare::emulator {

inline constexpr unsigned kMostThreads = 1024;

/// The running thread's place in the grid.
struct Place {
  dim3 thread;
  dim3 block;
  dim3 block_size;
  dim3 grid_size;
  void* dynamic_shared = nullptr;
};

inline Place place;

/// Throws `DeviceError` for a fault, or a barrier that would hang on a GPU.
void run_grid(dim3 blocks, unsigned block_threads, std::size_t shared_bytes,
              const std::function<void()>& kernel);

/// Waits for the whole block, which must arrive from the same source line.
void block_barrier(int line);

/// What one lane shows the others in a warp collective.
using Offer = std::array<std::uint32_t, 6>;

/// Waits for the lanes in `mask`, and returns the 32 lanes' offers. They stay valid until this
/// lane's next collective.
const Offer* warp_exchange(unsigned mask, const Offer& offer);

/// A thread's asynchronous copies. Each spoils its target at once, and fills it only when awaited.
void start_copy(void* to, const void* from, std::size_t bytes);
void commit_copies();
void await_copies(int pending_groups);

/// Stops the kernel, and makes the next wait for it fail.
[[noreturn]] void fault(const char* reason);

}  // namespace tare::emulator
