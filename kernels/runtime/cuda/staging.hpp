#pragma once

#include <array>
#include <cstddef>
#include <memory>

#include "calls.hpp"

namespace tare::kernels {

class CudaQueue;

/// Moves pageable memory through two pinned stages: the host threads work on one while the GPU
/// works on the other. CUDA's own copies of pageable memory are several times slower, and do not
/// promise when they have read it. Small copies share a stage, so they seldom wait.
class Staging {
 public:
  /// Pins a stage when it is first used. The queue's GPU must be current in both calls.
  Staging(CudaQueue& queue, std::size_t stage_bytes) : queue_(queue), stage_bytes_(stage_bytes) {}

  /// Returns once `from` may be overwritten.
  void upload(char* to, const char* from, std::size_t bytes);
  /// Waits for all queued work. `bytes` is not 0.
  void download(char* to, const char* from, std::size_t bytes);

 private:
  struct Stage {
    std::shared_ptr<void> memory;
    Owned<cudaEvent_t> idle;  ///< Follows the stage's copies, once the other stage has the turn.
  };

  /// Room that the GPU has finished with, for at most a stage of bytes.
  char* take(std::size_t bytes);

  CudaQueue& queue_;
  std::size_t stage_bytes_;
  std::array<Stage, 2> stages_;
  int turn_ = 0;
  std::size_t used_ = 0;  // Of the stage that has the turn.
};

}  // namespace tare::kernels
