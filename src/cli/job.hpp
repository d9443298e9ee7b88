#pragma once

#include <cstdint>
#include <future>
#include <optional>
#include <set>

#include "tare/context.hpp"
#include "tare/io.hpp"

#include "flags.hpp"
#include "launcher.hpp"
#include "progress_bar.hpp"
#include "report.hpp"

namespace tare::cli {

enum ExitStatus { done = 0, failed = 1, bad_input = 2, unsolved = 3 };

/// Where a command works: in one process, perhaps in several, or in one that needs no device.
enum class Runs { alone, distributed, on_host };

/// One run of the program. A command declares its arguments, and then calls `run`.
class Job : public Flags {
 public:
  using Flags::Flags;

  /// Adds the common flags, parses, and calls `work`. Process 0 prints its result, as text or JSON.
  void run(Runs how, const std::function<Report()>& work);

  /// Waits until it is open, with progress going to the bar.
  Context& context();
  /// Once tuning is under way, a first Ctrl-C then asks it to stop, and only a second one kills.
  void let_tuning_be_interrupted() { interruptible_ = true; }
  /// Null for a process on its own.
  const std::shared_ptr<Communicator>& communicator() const { return launch_.communicator(); }
  /// Whether this is the process that prints, and that writes whole results such as a plot.
  bool leads() const { return !communicator() || communicator()->index() == 0; }
  int threads() const { return options_.threads; }
  std::uint64_t seed() const { return seed_; }
  bool json() const { return json_; }

  /// Says something on standard error, unless `--quiet`.
  void note(std::string_view message);
  void note(const Words& messages);
  /// Warns once, also under `--quiet`, and in the JSON.
  void warn(const std::string& in_fields);
  void warn(const Words& messages);
  void clear_progress() { bar_.clear(); }

  /// What the flags say of the input files.
  ReadOptions reading;
  /// The status to exit with once the report is printed.
  ExitStatus status = done;
  /// Set by a command whose whole report is a list that it prints as it goes.
  std::optional<ItemList> items;

 private:
  std::string device_name() const { return context_ ? context_->device_name() : "cpu"; }
  void report_traffic(Context& processes, Report& report);

  Launch launch_;  ///< Before the members that hold its communicator, so that it outlasts them.
  std::uint64_t seed_ = 0;
  bool quiet_ = false;
  bool json_ = false;
  bool interruptible_ = false;
  ContextOptions options_;
  std::future<Context> opening_;
  std::optional<Context> context_;
  ProgressBar bar_;
  Words warnings_;
  std::set<std::string> warned_;
};

}  // namespace tare::cli
