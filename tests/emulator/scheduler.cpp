#include "scheduler.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <numeric>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "tare/error.hpp"

#include "fiber.hpp"

namespace tare::emulator {
namespace {

constexpr unsigned kLanes = 32;

enum class State { ready, at_warp, at_block, finished, faulted };

struct AsyncCopy {
  void* to;
  const void* from;
  std::size_t bytes;
  int group;
};

struct Thread {
  std::unique_ptr<Fiber> fiber;  // Reused by later blocks and launches.
  State state = State::ready;
  bool started = false;
  unsigned mask = 0;
  int line = 0;
  Offer offer{};
  std::vector<AsyncCopy> copies;
  int committed_groups = 0;
};

std::array<Thread, kMostThreads> resident;
std::array<Offer, kMostThreads> delivered;
Fiber host;
const std::function<void()>* running_kernel = nullptr;
const char* fault_reason = nullptr;
std::minstd_rand shuffler;

// One turn for each ready lane of a warp. The lanes hand over to each other, and the last to the
// host.
struct Round {
  std::array<unsigned, kLanes> order{};
  unsigned size = 0;
  unsigned next = 0;
} turns;

void resume_next(Fiber& running) {
  if (turns.next == turns.size) return running.switch_to(host);
  place.thread.x = turns.order[turns.next++];
  running.switch_to(*resident[place.thread.x].fiber);
}

void park(State state) {
  Thread& thread = resident[place.thread.x];
  thread.state = state;
  if (state == State::faulted) turns.next = turns.size;
  resume_next(*thread.fiber);
}

void thread_main() {
  for (;;) {
    Thread& thread = resident[place.thread.x];
    thread.started = true;
    (*running_kernel)();
    if (turns.next == turns.size || resident[turns.order[turns.next]].started) {
      park(State::finished);
      continue;
    }
    // A thread that has not started can have this stack, so most small kernels never switch.
    thread.state = State::finished;
    place.thread.x = turns.order[turns.next++];
    std::swap(thread.fiber, resident[place.thread.x].fiber);
  }
}

[[noreturn]] void abandon_grid(const char* reason) {
  for (Thread& thread : resident) thread = {};
  throw DeviceError(std::string("emulator: ") + reason);
}

std::vector<unsigned> shuffled(unsigned count) {
  std::vector<unsigned> order(count);
  std::iota(order.begin(), order.end(), 0U);
  std::shuffle(order.begin(), order.end(), shuffler);
  return order;
}

// Releases each collective whose lanes have all arrived. Returns whether there was one.
bool complete_collectives(unsigned first, unsigned lanes) {
  const std::span warp(&resident[first], lanes);
  bool completed = false;
  for (const Thread& waiting : warp) {
    if (waiting.state != State::at_warp) continue;
    const unsigned mask = waiting.mask;
    unsigned arrived = 0;
    for (unsigned lane = 0; lane < lanes; ++lane) {
      if (warp[lane].state == State::at_warp && warp[lane].mask == mask) arrived |= 1U << lane;
    }
    if (arrived != mask) continue;
    for (unsigned lane = 0; lane < lanes; ++lane) {
      if ((mask >> lane & 1) == 0) continue;
      delivered[first + lane] = warp[lane].offer;
      warp[lane].state = State::ready;
    }
    completed = true;
  }
  return completed;
}

void run_warp(unsigned first) {
  const unsigned lanes = std::min(kLanes, place.block_size.x - first);
  do {
    // An odd step visits every lane, at far less cost than a full shuffle.
    const auto start = static_cast<unsigned>(shuffler());
    const unsigned step = start / kLanes | 1;
    turns.size = 0;
    for (unsigned turn = 0; turn < kLanes; ++turn) {
      const unsigned lane = (start + turn * step) % kLanes;
      if (lane >= lanes || resident[first + lane].state != State::ready) continue;
      turns.order[turns.size++] = first + lane;
    }
    turns.next = 0;
    resume_next(host);
    if (resident[place.thread.x].state == State::faulted) abandon_grid(fault_reason);
  } while (complete_collectives(first, lanes));
}

void run_block() {
  const std::span block(resident.data(), place.block_size.x);
  for (Thread& thread : block) {
    if (!thread.fiber) thread.fiber = std::make_unique<Fiber>(thread_main);
    thread.started = false;
    thread.copies.clear();
    thread.committed_groups = 0;
  }
  do {
    for (Thread& thread : block) thread.state = State::ready;
    for (const unsigned warp : shuffled((place.block_size.x + kLanes - 1) / kLanes)) {
      run_warp(warp * kLanes);
    }
    for (const Thread& thread : block) {
      if (thread.state == State::at_warp) abandon_grid("a lane never reached a warp collective");
    }
    for (const Thread& thread : block) {
      const bool same_barrier = thread.state != State::at_block || thread.line == block[0].line;
      if (thread.state != block[0].state || !same_barrier) abandon_grid("divergent __syncthreads");
    }
  } while (block[0].state != State::finished);
}

}  // namespace

void run_grid(dim3 blocks, unsigned block_threads, std::size_t shared_bytes,
              const std::function<void()>& kernel) {
  running_kernel = &kernel;
  place = {.thread = {0, 0, 0}, .block_size = block_threads, .grid_size = blocks};
  for (const unsigned block : shuffled(blocks.x * blocks.y)) {
    // Of the exact size, so that ASan sees an overrun; all ones reads as NaN.
    std::vector<unsigned char> shared(shared_bytes, 0xff);
    place.dynamic_shared = shared.data();
    place.block = {block % blocks.x, block / blocks.x, 0};
    run_block();
  }
}

void block_barrier(int line) {
  resident[place.thread.x].line = line;
  park(State::at_block);
}

const Offer* warp_exchange(unsigned mask, const Offer& offer) {
  const unsigned index = place.thread.x;
  resident[index].mask = mask;
  resident[index].offer = offer;
  park(State::at_warp);
  return &delivered[index - index % kLanes];
}

void start_copy(void* to, const void* from, std::size_t bytes) {
  if ((reinterpret_cast<std::uintptr_t>(to) | reinterpret_cast<std::uintptr_t>(from)) % bytes !=
      0) {
    fault("misaligned asynchronous copy");
  }
  std::memset(to, 0xff, bytes);
  Thread& thread = resident[place.thread.x];
  thread.copies.push_back({to, from, bytes, thread.committed_groups});
}

void commit_copies() { ++resident[place.thread.x].committed_groups; }

void await_copies(int pending_groups) {
  Thread& thread = resident[place.thread.x];
  auto copy = thread.copies.begin();
  for (; copy != thread.copies.end() && copy->group < thread.committed_groups - pending_groups;
       ++copy) {
    std::memcpy(copy->to, copy->from, copy->bytes);
  }
  thread.copies.erase(thread.copies.begin(), copy);
}

void fault(const char* reason) {
  fault_reason = reason;
  park(State::faulted);
  std::abort();  // A faulted thread is never resumed.
}

}  // namespace tare::emulator
