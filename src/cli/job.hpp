#pragma once

#include <algorithm>
#include <cstdint>
#include <future>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tare/context.hpp"

#include "flags.hpp"
#include "launcher.hpp"
#include "progress_bar.hpp"
#include "report.hpp"

namespace tare::cli {

enum ExitStatus { done = 0, failed = 1, bad_input = 2, unsolved = 3 };

/// What all commands share: the common flags, the context, and standard error.
class Job {
 public:
  explicit Job(const Launch& launch) : launch_(&launch) {}

  void declare(Flags& flags);
  void start(const Flags& flags);

  /// Starts to open the context. CUDA is slow to start, and files can be read meanwhile.
  void open_context();
  /// Waits until it is open, with progress going to the bar.
  Context& context();
  /// Once tuning is under way, a first Ctrl-C then asks it to stop, and only a second one kills.
  void let_tuning_be_interrupted() { interruptible_ = true; }
  /// The context's device, or "cpu" for a command that opened none.
  std::string device_name() const;
  /// Null for a process on its own.
  const std::shared_ptr<Communicator>& communicator() const { return launch_->communicator(); }
  /// Whether this is the process that prints, and that writes whole results such as a model.
  bool leads() const { return launch_->leads(); }
  int threads() const { return options_.threads; }
  std::uint64_t seed() const { return seed_; }
  bool json() const { return json_; }
  bool given(const std::string& flag) const { return flags_->given(flag); }
  std::vector<std::string> given_fields() const { return flags_->given_fields(); }
  bool given_any(const std::vector<std::string>& flags) const {
    return std::ranges::any_of(flags, [&](const std::string& flag) { return given(flag); });
  }
  /// Throws `InvalidInput` for the first of `flags` that was given, as in "--rate needs sgd".
  void refuse(const std::vector<std::string>& flags, std::string_view reason) const;

  /// Says something on standard error, unless `--quiet`.
  void note(std::string_view message);
  /// Warns on standard error, also under `--quiet`, and in the JSON.
  void warn(const std::string& in_fields);
  void warn(const std::vector<std::string>& messages);
  const std::vector<std::string>& warnings() const { return warnings_; }
  void clear_progress() { bar_.clear(); }

  /// The status to exit with once the report is printed.
  ExitStatus status = done;
  /// Set by a command whose whole report is a list that it prints as it goes.
  std::optional<ItemList> items;

 private:
  const Launch* launch_;
  const Flags* flags_ = nullptr;
  std::string device_ = "auto";
  std::string memory_limit_;
  std::uint64_t seed_ = 0;
  bool quiet_ = false;
  bool json_ = false;
  bool interruptible_ = false;
  ContextOptions options_;
  std::future<Context> opening_;
  std::optional<Context> context_;
  ProgressBar bar_;
  std::vector<std::string> warnings_;
  std::set<std::string> warned_;
};

}  // namespace tare::cli
