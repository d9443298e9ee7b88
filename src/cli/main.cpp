#include <cstdio>
#include <exception>
#include <new>
#include <optional>

#include "command.hpp"

namespace tare::cli {

std::vector<CommandEntry> all_commands() {
  return {
      devices_command(),
      demo_command(),
      split_command(),
      weigh_command(),
      estimate_command(),
      validate_command(),
      // A group comes before its commands.
      {"fit", "Train a model", "tare fit mf train.csv -o movies.tare", nullptr},
      fit_mf_command(),
      fit_svdpp_command(),
      fit_pu_command(),
      fit_pu_linear_command(),
      fit_imc_command(),
      fit_fm_command(),
      update_command(),
      predict_command(),
      evaluate_command(),
      recommend_command(),
      explain_command(),
      similar_command(),
      embed_command(),
      export_command(),
      graph_command(),
  };
}

}  // namespace tare::cli

int main(int argc, char** argv) {
  using namespace tare::cli;
  std::optional<Launch> launch;
  const auto complain = [&](const char* message, ExitStatus status) {
    if (!launch || launch->leads()) std::fprintf(stderr, "tare: %s\n", printable(message).c_str());
    return status;
  };
  try {
    return run_program(argc, argv, launch.emplace());
  } catch (const tare::InvalidInput& error) {
    return complain(error.what(), bad_input);
  } catch (const tare::Infeasible& error) {
    return complain(error.what(), unsolved);
  } catch (const tare::Diverged& error) {
    return complain(error.what(), unsolved);
  } catch (const std::bad_alloc&) {
    return complain("this machine is out of memory", failed);
  } catch (const std::exception& error) {
    return complain(error.what(), failed);
  }
}
