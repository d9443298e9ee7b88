// Binning and matching on several processes and under a memory limit, against one process that
// holds all rows.

#include <algorithm>
#include <cmath>
#include <random>

#include "tare/diagnostics.hpp"
#include "tare/matching.hpp"

#include "support/columns.hpp"
#include "support/processes.hpp"
#include "support/testing.hpp"
#include "weighting/binning/sorted.hpp"

namespace tare::test {
namespace {

constexpr std::int64_t kSourceRows = 3001;
constexpr std::int64_t kTargetRows = 403;
constexpr std::size_t kTinyLimit = 10'000;  // Less than 4 bytes for each source row.

// Where the shares end, in percent of the rows.
struct Spread {
  std::vector<int> percents;
  std::size_t memory_limit = 0;
};

// One process's view of a job.
struct Worker {
  Context& context;
  const Spread& spread;

  template <class T>
  std::vector<T> own(const std::vector<T>& all) const {
    std::vector<std::int64_t> bounds{0};
    for (const int percent : spread.percents) bounds.push_back(std::ssize(all) * percent / 100);
    return share_of(context, all, bounds);
  }

  Table own(Table table) const {
    for (Column& column : table.columns) {
      column.numbers = own(column.numbers);
      column.codes = own(column.codes);
    }
    return table;
  }

  RatingLog own(const RatingLog& log) const {
    return {own(log.users), own(log.items), {}, own(log.times), log.user_ids, log.item_ids};
  }
};

// What a job found: numbers for the share's rows, and what must be the same on every process.
struct Findings {
  std::vector<std::vector<double>> rows;
  std::vector<double> figures;
  std::vector<std::string> words;

  template <class T>
  void add_rows(View<T> view) {
    const std::vector<T> values = view.to_vector();
    rows.emplace_back(values.begin(), values.end());
  }

  void add(const Coordinates& coordinates) {
    for (const Coordinate& coordinate : coordinates) {
      add_rows(coordinate.source_bins());
      add_rows(coordinate.target_bins());
      for (int bin = 0; bin < coordinate.bin_count(); ++bin) words.push_back(coordinate.label(bin));
      std::ranges::copy(coordinate.target_shares(), std::back_inserter(figures));
      std::ranges::copy(coordinate.warnings(), std::back_inserter(words));
      figures.push_back(coordinate.target_size());
    }
  }

  void add(const Weighting& weighting) {
    EXPECT_EQ(weighting.status, Status::converged);
    add_rows(weighting.weights);
    figures.insert(figures.end(), {weighting.effective_size, weighting.max_weight});
    std::ranges::copy(weighting.warnings, std::back_inserter(words));
  }

  void add(const Matching& matching) {
    add(static_cast<const Weighting&>(matching));
    add_rows(matching.multipliers);
    for (const Mismatch& mismatch : matching.balance) {
      figures.insert(figures.end(), {mismatch.before, mismatch.after, mismatch.unreachable});
    }
  }

  void add(const Diagnostics& diagnostics) {
    const WeightSummary& summary = diagnostics.weights;
    figures.insert(figures.end(), {summary.mean, static_cast<double>(summary.zeros)});
    for (const WeightQuantile& quantile : summary.quantiles) figures.push_back(quantile.weight);
    std::ranges::copy(summary.shares, std::back_inserter(figures));
    for (const ColumnBalance& column : diagnostics.balance) {
      figures.insert(figures.end(), {column.distance_after, column.smd_after, column.unreachable});
      std::ranges::copy(column.histograms.weighted, std::back_inserter(figures));
      std::ranges::copy(column.histograms.labels, std::back_inserter(words));
    }
  }
};

using Job = std::function<void(const Worker&, Findings&)>;

// `x` drifts along the rows, and `town` and the missing cells lie in one end, so shares differ.
Table drifting_table(std::int64_t rows, double shift) {
  std::mt19937 engine(rows);
  std::normal_distribution normal;
  std::vector<double> x;
  std::vector<double> steps;
  std::vector<std::string> towns;
  for (std::int64_t row = 0; row < rows; ++row) {
    const double place = static_cast<double>(row) / static_cast<double>(rows);
    x.push_back(row < rows / 20 ? NAN : normal(engine) + place + shift);
    steps.push_back(std::max(0.0, std::round(normal(engine) + shift)) + (place > .9 ? 5 : 0));
    towns.emplace_back(place > .95 ? "" : normal(engine) > shift ? "north" : "south");
  }
  return {{numbers("x", x), numbers("steps", steps), text("town", towns)}};
}

RatingLog random_log(std::int64_t rows, int users, int first_day) {
  std::mt19937 engine(rows);
  RatingLog log;
  for (std::int64_t row = 0; row < rows; ++row) {
    log.users.push_back(
        log.user_ids.add(std::to_string(engine() % (users / 2 + engine() % users))));
    log.items.push_back(log.item_ids.add(std::to_string(engine() % (1 + engine() % 90))));
    log.times.push_back(86400 * first_day + engine() % (86400 * (100 - first_day)));
  }
  return log;
}

// The first tenth are 0, which is all of a small first share.
std::vector<float> weights_after_zeros(std::int64_t rows) {
  std::vector<float> weights(rows);
  for (std::int64_t row = rows / 10 + 1; row < rows; ++row) weights[row] = .5F + row % 7 * .25F;
  return weights;
}

class MatchingScaleTest : public DeviceTest {
 protected:
  Findings run_on(const Spread& spread, const Job& job) {
    ContextOptions limited = options();
    limited.memory_limit = spread.memory_limit;
    std::vector<Findings> all(spread.percents.size());
    on_processes(static_cast<int>(all.size()), limited, [&](Context& own) {
      job({own, spread}, all[own.process_index()]);
      if (spread.memory_limit > 0) {
        EXPECT_LE(own.peak_memory(), spread.memory_limit);
      } else if (all.size() == 1) {
        EXPECT_GT(own.peak_memory(), kTinyLimit);
      }
    });
    for (const Findings& next : std::span(all).subspan(1)) {
      EXPECT_EQ(next.figures, all[0].figures);
      EXPECT_EQ(next.words, all[0].words);
      for (std::size_t i = 0; i < next.rows.size(); ++i) {
        std::ranges::copy(next.rows[i], std::back_inserter(all[0].rows[i]));
      }
    }
    return all[0];
  }

  // A float's last place, unless a GPU's coarse passes have steered the solver another way.
  void expect_the_same_everywhere(const Job& job, std::size_t limit = kTinyLimit) {
    const double rounding = GetParam().device == Device::cpu ? 3e-7 : 3e-6;
    const Findings expected = run_on({{100}}, job);
    std::vector<Spread> spreads{{{10, 10, 100}}, {{100}, limit}};
    if (!emulated()) spreads.insert(spreads.end(), {{{45, 100}}, {{0, 70, 100}, limit}});
    for (const Spread& spread : spreads) {
      SCOPED_TRACE(testing::Message()
                   << spread.percents.size() << " processes, limit " << spread.memory_limit);
      const Findings found = run_on(spread, job);
      EXPECT_EQ(found.words, expected.words);
      EXPECT_TRUE(all_near(found.figures, expected.figures, rounding, rounding));
      for (std::size_t i = 0; i < expected.rows.size(); ++i) {
        EXPECT_TRUE(all_near(found.rows.at(i), expected.rows[i], rounding, rounding)) << i;
      }
    }
  }

  // Expects the whole message, so also that it is the same on every process.
  void expect_all_to_refuse(const std::string& message, const Job& job) {
    for (const Spread& spread : {Spread{{10, 10, 100}}, Spread{{100}, kTinyLimit}}) {
      run_on(spread, [&](const Worker& worker, Findings& findings) {
        try {
          job(worker, findings);
          ADD_FAILURE() << "nothing was thrown";
        } catch (const InvalidInput& error) {
          EXPECT_EQ(error.what(), message);
        }
      });
    }
  }

  const Table source = drifting_table(kSourceRows, 0);
  const Table target = drifting_table(kTargetRows, .3);
  const std::vector<float> base = weights_after_zeros(kSourceRows);
};

TEST_P(MatchingScaleTest, RanksAreThoseOfOneSortedArray) {
  std::vector<double> values = source.at("x").numbers;
  std::erase_if(values, [](double x) { return std::isnan(x); });
  for (std::size_t i = 0; i < values.size(); i += 2) values[i] = std::round(values[i] * 3);
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  for (const Spread& spread : {Spread{{100}}, Spread{{0, 30, 100}, kTinyLimit}}) {
    run_on(spread, [&](const Worker& worker, Findings& /*findings*/) {
      const std::vector<double> own = worker.own(values);
      const detail::RowStream rows(worker.context, std::ssize(own));
      detail::SortedValues<double> ranks(rows, rows.place<double>(own));
      for (std::int64_t rank = 0; rank < std::ssize(sorted); ++rank) {
        const detail::Tie tie = ranks.tie_at(rank);
        const auto [first, last] = std::ranges::equal_range(sorted, sorted[rank]);
        EXPECT_EQ(std::tuple(tie.value, tie.begin, tie.end),
                  std::tuple(sorted[rank], first - sorted.begin(), last - sorted.begin()));
      }
    });
  }
}

TEST_P(MatchingScaleTest, TablesGetTheSameBins) {
  expect_the_same_everywhere([&](const Worker& worker, Findings& findings) {
    const Table from = worker.own(source);
    const Table to = worker.own(target);
    const std::vector<float> weights = worker.own(weights_after_zeros(kTargetRows));
    findings.add(table_coordinates(worker.context, from, to, {"x", "steps*town"},
                                   {.target_weights = weights}));
    findings.add(table_coordinates(worker.context, from, to, {"x", "steps"},
                                   {.binning = Binning::uniform, .categorical = {"steps"}}));
    findings.add(margin_coordinates(worker.context, from,
                                    {{"town", "north", 1}, {"x", "<0", 1}, {"x", ">=0", 3}}));
  });
}

TEST_P(MatchingScaleTest, LogsGetTheSameBinsAndWeights) {
  const RatingLog log = random_log(kSourceRows, 150, 0);
  const RatingLog recent = random_log(kTargetRows, 200, 60);
  expect_the_same_everywhere([&](const Worker& worker, Findings& findings) {
    const RatingLog from = worker.own(log);
    const RatingLog to = worker.own(recent);
    Context& own = worker.context;
    findings.add(
        rating_coordinates(own, from, to, {"dt", "ut*ms", "un", "age", "place"}, {.bins = 9}));
    findings.add(rating_coordinates(own, from, to, {"t"}, {.time_unit = 1}));
    const Matching matching = soft_match(own, rating_coordinates(own, from, to));
    findings.add(matching);
    findings.add(matching.model.apply(own, from, to));
    findings.add(recency_weights(own, from.times, {.base_weights = worker.own(base)}));
  });
}

TEST_P(MatchingScaleTest, EveryMethodGivesTheSameWeights) {
  expect_the_same_everywhere([&](const Worker& worker, Findings& findings) {
    Context& own = worker.context;
    const Table from = worker.own(source);
    const Coordinates bins = table_coordinates(own, from, worker.own(target), {}, {.bins = 4});
    for (const auto match : {hard_match, rake, slack_match, ks_match, probabilistic_match}) {
      findings.add(match(own, bins, {}));
    }
    const std::vector<float> start = worker.own(base);
    const Matching capped = soft_match(
        own, bins, {.base_weights = start, .max_weight = 2.5, .solver = MatchSolver::newton});
    findings.add(capped);
    findings.add(capped.model.apply(own, from, start));
  });
}

TEST_P(MatchingScaleTest, MeansGetTheSameWeights) {
  expect_the_same_everywhere([&](const Worker& worker, Findings& findings) {
    const Table from = worker.own(source);
    const std::vector<float> start = worker.own(base);
    const Matching matching = match_means(worker.context, from, worker.own(target),
                                          {.base_weights = start, .distance = Distance::entropy},
                                          {.columns = {"steps", "town"}});
    findings.add(matching);
    findings.add(matching.model.apply(worker.context, from, start));
  });
}

TEST_P(MatchingScaleTest, WeightsAreDescribedAndAdjustedAlike) {
  std::vector<float> all = base;
  for (int row = 0; row < kSourceRows; ++row) all[row] *= 2 + std::sin(static_cast<float>(row));
  expect_the_same_everywhere([&](const Worker& worker, Findings& findings) {
    const Table from = worker.own(source);
    const std::vector<float> weights = worker.own(all);
    const std::vector<float> start = worker.own(base);
    findings.add(
        diagnose(worker.context, from, worker.own(target), weights, {.base_weights = start}));
    findings.add(adjust_weights(
        worker.context, weights,
        {.flatten = .7, .clip_quantile = .9, .min_weight = .5, .base_weights = start}));
    const WeightedMean mean = weighted_mean(worker.context, from.at("x").numbers, weights);
    findings.figures.insert(findings.figures.end(), {mean.mean, mean.standard_error});
  });
}

TEST_P(MatchingScaleTest, GivenBinsAreMatchedAndApplied) {
  std::vector<std::int32_t> thirds(kSourceRows);
  for (int row = 0; row < kSourceRows; ++row) thirds[row] = row / 1001;
  expect_the_same_everywhere([&](const Worker& worker, Findings& findings) {
    const std::vector<std::int32_t> bins = worker.own(thirds);
    const Matching matching =
        rake(worker.context, {make_coordinate(worker.context, "third", bins, {1, 2, 3})});
    findings.add(matching);
    findings.add(matching.model.apply(worker.context, {bins}));
  });

  thirds[2990] = 3;
  expect_all_to_refuse("row 2991 is in bin 3 of 'third', which has 3 bins",
                       [&](const Worker& worker, Findings& /*findings*/) {
                         make_coordinate(worker.context, "third", worker.own(thirds), {1, 2, 3});
                       });
}

TEST_P(MatchingScaleTest, ABadRowInOneShareStopsEveryProcess) {
  std::vector<float> negative = base;
  negative[2500] = -1;
  expect_all_to_refuse("the base weight of row 2501 is -1; it must be finite and not negative",
                       [&](const Worker& worker, Findings& /*findings*/) {
                         const Coordinates bins = table_coordinates(
                             worker.context, worker.own(source), worker.own(target), {"town"});
                         soft_match(worker.context, bins, {.base_weights = worker.own(negative)});
                       });

  run_on({{50, 100}}, [&](const Worker& worker, Findings& /*findings*/) {
    Context& own = worker.context;
    const Coordinates bins = table_coordinates(own, worker.own(source), worker.own(target), {"x"});
    const std::vector<float> some =
        own.process_index() == 0 ? worker.own(base) : std::vector<float>();
    EXPECT_ERROR(InvalidInput, "0 base weights for 1501 rows (on process 1)",
                 soft_match(own, bins, {.base_weights = some}));
    EXPECT_ERROR(Infeasible, "a cap of 1.01", hard_match(own, bins, {.max_weight = 1.01}));
    own.set_monitor([&](const Progress& /*progress*/) { return own.process_index() == 0; });
    EXPECT_ERROR(Cancelled, "matching was cancelled", soft_match(own, bins));
  });
}

TARE_ON_EVERY_DEVICE(MatchingScaleTest);

}  // namespace
}  // namespace tare::test
