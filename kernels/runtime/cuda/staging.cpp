#include "staging.hpp"

#include <algorithm>
#include <utility>

#include "cuda_queue.hpp"
#include "runtime/parallel.hpp"

namespace tare::kernels {

char* Staging::take(std::size_t bytes) {
  constexpr Index kAlignment = 256;
  if (used_ + bytes > stage_bytes_) {
    check(cudaEventRecord(stages_[turn_].idle.get(), queue_.stream()), "recording an event");
    const Owned<cudaEvent_t>& next = stages_[1 - turn_].idle;
    if (next) check(cudaEventSynchronize(next.get()), "waiting for a copy");
    turn_ = 1 - turn_;
    used_ = 0;
  }
  Stage& stage = stages_[turn_];
  if (!stage.idle) {
    stage.memory = queue_.pinned(stage_bytes_);
    stage.idle = open_event(queue_.device());
  }
  char* room = static_cast<char*>(stage.memory.get()) + used_;
  used_ += round_up(static_cast<Index>(bytes), kAlignment);
  return room;
}

void Staging::upload(char* to, const char* from, std::size_t bytes) {
  for (std::size_t done = 0; done < bytes; done += stage_bytes_) {
    const std::size_t size = std::min(stage_bytes_, bytes - done);
    char* room = take(size);
    parallel_copy(queue_.threads(), room, from + done, size);
    queue_.copy(to + done, room, size);
  }
}

void Staging::download(char* to, const char* from, std::size_t bytes) {
  const auto request = [&](std::size_t first) {
    const std::size_t size = std::min(stage_bytes_, bytes - first);
    char* room = take(size);
    queue_.copy(room, from + first, size);
    return room;
  };
  const char* arriving = request(0);
  std::size_t done = 0;
  for (; bytes - done > stage_bytes_; done += stage_bytes_) {
    const char* full = std::exchange(arriving, request(done + stage_bytes_));
    check(cudaEventSynchronize(stages_[1 - turn_].idle.get()), "waiting for a copy");
    parallel_copy(queue_.threads(), to + done, full, stage_bytes_);
  }
  check(cudaStreamSynchronize(queue_.stream()), "running queued work");
  parallel_copy(queue_.threads(), to + done, arriving, bytes - done);
}

}  // namespace tare::kernels
