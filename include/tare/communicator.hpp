#pragma once

// Jobs that span several processes. docs/scale.md lists the calls that do, and their rules.

#include <cstddef>
#include <functional>
#include <span>

#include "tare/export.hpp"

namespace TARE_API tare {

class Context;

/// Moves bytes between the processes of one job. tare/mpi.hpp has one for MPI. Every process makes
/// the same calls in the same order, on the thread that called Tare. All memory is on the host, and
/// a piece may be empty or larger than 2 GiB.
class Communicator {
 public:
  using Outgoing = std::span<const std::byte>;
  using Incoming = std::span<std::byte>;

  virtual ~Communicator() = default;

  /// This process's number, from 0. MPI calls it the rank.
  virtual int index() const = 0;
  virtual int count() const = 0;

  /// Sends `to[p]` to each process p, and fills `from[p]` with what p sent. The sizes agree, the
  /// two pieces at `index()` are empty, and outgoing pieces may overlap. Returns when all are done.
  virtual void exchange(std::span<const Outgoing> to, std::span<const Incoming> from) = 0;
};

/// Runs `body` on every process of the context. If it throws on one, it throws on all, with the
/// same message and kind of `Error`, and no process is left waiting inside a call to Tare. Wrap any
/// work of your own that can fail between two such calls. With one process it only calls `body`.
void together(Context& context, const std::function<void()>& body);

}  // namespace tare
