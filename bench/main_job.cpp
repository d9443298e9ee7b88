// The main job, from ratings in host memory or in a file to a model in host memory: 15 sweeps at
// rank 64, under the soft matching of three coordinates or under weights that the fit chooses.

#include <algorithm>

#include "tare/matching.hpp"
#include "tare/mf.hpp"
#include "tare/pu.hpp"

#include "harness.hpp"
#include "runtime/random.hpp"
#include "synthetic.hpp"

namespace tare::bench {
namespace {

FactorModel weigh_and_train(const RatingsView& host_log, const RatingsView& recent) {
  const ResidentRatings log(context(), host_log);
  const Matching matching = soft_match(context(), rating_coordinates(context(), log, recent));
  verify(matching.status == Status::converged, "matching did not converge");
  return fit_mf(context(), log, {.rank = 64, .weights = matching.weights}).model;
}

// The noise has standard deviation 0.5, and biases alone reach 0.87.
void verify_model(const FactorModel& model, const RatingsView& recent) {
  verify(evaluate_ratings(context(), model, recent).rmse < 0.75, "the model missed the signal");
}

void from_memory(benchmark::State& state) {
  const SyntheticLog log = synthetic_log(netflix_shape());
  const SyntheticLog recent = synthetic_log(netflix_shape(), true);
  verify_model(weigh_and_train(log, recent), recent);
  measure(state, [&] { weigh_and_train(log, recent); });
  report_rate(state, "ratings", static_cast<double>(log.users.size()));
}

void from_file(benchmark::State& state) {
  const TemporaryCsv log("-log.csv", synthetic_log(netflix_shape()));
  const TemporaryCsv recent("-recent.csv", synthetic_log(netflix_shape(), true));
  verify_model(weigh_and_train(log.read(), recent.read()), recent.read());
  measure(state, [&] { weigh_and_train(log.read(), recent.read()); });
  report_rate(state, "ratings", static_cast<double>(netflix_shape().rows));
}

// Plants what adapting finds, so that both sides are solved again. Each user's and each item's bias
// drifts, and in the log's last quarter other items become the popular ones.
SyntheticLog drifting_log(bool rated) {
  SyntheticLog log = synthetic_log(netflix_shape());
  const auto span = static_cast<double>(std::ranges::max(log.times));
  const kernels::Random slopes(4);
  const auto drift = [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) {
      const double stage = static_cast<double>(log.times[row]) / span;
      const double slope = slopes.uniform(log.users[row]) + slopes.uniform(~log.items[row]) - 1;
      log.values[row] += static_cast<float>(1.5 * slope * (stage - 0.5));
      if (!rated && stage > 0.75) log.items[row] = (log.items[row] + 1) % log.item_count;
    }
  };
  kernels::parallel_ranges(context().threads(), std::ssize(log.users), 1 << 16, drift);
  if (!rated) log.values = {};
  return log;
}

// Reports the time and the peak memory beside those of a plain fit. A context keeps its peak, so
// each fit has its own. On a GPU, a first run grows that context's pool.
template <class Options, class Fit>
void adapted(benchmark::State& state, const SyntheticLog& log, Fit fit, Serve serve) {
  const ContextOptions device{.device = context().device(), .threads = context().threads()};
  Context for_plain(device);
  const auto plain = [&] { fit(for_plain, log, Options{.rank = 64}); };
  if (on_gpu()) plain();
  const double plain_seconds = seconds_of(plain);

  Context own(device);
  const auto adapting = [&] {
    const auto choice = fit(own, log, Options{.rank = 64, .adapt = serve}).report.adaptation;
    verify(choice && choice->finding == Finding::helps && choice->weighting.items.any(),
           "the planted drift was not found");
  };
  if (on_gpu()) adapting();
  double seconds = 0;
  measure(state, [&] { seconds = seconds_of(adapting); });
  const auto peak = static_cast<double>(own.peak_memory());
  report_rate(state, "ratings", static_cast<double>(log.users.size()));
  state.counters["plain_seconds"] = plain_seconds;
  state.counters["time_over_plain"] = seconds / plain_seconds;
  state.counters["peak_bytes"] = peak;
  state.counters["peak_over_plain"] = peak / static_cast<double>(for_plain.peak_memory());
}

const Case adapted_ratings_case("main_job/adapt_mf", [](benchmark::State& state) {
  adapted<MfOptions>(state, drifting_log(true), fit_mf, Serve::next);
});
const Case adapted_positives_case("main_job/adapt_pu", [](benchmark::State& state) {
  adapted<PuOptions>(state, drifting_log(false), fit_pu, Serve::future);
});
const Case memory_case("main_job/memory", from_memory);
const Case file_case("main_job/file", from_file);

}  // namespace
}  // namespace tare::bench
