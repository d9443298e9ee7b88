#pragma once

#include <memory>

#include "tare/communicator.hpp"

namespace tare::cli {

/// The processes that `mpirun` or `srun` started with this one, for as long as the object lasts.
/// Without a launcher MPI is not initialised, so that a plain run starts quickly.
class Launch {
 public:
  /// Throws `InvalidInput` if there are several processes and the build has no MPI.
  Launch();
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;
  ~Launch();

  /// Null for a process on its own.
  const std::shared_ptr<Communicator>& communicator() const { return communicator_; }
  /// This process's number among those on its machine, and how many those are.
  int local_index() const { return local_index_; }
  int local_count() const { return local_count_; }

 private:
  std::shared_ptr<Communicator> communicator_;
  int local_index_ = 0;
  int local_count_ = 1;
};

}  // namespace tare::cli
