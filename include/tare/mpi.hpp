#pragma once

// Optional, and not part of tare.hpp. All of it is in this header, so that the library links no
// MPI and an application can use whichever it has.

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include <mpi.h>

#include "tare/communicator.hpp"
#include "tare/error.hpp"
#include "tare/export.hpp"

namespace TARE_API tare {

/// For `ContextOptions::communicator`: `std::make_shared<tare::MpiCommunicator>(MPI_COMM_WORLD)`.
/// MPI must be initialised with `MPI_THREAD_FUNNELED` or more.
class MpiCommunicator final : public Communicator {
 public:
  /// Collective. Duplicates `processes`, so that Tare's messages never meet the application's.
  /// Throws `IoError` for an MPI error that the communicator's handler returns, as `exchange` does.
  explicit MpiCommunicator(MPI_Comm processes) {
    check(MPI_Comm_dup(processes, &processes_));
    check(MPI_Comm_rank(processes_, &index_));
    check(MPI_Comm_size(processes_, &count_));
  }
  MpiCommunicator(const MpiCommunicator&) = delete;
  MpiCommunicator& operator=(const MpiCommunicator&) = delete;

  ~MpiCommunicator() override {
    int finalized = 0;
    MPI_Finalized(&finalized);
    if (finalized == 0) MPI_Comm_free(&processes_);
  }

  int index() const override { return index_; }
  int count() const override { return count_; }

  void exchange(std::span<const Outgoing> to, std::span<const Incoming> from) override {
    std::vector<MPI_Request> requests;
    const auto post = [&](auto transfer, auto bytes, int peer) {
      for (std::size_t done = 0; done < bytes.size(); done += kLongestMessage) {
        const auto size = static_cast<int>(std::min(kLongestMessage, bytes.size() - done));
        check(
            transfer(&bytes[done], size, MPI_BYTE, peer, 0, processes_, &requests.emplace_back()));
      }
    };
    // Each starts with a different neighbour, so that no process is everybody's first.
    for (int step = 1; step < count_; ++step) {
      const int before = (index_ + count_ - step) % count_;
      const int after = (index_ + step) % count_;
      post(MPI_Irecv, from[before], before);
      post(MPI_Isend, to[after], after);
    }
    check(MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE));
  }

 private:
  static constexpr std::size_t kLongestMessage = std::size_t{1} << 30;  // MPI counts in ints.

  static void check(int status) {
    if (status == MPI_SUCCESS) return;
    std::string cause(MPI_MAX_ERROR_STRING, '\0');
    int length = 0;
    MPI_Error_string(status, cause.data(), &length);
    throw IoError("MPI failed: " + cause.substr(0, length));
  }

  MPI_Comm processes_ = MPI_COMM_NULL;
  int index_ = 0;
  int count_ = 1;
};

}  // namespace tare
