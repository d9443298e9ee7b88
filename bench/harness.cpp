#include "harness.hpp"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <utility>
#include <vector>

#include "ceilings.hpp"

namespace tare::bench {
namespace {

ContextOptions context_options;
std::optional<Context> opened;
double size_scale = 1;
bool tenfold = false;
bool ceilings = true;
double least_seconds = 0.5;  // Google Benchmark's default for --benchmark_min_time.
bool any_failed = false;

// Of the case that is running.
double case_scale = 1;
double case_seconds = 0;

struct Registered {
  std::string name;
  std::function<void(benchmark::State&)> body;
  double seconds_at_tenth = 0;
};

std::vector<Registered>& registry() {
  static std::vector<Registered> entries;
  return entries;
}

void run_case(benchmark::State& state, Registered& entry, bool tenth) {
  case_scale = tenth ? size_scale / 10 : size_scale;
  try {
    entry.body(state);
  } catch (const std::exception& error) {
    any_failed = true;
    return state.SkipWithError(error.what());
  }
  if (tenth) {
    entry.seconds_at_tenth = case_seconds;
  } else if (entry.seconds_at_tenth > 0) {
    state.counters["tenfold_cost"] = case_seconds / entry.seconds_at_tenth;
  }
}

void add_benchmark(Registered& entry, bool tenth) {
  const std::string name = entry.name + (tenth ? "/tenth" : "");
  const auto body = [&entry, tenth](benchmark::State& state) { run_case(state, entry, tenth); };
  benchmark::RegisterBenchmark(name.c_str(), body)->UseRealTime()->Unit(benchmark::kMillisecond);
}

void print_help() {
  std::puts(
      "tare-bench [--device=auto|cpu|cuda] [--threads=N] [--scale=X] [--tenfold]\n"
      "           [--no-ceilings] [options below]\n"
      "--scale multiplies the sizes. --tenfold first runs each case at a tenth of its size,\n"
      "and reports the ratio of the two times as tenfold_cost. --no-ceilings leaves out\n"
      "the shares of the copy and exp2 rates, and the memory that measuring those takes.");
  benchmark::PrintDefaultHelp();
}

void read_flag(const std::string& flag) {
  const std::string value = flag.substr(flag.find('=') + 1);
  if (flag == "--device=cpu") {
    context_options.device = Device::cpu;
  } else if (flag == "--device=cuda") {
    context_options.device = Device::cuda;
  } else if (flag.starts_with("--threads=")) {
    context_options.threads = std::stoi(value);
  } else if (flag.starts_with("--scale=") && std::stod(value) > 0) {
    size_scale = std::stod(value);
  } else if (flag == "--tenfold") {
    tenfold = true;
  } else if (flag == "--no-ceilings") {
    ceilings = false;
  } else if (flag != "--device=auto") {
    throw std::invalid_argument("cannot read " + flag + "; see --help");
  }
}

// Google Benchmark keeps its flags to itself. A value such as 10x is a count of runs.
void read_least_seconds(const std::string& flag) {
  if (!flag.starts_with("--benchmark_min_time=")) return;
  least_seconds = flag.ends_with('x') ? 0 : std::stod(flag.substr(flag.find('=') + 1));
}

int run_cases(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) read_least_seconds(argv[i]);
  benchmark::Initialize(&argc, argv, print_help);
  for (int i = 1; i < argc; ++i) read_flag(argv[i]);
  opened.emplace(context_options);
  benchmark::AddCustomContext("device", context().describe());
  for (Registered& entry : registry()) {
    if (tenfold && !entry.name.starts_with("ceiling/")) add_benchmark(entry, true);
    add_benchmark(entry, false);
  }
  const bool any_ran = benchmark::RunSpecifiedBenchmarks() > 0;
  benchmark::Shutdown();
  opened.reset();  // Before CUDA shuts down.
  return any_failed || !any_ran ? 1 : 0;
}

}  // namespace

Context& context() { return *opened; }

Index sized(Index for_gpu, Index for_cpu) {
  const auto size = static_cast<double>(on_gpu() ? for_gpu : for_cpu);
  return std::max<Index>(static_cast<Index>(case_scale * size), 1);
}

void verify(bool correct, const std::string& what) {
  if (!correct) throw std::runtime_error("wrong answer: " + what);
}

double seconds_of(const std::function<void()>& work) {
  queue().wait();
  const auto start = std::chrono::steady_clock::now();
  work();
  queue().wait();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void measure(benchmark::State& state, const std::function<void()>& work, const Demand& demand) {
  queue().wait();
  // Left to find the number of runs by trial, Google Benchmark would build and check the input
  // again for each trial. So its clock is started, and it is told the number afterwards.
  double total = 0;
  benchmark::IterationCount runs = 0;
  state.end();
  for (; runs < state.max_iterations || total < least_seconds; ++runs) total += seconds_of(work);
  while (state.KeepRunningBatch(runs)) continue;
  case_seconds = total / static_cast<double>(state.iterations());
  if (demand.bytes > 0) {
    report_rate(state, "bytes", demand.bytes);
    if (ceilings)
      state.counters["percent_of_copy"] = 100 * demand.bytes / case_seconds / copy_bandwidth();
  }
  if (demand.exp2 > 0) {
    report_rate(state, "exp2", demand.exp2);
    if (ceilings)
      state.counters["percent_of_exp2"] = 100 * demand.exp2 / case_seconds / exp2_rate();
  }
}

void report_rate(benchmark::State& state, const std::string& name, double amount) {
  state.counters[name] = {amount, benchmark::Counter::kIsIterationInvariantRate};
}

Case::Case(const std::string& name, std::function<void(benchmark::State&)> body) {
  registry().push_back({name, std::move(body)});
}

}  // namespace tare::bench

int main(int argc, char** argv) {
  try {
    return tare::bench::run_cases(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tare-bench: %s\n", error.what());
    return 1;
  }
}
