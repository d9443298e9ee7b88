#include "job.hpp"

#include <algorithm>
#include <atomic>
#include <cctype>
#include <charconv>
#include <cmath>
#include <csignal>
#include <thread>
#include <utility>

#include "tare/devices.hpp"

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

void Job::declare(Flags& flags) {
  flags.heading("Common options");
  flags.option("--device", &device_, "auto, cpu, cuda or cuda:N");
  flags.add({find_field(fields(options_), "threads")});
  flags.option("--memory-limit", &memory_limit_, "Most memory to hold on the device, such as 8G");
  flags.option("--seed", &seed_, "Seed of all random choices");
  flags.flag("--quiet", quiet_, "No progress or notes");
  flags.flag("--json", json_, "Print the result as one JSON object");
}

void Job::start(const Flags& flags) {
  flags_ = &flags;
  choose_device(device_, options_);
  check_fields(options_);
  if (!memory_limit_.empty()) options_.memory_limit = parse_size(memory_limit_);
  options_.communicator = communicator();
  if (communicator()) share_machine(*launch_, device_.starts_with("cuda:"), options_);
  quiet_ = quiet_ || !leads();
  if (leads()) flags.check_paths();
}

void Job::open_context() {
  if (options_.device == Device::cpu) return;
  opening_ = std::async([options = options_] { return Context(options); });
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

std::string Job::device_name() const { return context_ ? context_->device_name() : "cpu"; }

void Job::refuse(const std::vector<std::string>& flags, std::string_view reason) const {
  for (const std::string& flag : flags) {
    if (given(flag)) throw InvalidInput(fmt::format("{} {}", flag, reason));
  }
}

void Job::note(std::string_view message) {
  if (quiet_) return;
  bar_.clear();
  fmt::print(stderr, "{}\n", printable(flags_->in_flags(message)));
}

void Job::warn(const std::string& in_fields) {
  const std::string message = flags_->in_flags(in_fields);
  if (!warned_.insert(message).second) return;
  warnings_.push_back(message);
  if (!leads()) return;
  bar_.clear();
  fmt::print(stderr, "warning: {}\n", printable(message));
}

void Job::warn(const std::vector<std::string>& messages) {
  for (const std::string& message : messages) warn(message);
}

}  // namespace tare::cli
