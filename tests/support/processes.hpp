#pragma once

// Several processes of one job, played by threads, so that library tests need no MPI.

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "tare/communicator.hpp"
#include "tare/context.hpp"

namespace tare::test {

/// Calls `body` on `count` threads, each with a one-threaded context on a shared communicator.
/// Rethrows the first one's exception. A process that is left waiting throws, and does not hang.
/// Each takes a GPU of its own if there are enough, and NCCL then joins them.
void on_processes(int count, const ContextOptions& options,
                  const std::function<void(Context&)>& body);

/// This process's part of `all`, which is cut at `bounds`: one more number than processes. An empty
/// array stays empty.
template <class T>
std::vector<T> share_of(const Context& context, const std::vector<T>& all,
                        const std::vector<std::int64_t>& bounds) {
  if (all.empty()) return {};
  return {all.begin() + bounds[context.process_index()],
          all.begin() + bounds[context.process_index() + 1]};
}

}  // namespace tare::test
