// 200 replicates of a raking, beside one raking of the same rows.

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "tare/estimate.hpp"

#include "harness.hpp"
#include "runtime/random.hpp"

namespace tare::bench {
namespace {

constexpr int kReplicates = 200;

// Six columns that go together, as a survey's do, with margins that the sample misses.
struct Survey {
  explicit Survey(Index rows) {
    const kernels::Random random(1);
    Column outcome{.name = "y"};
    for (Index i = 0; i < rows; ++i) outcome.numbers.push_back(random.normal(i));
    for (const int levels : {2, 5, 6, 8, 10, 50}) {
      Column column{
          std::to_string(levels) + " levels", ColumnType::text, {}, {}, Ids::numbered(levels)};
      for (Index i = 0; i < rows; ++i) {
        const double own =
            0.5 * outcome.numbers[i] + std::sqrt(0.75) * random.stream(levels).normal(i);
        const auto level = static_cast<int>(levels * std::erfc(-own / std::sqrt(2)) / 2);
        column.codes.push_back(std::min(level, levels - 1));
      }
      for (int level = 0; level < levels; ++level) {
        margins.push_back(
            {column.name, std::to_string(level), (0.5 + (level + 0.5) / levels) / levels});
      }
      table.columns.push_back(std::move(column));
    }
    table.columns.push_back(std::move(outcome));
  }

  Table table;
  std::vector<Margin> margins;
};

double fastest_run(const std::function<void()>& work) {
  double least = seconds_of(work);
  for (int run = 0; run < 4; ++run) least = std::min(least, seconds_of(work));
  return least;
}

void replicates(benchmark::State& state, ReplicateMethod method) {
  const Survey survey(sized(1'000'000, 100'000));
  const EstimateOptions options{
      .outcomes = {"y"}, .replicates = method, .replicate_count = kReplicates};
  const auto work = [&] { return estimate(context(), survey.table, survey.margins, options); };
  const Estimates result = work();
  const std::vector<float> weights = result.replicates->weights.values.to_vector();
  const std::vector<std::int32_t>& first = survey.table.columns.front().codes;
  std::vector<double> shares(kReplicates);
  for (std::size_t at = 0; at < weights.size(); ++at) {
    if (first[at / kReplicates] == 0) shares[at % kReplicates] += weights[at] / result.population;
  }
  for (const double share : shares) {
    verify(std::abs(share - survey.margins.front().share) < 2e-6, "a replicate misses a margin");
  }
  const Estimates linear = estimate(context(), survey.table, survey.margins, {.outcomes = {"y"}});
  verify(
      std::abs(result.estimates[0].standard_error / linear.estimates[0].standard_error - 1) < 0.2,
      "the replicates' standard error is off");

  const double single = fastest_run(
      [&] { rake(context(), margin_coordinates(context(), survey.table, survey.margins)); });
  measure(state, work);
  state.counters["single_solves"] = fastest_run(work) / single;
  state.counters["passes"] = result.replicates->passes;
}

const Case bootstrap_case("replicates/bootstrap", [](benchmark::State& state) {
  replicates(state, ReplicateMethod::bootstrap);
});
const Case jackknife_case("replicates/jackknife", [](benchmark::State& state) {
  replicates(state, ReplicateMethod::jackknife);
});

}  // namespace
}  // namespace tare::bench
