// The main job, from ratings in host memory or in a file to a model in host memory: three
// coordinates, soft matching, and 15 sweeps at rank 64.

#include "tare/matching.hpp"
#include "tare/mf.hpp"

#include "harness.hpp"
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

const Case memory_case("main_job/memory", from_memory);
const Case file_case("main_job/file", from_file);

}  // namespace
}  // namespace tare::bench
