#pragma once

#include <memory>
#include <string>
#include <vector>

#include "flags.hpp"
#include "job.hpp"
#include "report.hpp"

namespace tare::cli {

/// One subcommand. Its members hold the arguments.
class Command {
 public:
  virtual ~Command() = default;
  virtual void declare(Flags& flags) = 0;
  /// Returns the result, which is printed as text or as JSON.
  virtual Report run(Job& job) = 0;
  /// Whether several processes can run it together. Only process 0 prints its report.
  virtual bool distributed() const { return false; }
  /// Whether it uses the device.
  virtual bool computes() const { return true; }
};

struct CommandEntry {
  std::string name;  ///< One word, or a group and a word, as in "fit mf".
  std::string summary;
  std::string example;
  std::shared_ptr<Command> command;  ///< Null for a group.
};

/// In the order of the help.
std::vector<CommandEntry> all_commands();

/// Parses the arguments and runs the command that they name. Returns the exit status.
int run_program(int argc, char** argv, const Launch& launch);

// Each is defined under commands/.
CommandEntry demo_command();
CommandEntry devices_command();
CommandEntry embed_command();
CommandEntry estimate_command();
CommandEntry evaluate_command();
CommandEntry explain_command();
CommandEntry export_command();
CommandEntry fit_fm_command();
CommandEntry fit_imc_command();
CommandEntry fit_mf_command();
CommandEntry fit_pu_command();
CommandEntry fit_svdpp_command();
CommandEntry fit_pu_linear_command();
CommandEntry graph_command();
CommandEntry predict_command();
CommandEntry recommend_command();
CommandEntry similar_command();
CommandEntry split_command();
CommandEntry update_command();
CommandEntry validate_command();
CommandEntry weigh_command();

}  // namespace tare::cli
