// The main job inside an MPI application, on a communicator of the application's choosing. Each
// process reads a share of the rows, and ends up with the items and its own users.
//
//   mpirun -n 4 example-mpi_host TRAIN RECENT

#include <algorithm>
#include <iostream>
#include <memory>

#include <mpi.h>
#include <tare/mpi.hpp>
#include <tare/tare.hpp>

namespace {

// One GPU a process: the processes on a machine take its GPUs in turn.
int gpu_for_this_process(MPI_Comm processes) {
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(processes, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  int local_index = 0;
  MPI_Comm_rank(machine, &local_index);
  MPI_Comm_free(&machine);
  return local_index % std::max(tare::gpu_count(), 1);
}

void main_job(tare::Context& context, const char* train_path, const char* recent_path) {
  const tare::ReadOptions share{.communicator = context.communicator()};
  const auto log = tare::read_ratings(train_path, share);
  const auto recent = tare::read_ratings(recent_path, share);

  const auto coordinates = tare::rating_coordinates(context, log, recent, {"t", "us", "ms"});
  const auto match = tare::soft_match(context, coordinates, {.lambda = {10}, .max_weight = 20});
  const auto [model, report] = tare::fit_mf(context, log, {.rank = 64, .weights = match.weights});
  const double rmse = tare::evaluate_ratings(context, model, recent).rmse;

  if (context.process_index() == 0) std::cout << "RMSE " << rmse << '\n';
  model.save(context, "movies.tare");  // All take part, and process 0 writes.
}

int run(MPI_Comm processes, int argc, char** argv) {
  tare::Context context({.gpu_index = gpu_for_this_process(processes),
                         .communicator = std::make_shared<tare::MpiCommunicator>(processes)});
  try {
    // If one process fails, all get its error and none is left waiting.
    tare::together(context, [&] {
      if (argc != 3) throw tare::InvalidInput("usage: example-mpi_host TRAIN RECENT");
      main_job(context, argv[1], argv[2]);
    });
  } catch (const tare::Error& error) {
    if (context.process_index() == 0) std::cerr << error.what() << '\n';
    return 1;
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) try {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);

  // Here every process joins in. With other colors, each group would run a job of its own.
  constexpr int kColor = 0;
  MPI_Comm learners = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, kColor, 0, &learners);
  const int status = run(learners, argc, argv);
  MPI_Comm_free(&learners);

  MPI_Finalize();
  return status;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return MPI_Abort(MPI_COMM_WORLD, 1);
}
