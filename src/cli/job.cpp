#include "job.hpp"

#include <algorithm>
#include <atomic>
#include <cctype>
#include <charconv>
#include <chrono>
#include <cmath>
#include <csignal>
#include <thread>
#include <utility>

#include "tare/devices.hpp"
#include "tare/output_group.hpp"
#include "tare/traffic.hpp"

namespace tare::cli {
namespace {

std::atomic<bool> interrupted = false;

void catch_first_interrupt() {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { interrupted = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, nullptr);
}

void choose_device(const std::string& text, ContextOptions& options) {
  constexpr std::string_view kNumbered = "cuda:";
  const bool numbered = text.starts_with(kNumbered) && text.size() > kNumbered.size() &&
                        text.find_first_not_of("0123456789", kNumbered.size()) == std::string::npos;
  if (text == "cpu") {
    options.device = Device::cpu;
  } else if (text == "cuda" || numbered) {
    options.device = Device::cuda;
    if (numbered) Field("device", &options.gpu_index, "").parse(text.substr(kNumbered.size()));
  } else if (text != "auto") {
    throw InvalidInput("--device: '" + text + "' is not auto, cpu, cuda or cuda:N");
  }
}

// Reads sizes such as 512M, 1.5GB and 2GiB. Units are powers of 1,024.
std::size_t parse_size(const std::string& text) {
  double amount = 0;
  const char* end = text.data() + text.size();
  std::string unit(std::from_chars(text.data(), end, amount).ptr, end);
  std::erase(unit, ' ');
  std::ranges::transform(unit, unit.begin(), [](unsigned char c) { return std::toupper(c); });
  if (unit.ends_with('B')) unit.pop_back();
  if (unit.size() == 2 && unit.back() == 'I') unit.pop_back();
  const std::size_t power = unit.empty() ? 0 : std::string_view("KMGT").find(unit) + 1;
  const double bytes = std::ldexp(amount, 10 * static_cast<int>(power));
  const bool valid =
      (unit.empty() || (unit.size() == 1 && power > 0)) && bytes >= 1 && bytes < 0x1p62;
  if (!valid) throw InvalidInput("--memory-limit: '" + text + "' is not a size such as 512M or 8G");
  return static_cast<std::size_t>(bytes);
}

// The processes on one machine take a GPU each, in turn, and divide the cores between them.
void share_machine(const Launch& launch, bool gpu_named, ContextOptions& options) {
  if (options.device != Device::cpu && !gpu_named) {
    options.gpu_index = launch.local_index() % std::max(gpu_count(), 1);
  }
  if (options.threads > 0) return;
  const int allowed = Context({.device = Device::cpu}).threads();
  const int fair = static_cast<int>(std::thread::hardware_concurrency()) / launch.local_count();
  options.threads = std::clamp(fair, 1, allowed);
}

}  // namespace

void Job::run(Runs how, const std::function<Report()>& work) {
  heading("Common options");
  const auto& device = option<std::string>("--device", "auto, cpu, cuda or cuda:N", "auto");
  add({find_field(fields(options_), "threads")});
  const auto& memory_limit =
      option<std::string>("--memory-limit", "Most memory to hold on the device, such as 8G");
  const auto& common_seed = option<std::uint64_t>("--seed", "Seed of all random choices");
  const bool& quiet = flag("--quiet", "No progress or notes");
  const bool& as_object = flag("--json", "Print the result as one JSON object");
  if (!parse(leads())) return;

  const auto start = std::chrono::steady_clock::now();
  if (communicator() && how != Runs::distributed) {
    throw InvalidInput(fmt::format("'tare {}' runs in one process only, and this job has {}",
                                   command_name, communicator()->count()));
  }
  seed_ = common_seed;
  for (const Field& field : seed_fields) field.set(seed_);
  quiet_ = quiet || !leads();
  json_ = as_object;
  // It only carries errors between the processes, since opening the job's own context can fail.
  Context processes({.device = Device::cpu, .communicator = communicator()});
  Report report;
  OutputGroup outputs;
  together(processes, [&] {
    choose_device(device, options_);
    check_fields(options_);
    if (!memory_limit.empty()) options_.memory_limit = parse_size(memory_limit);
    options_.communicator = communicator();
    if (communicator()) share_machine(launch_, device.starts_with("cuda:"), options_);
    if (leads()) check_paths();
    // CUDA is slow to start, and files can be read meanwhile.
    if (how != Runs::on_host && options_.device != Device::cpu) {
      opening_ = std::async([options = options_] { return Context(options); });
    }
    report = work();
  });
  together(processes, [&] { outputs.commit(); });
  warn(outputs.warnings());
  bar_.clear();
  if (communicator()) report_traffic(processes, report);
  if (!leads()) return;
  if (json_) {
    report["warnings"] = warnings_;
    report["device"] = device_name();
    report["seconds"] =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  // A file on standard output has it to itself.
  fmt::print(outputs.wrote_standard_output() ? stderr : stdout, "{}",
             items   ? items->finish(report)
             : json_ ? as_json(report)
                     : as_text(report));
  if (std::fflush(stdout) != 0) throw IoError("cannot write to standard output");
}

void Job::report_traffic(Context& processes, Report& report) {
  const BytesMoved moved = bytes_moved(processes);
  const std::string transport = device_name() == "cpu" ? "" : gpu_transport(context());
  if (!transport.empty()) note("The GPUs exchanged their arrays through " + transport);
  if (!json_) return;
  report["bytes_sent"] = moved.sent;
  report["bytes_received"] = moved.received;
  if (!transport.empty()) report["gpu_transport"] = transport;
}

Context& Job::context() {
  if (context_) return *context_;
  context_.emplace(opening_.valid() ? opening_.get() : Context(options_));
  for (const std::string& warning : device_warnings(*context_)) {
    warn(warning);
    // Only this process knows of its own GPU.
    if (!leads())
      fmt::print(stderr, "warning: process {}: {}\n", context_->process_index(), warning);
  }
  context_->set_monitor([this](const Progress& progress) {
    if (progress.task == "tuning" && std::exchange(interruptible_, false)) catch_first_interrupt();
    if (!quiet_) bar_.show(progress);
    return !interrupted;
  });
  return *context_;
}

void Job::note(std::string_view message) {
  if (quiet_) return;
  bar_.clear();
  fmt::print(stderr, "{}\n", printable(in_flags(message)));
}

void Job::note(const Words& messages) {
  for (const std::string& message : messages) note(message);
}

void Job::warn(const std::string& in_fields) {
  const std::string message = in_flags(in_fields);
  if (!warned_.insert(message).second) return;
  warnings_.push_back(message);
  bar_.clear();
  if (leads()) fmt::print(stderr, "warning: {}\n", printable(message));
}

void Job::warn(const Words& messages) {
  for (const std::string& message : messages) warn(message);
}

}  // namespace tare::cli
