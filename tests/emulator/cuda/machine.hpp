#pragma once

// The controls of the test double of CUDA. Without a `FakeMachine` in scope, the machine is a
// default `Machine`, changed by these variables:
//
//   TARE_EMULATED_DRIVER  `Machine::driver`
//   TARE_EMULATED_GPUS    architectures, as in "86 61 90!", where ! marks a foreign GPU
//   TARE_EMULATED_BYTES   the memory of each

#include <cstddef>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include <cuda_runtime_api.h>

namespace tare::emulator {

struct Gpu {
  int architecture = 86;
  bool pools = true;
  bool busy = false;     ///< Another process has it in exclusive mode.
  bool foreign = false;  ///< It is meant for another process, so a context on it is a misuse.
  std::size_t bytes = std::size_t{4} << 30;
  int nccl = 22809;          ///< The version that its process finds, or 0 for none.
  int lost_nccl_group = -1;  ///< This group of each communicator ends in a network error.
};

struct Machine {
  int driver = CUDART_VERSION;  ///< The latest CUDA that it supports, or 0 if there is no driver.
  std::vector<Gpu> gpus{Gpu{}};
  /// The architectures that the kernels count as built for, ascending. The last comes with PTX.
  std::vector<int> built{75, 80, 90};
};

struct World;

/// Replaces the machine for one scope, which every context on it must end in. The calling thread
/// starts with no current context.
class FakeMachine {
 public:
  explicit FakeMachine(const Machine& machine = {});
  FakeMachine(const FakeMachine&) = delete;
  FakeMachine& operator=(const FakeMachine&) = delete;
  ~FakeMachine();

  /// The GPUs that have a context.
  std::set<int> contexts() const;
  /// The GPU of the calling thread's current context, or -1.
  int current() const;
  /// How many allocations, streams, events, pools and handles have not been released.
  std::size_t objects() const;
  std::size_t bytes_by_nccl() const;
  /// What was done that CUDA leaves undefined. Outside a `FakeMachine`, each aborts the program.
  const std::vector<std::string>& misuses() const;

  /// How many calls have been made that could fail.
  int calls() const;
  /// Fails one call, after `skipped` others. A wait or a release still does its work. A negative
  /// count fails none.
  void fail_after(int skipped, cudaError_t error = cudaErrorUnknown);

  /// The places, as "file:line", from which streams and events were waited for or recorded.
  const std::set<std::string>& synchronisations() const;
  /// Makes the call in one such place do nothing.
  void remove_synchronisation(const std::string& where);

 private:
  std::unique_ptr<World> world_;
  World* outer_;
  int outer_current_;
};

}  // namespace tare::emulator
