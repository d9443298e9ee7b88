#include "support/program.hpp"

#include <cstdlib>

#include <fmt/core.h>
#include <sys/wait.h>

namespace tare::test {

std::string ProgramTest::program() const {
  const auto path = std::filesystem::read_symlink("/proc/self/exe").replace_filename("tare");
  if (processes == 1) return fmt::format("'{}'", path.string());
  // Open MPI leaks by design, and is kept to shared memory. A hang fails the test.
  return fmt::format(
      "env ASAN_OPTIONS=detect_leaks=0 OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 "
      "OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_rmaps_base_oversubscribe=1 "
      "OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_hwloc_base_binding_policy=none "
      "OMPI_MCA_odls_base_sigkill_timeout=0 timeout 200 '{}' -n {} '{}'",
      TARE_MPIEXEC, processes, path.string());
}

Outcome ProgramTest::run(const std::string& arguments) const {
  const bool has_device = arguments.find("--device") != std::string::npos;
  const TemporaryFolder streams;
  const std::string command =
      fmt::format("cd '{}' && {} {} {} >'{}' 2>'{}'", folder.path().string(), program(), arguments,
                  has_device                         ? ""
                  : GetParam().device == Device::cpu ? "--device cpu"
                                                     : "--device cuda",
                  (streams / "out").string(), (streams / "err").string());
  const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor)
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, streams.read("out"), streams.read("err")};
}

nlohmann::json ProgramTest::run_json(const std::string& arguments) const {
  const Outcome outcome = run(arguments + " --json");
  EXPECT_EQ(outcome.status, 0) << "tare " << arguments << "\n" << outcome.err;
  return nlohmann::json::parse(outcome.out);
}

::testing::AssertionResult ProgramTest::refuses(const std::string& arguments, std::string_view part,
                                                int status) const {
  const std::vector<std::string> before = folder.list();
  const Outcome outcome = run(arguments);
  if (outcome.status != status) {
    return ::testing::AssertionFailure() << "exit status " << outcome.status << ": " << outcome.err;
  }
  if (folder.list() != before) return ::testing::AssertionFailure() << "a file was left behind";
  return contains(outcome.err, part);
}

}  // namespace tare::test
