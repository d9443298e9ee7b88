// One sweep of each factorization trainer over weighted entries, and the sort that precedes it. ALS
// takes 3 conjugate gradient steps.

#include <algorithm>

#include "harness.hpp"
#include "models/factorization/factor_trainer.hpp"
#include "models/factorization/positives.hpp"
#include "runtime/random.hpp"
#include "synthetic.hpp"

namespace tare::bench {
namespace {

using namespace detail;

struct WeightedLog {
  explicit WeightedLog(const LogShape& shape) : host(synthetic_log(shape)), rows(queue(), host) {
    std::vector<float> drawn(rows.size());
    for (Index i = 0; i < rows.size(); ++i)
      drawn[i] = static_cast<float>(2 * kernels::Random(4).uniform(i));
    weights = upload(queue(), drawn);
  }

  Entries entries() const {
    return {rows.users, rows.items, rows.values, weights, rows.user_count, rows.item_count};
  }

  SyntheticLog host;
  DeviceRatings rows;
  Buffer<float> weights;
};

// Times a sweep, once a few have brought the objective under `share` of the entries' total weight.
void time_sweep(benchmark::State& state, const Entries& entries, const Recipe& recipe,
                double share) {
  constexpr int kWarmUps = 3;
  const RatingMatrix matrix(queue(), entries);
  const auto trainer = make_trainer(queue(), matrix, recipe);
  for (int sweep = 0; sweep < kWarmUps; ++sweep) trainer->sweep(sweep);
  const double reached = trainer->objective_value() / total_weight(queue(), entries);
  verify(reached < share,
         "three sweeps left an objective of " + std::to_string(reached) + " an entry");
  // Each side reads each entry, and the other side's factor.
  const double bytes = 2.0 * static_cast<double>(entries.size()) * (12 + 4 * recipe.rank);
  measure(state, [&] { trainer->sweep(kWarmUps); }, {.bytes = bytes});
  state.counters["count"] = static_cast<double>(entries.size());
  report_rate(state, "entries", static_cast<double>(entries.size()));
}

// The ratings' variance is 0.92, of which 0.25 is noise.
Recipe for_ratings(std::string_view kind, int rank, Solver solver = Solver::cg) {
  return {.kind = kind,
          .rank = rank,
          .solver = solver,
          .sweeps = 50,
          .objective = {.mean = 3.5F, .l2 = 1, .l2_exponent = 0.25F, .bias_l2 = 3},
          .rate = 0.03F,
          .implicit_l2 = 5};
}

void ratings(benchmark::State& state, const LogShape& shape, const Recipe& recipe) {
  time_sweep(state, WeightedLog(shape).entries(), recipe, 0.4);
}

// With no weights, so that each rating is one update.
void sgd(benchmark::State& state) {
  const WeightedLog log(netflix_shape());
  Entries entries = log.entries();
  entries.weights = {};
  time_sweep(state, entries, for_ratings("mf", 64, Solver::sgd), 0.45);
}

// The Gram matrices are timed too. A model of zeros would score 1.
void positives(benchmark::State& state, LogShape shape, int rank, Solver solver = Solver::cg) {
  shape.rows += shape.rows / 7;  // About as many as merging the repeated pairs takes away.
  const WeightedLog log(shape);
  Entries rows = log.entries();
  rows.values = {};
  const EntryBuffers pairs = merge_positives(queue(), rows, {Confidence::binary});
  const Objective objective{.biased = false, .alpha = 0.03F, .l2 = 0.015F, .l2_exponent = 1};
  time_sweep(state, pairs.entries(),
             {.kind = "pu", .rank = rank, .solver = solver, .objective = objective}, 0.99);
}

void sort_log(benchmark::State& state) {
  const WeightedLog log(netflix_shape());
  const std::vector<Index> offsets =
      download(queue(), RatingMatrix(queue(), log.entries()).by_item.offsets);
  verify(offsets[1] == std::ranges::count(log.host.items, 0) && offsets.back() == log.rows.size(),
         "the items' offsets are wrong");
  measure(state, [&] { benchmark::DoNotOptimize(RatingMatrix(queue(), log.entries())); },
          {.bytes = static_cast<double>(log.rows.size()) * (16 + 2 * 12)});
  report_rate(state, "ratings", static_cast<double>(log.rows.size()));
}

const Case sort_case("als/sort", sort_log);
const Case sweep_cases[] = {
    {"als/netflix/64", [](auto& state) { ratings(state, netflix_shape(), for_ratings("mf", 64)); }},
    {"als/netflix/128",
     [](auto& state) { ratings(state, netflix_shape(), for_ratings("mf", 128)); }},
    {"als/short_rows/64",
     [](auto& state) { ratings(state, short_rows_shape(), for_ratings("mf", 64)); }},
    {"als/short_rows/128",
     [](auto& state) { ratings(state, short_rows_shape(), for_ratings("mf", 128)); }},
    {"pu/netflix/64", [](auto& state) { positives(state, netflix_shape(), 64); }},
    {"pu/netflix/128", [](auto& state) { positives(state, netflix_shape(), 128); }},
    {"pu/short_rows/64", [](auto& state) { positives(state, short_rows_shape(), 64); }},
    {"pu/short_rows/128", [](auto& state) { positives(state, short_rows_shape(), 128); }},
    {"pu/cd/netflix/64", [](auto& state) { positives(state, netflix_shape(), 64, Solver::cd); }},
    {"sgd/netflix/64", sgd},
    {"svdpp/netflix/50",
     [](auto& state) { ratings(state, netflix_shape(), for_ratings("svdpp", 50)); }},
};

}  // namespace
}  // namespace tare::bench
