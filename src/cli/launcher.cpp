#include "launcher.hpp"

#include <cstdio>
#include <cstdlib>

#include "tare/error.hpp"

#if TARE_HAS_MPI
#include "tare/mpi.hpp"
#endif

namespace tare::cli {
namespace {

// Open MPI, then MPICH and Slurm's PMI, then Slurm's PMIx.
bool has_siblings() {
  const char* count = std::getenv("OMPI_COMM_WORLD_SIZE");
  if (count == nullptr) count = std::getenv("PMI_SIZE");
  if (count == nullptr && std::getenv("PMIX_RANK") != nullptr) count = std::getenv("SLURM_NTASKS");
  return count != nullptr && std::strtol(count, nullptr, 10) > 1;
}

}  // namespace

#if TARE_HAS_MPI

Launch::Launch() {
  if (!has_siblings()) return;
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  communicator_ = std::make_shared<MpiCommunicator>(MPI_COMM_WORLD);
  if (communicator_->count() == 1) {
    MPI_Finalize();
    throw InvalidInput("the launcher belongs to another MPI than the one that Tare was built with");
  }
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  MPI_Comm_rank(machine, &local_index_);
  MPI_Comm_size(machine, &local_count_);
  MPI_Comm_free(&machine);
}

Launch::~Launch() {
  if (!communicator_) return;
  // The launcher kills the job when one process exits with an error, so all wait for the message.
  std::fflush(nullptr);
  MPI_Barrier(MPI_COMM_WORLD);
  communicator_.reset();
  MPI_Finalize();
}

#else

Launch::Launch() {
  if (has_siblings()) throw InvalidInput("this build of Tare has no MPI; run it as one process");
}

Launch::~Launch() = default;

#endif

}  // namespace tare::cli
