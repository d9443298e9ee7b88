#pragma once

#include <string>

#include <nlohmann/json.hpp>

#include "support/files.hpp"
#include "support/testing.hpp"

namespace tare::test {

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
};

/// Runs the built `tare` as a user would, in a temporary folder and on the test's device.
class ProgramTest : public DeviceTest {
 protected:
  /// `arguments` is shell text. `--device` is added unless it is there.
  Outcome run(const std::string& arguments) const;
  /// Runs with `--json`, expects success, and returns the parsed output.
  nlohmann::json run_json(const std::string& arguments) const;
  /// Whether the run exits with `status`, says `part` on standard error, and writes no file.
  ::testing::AssertionResult refuses(const std::string& arguments, std::string_view part,
                                     int status = 2) const;

  /// As shell text, what starts the program: under mpirun if `processes` is more than 1.
  std::string program() const;

  TemporaryFolder folder;
  /// How many processes each run has. See TARE_SKIP_WITHOUT_MPI.
  int processes = 1;
};

}  // namespace tare::test

#define TARE_SKIP_WITHOUT_MPI() \
  if (std::string_view(TARE_MPIEXEC).empty()) GTEST_SKIP() << "this build has no MPI"
