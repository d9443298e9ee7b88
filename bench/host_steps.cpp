// The main job around its kernels: each step that the host takes, and where a whole run's time
// goes. `serial_ms` is the processor time that the calling thread takes beyond another thread's.
// That needs OMP_WAIT_POLICY=passive, since a thread that spins seems to work.

#include <algorithm>
#include <chrono>
#include <ctime>
#include <map>

#include "tare/matching.hpp"
#include "tare/mf.hpp"

#include "data/hold_out.hpp"
#include "harness.hpp"
#include "models/factorization/factorization.hpp"
#include "synthetic.hpp"

namespace tare::bench {
namespace {

using namespace detail;

double processor_ms(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return 1e3 * static_cast<double>(time.tv_sec) + 1e-6 * static_cast<double>(time.tv_nsec);
}

void measure_serial_part(benchmark::State& state, const std::function<void()>& work) {
  double own = 0;
  double all = 0;
  measure(state, [&] {
    own -= processor_ms(CLOCK_THREAD_CPUTIME_ID);
    all -= processor_ms(CLOCK_PROCESS_CPUTIME_ID);
    work();
    own += processor_ms(CLOCK_THREAD_CPUTIME_ID);
    all += processor_ms(CLOCK_PROCESS_CPUTIME_ID);
  });
  const double each_other = (all - own) / std::max(context().threads() - 1, 1);
  state.counters["serial_ms"] = {std::max(own - each_other, 0.0),
                                 benchmark::Counter::kAvgIterations};
}

void read_file(benchmark::State& state) {
  SyntheticLog log = synthetic_log(netflix_shape());
  const std::vector<std::int64_t> times = log.times;
  const TemporaryCsv file("-log.csv", std::move(log));
  verify(file.read().times == times, "what was read is not what was written");
  measure_serial_part(state, [&] { file.read(); });
}

// The ids, the factors at rank 64 and each user's items, from the device to a model on the host.
void download_model(benchmark::State& state) {
  const SyntheticLog log = synthetic_log(netflix_shape());
  const DeviceRatings rows(queue(), log);
  const RatingMatrix matrix(
      queue(), {rows.users, rows.items, rows.values, {}, log.user_count, log.item_count});
  const Factorization model(queue(), matrix, {}, 64, 0.1F, 0);
  const auto snapshot = [&] {
    FactorData data = model.snapshot(users_of(log), items_of(log));
    download_seen(queue(), matrix, data);
    return data;
  };
  verify(snapshot().users.ids->size() == log.user_count &&
             snapshot().seen_items.to_vector() == download(queue(), matrix.by_user.columns) &&
             snapshot().items.factors.to_vector() == download(queue(), model.items.storage),
         "the model is not the one on the device");
  measure_serial_part(state, snapshot);
}

// All but the disk's part.
void save_model(benchmark::State& state) {
  const SyntheticLog log = synthetic_log(netflix_shape());
  const FactorModel model = fit_mf(context(), log, {.rank = 64, .iterations = 1}).model;
  measure_serial_part(state, [&] { model.save("/dev/null"); });
}

void split_for_tuning(benchmark::State& state, bool positive_only) {
  const SyntheticLog log = synthetic_log(netflix_shape());
  const DeviceRatings rows(queue(), log);
  const Entries entries{rows.users, rows.items, rows.values, {}, log.user_count, log.item_count};
  const auto split = [&] {
    const auto parts = TuningSplit::make(
        queue(), entries, tuning_rows(queue(), entries, positive_only, true, 0), true);
    return parts->kept.users.size() + parts->held_out.users.size();
  };
  verify(split() == rows.size(), "the parts do not make the whole");
  measure_serial_part(state, split);
}

// Adds the time since the last lap to a counter.
class Laps {
 public:
  void end(const std::string& name) {
    queue().wait();
    const auto now = std::chrono::steady_clock::now();
    totals[name] += std::chrono::duration<double, std::milli>(now - last_).count();
    last_ = now;
  }

  std::map<std::string, double> totals;

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

void run_in_laps(const RatingsView& host_log, const RatingsView& recent, Laps& laps) {
  laps.end("free");
  const ResidentRatings log(context(), host_log);
  laps.end("upload");
  const Coordinates coordinates = rating_coordinates(context(), log, recent);
  laps.end("bin");
  const Matching matching = soft_match(context(), coordinates);
  verify(matching.status == Status::converged, "matching did not converge");
  laps.end("match");
  context().set_monitor([&](const Progress& progress) {
    laps.end(progress.done == 1 ? "sort_and_first_sweep" : "other_sweeps");
    return true;
  });
  const auto fitted = fit_mf(context(), log, {.rank = 64, .weights = matching.weights});
  context().set_monitor({});
  laps.end("objective_and_download");
}

void whole_job(benchmark::State& state) {
  const SyntheticLog log = synthetic_log(netflix_shape());
  const SyntheticLog recent = synthetic_log(netflix_shape(), true);
  Laps laps;
  state.counters["first_run_ms"] = 1e3 * seconds_of([&] { run_in_laps(log, recent, laps); });
  laps = {};
  measure(state, [&] { run_in_laps(log, recent, laps); });
  laps.end("free");
  for (const auto& [name, total] : laps.totals) {
    state.counters[name + "_ms"] = {total, benchmark::Counter::kAvgIterations};
  }
}

const Case host_cases[] = {
    {"host/laps", whole_job},
    {"host/read", read_file},
    {"host/download", download_model},
    {"host/save", save_model},
    {"host/split_ratings", [](benchmark::State& state) { split_for_tuning(state, false); }},
    {"host/split_positives", [](benchmark::State& state) { split_for_tuning(state, true); }}};

}  // namespace
}  // namespace tare::bench
