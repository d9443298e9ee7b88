// Defaults that come from the data, and tuning.

#include "training/tuning.hpp"

#include <algorithm>
#include <cmath>

#include "tare/imc.hpp"
#include "tare/mf.hpp"
#include "tare/pu.hpp"
#include "tare/recommend.hpp"

#include "models/factorization/factor_data.hpp"
#include "reference/factor_objective.hpp"
#include "reference/ratings.hpp"
#include "support/files.hpp"
#include "support/same_model.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using namespace reference;

// Item i has every (i + 1)th user, so the counts have a long tail.
RatingLog long_tailed_clicks(int users, int items) {
  std::vector<Rating> rows;
  for (int item = 0; item < items; ++item) {
    for (int user = item; user < users; user += item + 1) {
      rows.push_back({std::to_string(user), std::to_string(item), 1});
    }
  }
  return log_of(rows);
}

using Defaults = DeviceTest;
TARE_ON_EVERY_DEVICE(Defaults);

TEST_P(Defaults, LeaveThePowerAtZeroForGivenPenaltiesOrEvenCounts) {
  const auto power = [&](const RatingLog& log, std::optional<float> l2) {
    return fit_pu(context(), log, {.rank = 1, .iterations = 1, .l2 = l2}).report.options.item_power;
  };
  EXPECT_EQ(power(long_tailed_clicks(24, 12), 0.1F), 0);
  EXPECT_EQ(power(log_of({{"a", "x", 1}}), {}), 0);
}

TEST_P(Defaults, TheItemPowerIsInTheObjectiveTheFileAndFoldingIn) {
  const RatingLog log = long_tailed_clicks(12, 6);
  PuOptions settings{.rank = 2, .solver = Solver::als, .iterations = 2, .item_power = -0.5F};
  const auto [model, report] = fit_pu(context(), log, settings);
  EXPECT_NEAR(report.objective, objective_of(model, log, {}, report.options), 1e-4);

  // The next sweep's users are solved against these items, as folding in solves them.
  const TemporaryFolder folder;
  model.save(folder / "model");
  const FactorModel loaded = FactorModel::load(folder / "model");
  settings.iterations = 3;
  const std::vector<float> users =
      fit_pu(context(), log, settings).model.user_factors().values.to_vector();
  EXPECT_TRUE(all_near(fold_in_users(context(), loaded, log).model.user_factors().values,
                       {users.begin(), users.end()}, 1e-4));

  // A new item with the users of the first gets its factor, and its count.
  std::vector<Rating> rows(12);
  for (int user = 0; user < 12; ++user) rows[user] = {std::to_string(user), "twin", 1};
  const FactorModel grown = fold_in_items(context(), loaded, log_of(rows)).model;
  const std::vector<float> items = grown.item_factors().values.to_vector();
  EXPECT_TRUE(all_near(std::vector{items.at(12), items.at(13)}, {items[0], items[1]}, 1e-4));
  EXPECT_EQ(grown.data().item_power.scale(6), loaded.data().item_power.scale(0));
}

// These train many models, which the emulator is too slow for. The search never asks its device.
class Search : public ::testing::Test {
 protected:
  Context context{{.device = Device::cpu, .threads = 1}};
  RatingLog clicks = planted_clicks(60, 30);
};

TEST_F(Search, DefaultsFollowTheRulesOfTheManualAndCanBeGivenBack) {
  const RatingLog log = long_tailed_clicks(400, 200);
  const auto [model, report] = fit_pu(context, log, {.rank = 2, .iterations = 2});
  const auto pairs = static_cast<double>(log.size());
  const double alpha = std::sqrt(pairs / (400 * 200));
  const double l2 = 0.4 * (std::sqrt(pairs / 400) + std::sqrt(pairs / 200)) /
                    std::sqrt((pairs / 400 + alpha * 200) * (pairs / 200 + alpha * 400));
  EXPECT_NEAR(report.options.alpha.value_or(0), alpha, 0.01 * alpha);
  EXPECT_NEAR(report.options.l2.value_or(0), l2, 0.01 * l2);
  EXPECT_LT(report.options.item_power, -0.15F);
  EXPECT_EQ(report.chosen, (std::vector<std::string>{"alpha", "l2_exponent", "l2", "item_power"}));
  const auto again = fit_pu(context, log, report.options);
  EXPECT_TRUE(again.report.chosen.empty());
  EXPECT_TRUE(bytes_without_rule_marks(again.model) == bytes_without_rule_marks(model));
}

TEST_F(Search, LowersAPenaltyOnFeaturesThatTheDataDoesNotNeed) {
  const RatingLog log = planted_log(100, 60, 0.9, 0);
  ImcOptions settings{.rank = 2, .cg_steps = 3};
  const auto [model, report] = fit_imc(context, log, {}, settings);
  settings.iterations = 2;  // Too few to search.
  EXPECT_LT(report.options.l2,
            0.3F * fit_imc(context, log, {}, settings).report.options.l2.value_or(0));
  EXPECT_TRUE(fit_imc(context, log, {}, report.options).model.bytes() == model.bytes());
}

TEST_F(Search, FallsBackOnTheRulesWhereOnlyTheFitHasRoom) {
  const RatingLog log = planted_log(100, 60, 0.9, 0);
  const auto plain = fit_imc(context, log, {}, {.rank = 2, .iterations = 2}).report;
  Context tight({.device = Device::cpu, .threads = 1, .memory_limit = context.peak_memory()});
  const auto report = fit_imc(tight, log, {}, {.rank = 2, .cg_steps = 3}).report;
  EXPECT_EQ(report.options.l2, plain.options.l2);
  EXPECT_TRUE(contains(report.warnings.at(0), "no room to search"));
}

TEST_F(Search, WeakensAGraphOfStrangersInTheWorkOfTwoFits) {
  const RatingLog log = planted_log(100, 60, 0.9, 0.1);
  Graph strangers;
  for (int user = 0; user < 100; ++user) {
    for (int next = 1; next <= 10; ++next) {
      strangers.edges.columns.push_back((user + next) % 100);
      strangers.edges.values.push_back(1);
    }
    strangers.edges.offsets.push_back(std::ssize(strangers.edges.columns));
  }
  strangers.edges.column_count = 100;
  int reports = 0;  // One for each trial, and one for each of its sweeps but the last.
  context.set_monitor([&](const Progress& progress) {
    reports += progress.task == "choosing defaults" ? 1 : 0;
    return true;
  });
  MfOptions settings{.rank = 2, .graph = {.users = &strangers}};
  const float searched = fit_mf(context, log, settings).report.options.graph.strength.value_or(0);
  EXPECT_LE(reports, 30);
  settings.iterations = 2;
  EXPECT_LT(searched,
            0.2F * fit_mf(context, log, settings).report.options.graph.strength.value_or(0));
}

TEST_F(Search, TunesTheRankAndThePowerAndDropsPoorTrials) {
  const auto [model, report] =
      fit_pu(context, clicks, {.iterations = 8, .l2_exponent = 1, .tune = true});
  EXPECT_EQ(report.tuning.names, (std::vector<std::string>{"alpha", "l2", "item_power", "rank"}));
  EXPECT_EQ(report.options.rank, model.rank());
  EXPECT_TRUE(std::ranges::any_of(report.tuning.trials, &Trial::dropped));
  EXPECT_LT(report.tuning.best.error, report.tuning.trials.front().error);
  PuOptions given = report.options;
  given.tune = false;
  EXPECT_TRUE(fit_pu(context, clicks, given).model.bytes() == bytes_without_rule_marks(model));
}

TEST_F(Search, LowersARankThatWouldFitTheNoise) {
  const MfOptions settings{
      .iterations = 8, .l2 = 0.5F, .l2_exponent = 0, .bias_l2 = 1, .tune = true};
  EXPECT_EQ(fit_mf(context, planted_log(40, 16, 0.9, 0.3), settings).model.rank(), 2);
}

TEST_F(Search, RaisesTheRankAndThePenaltyWithIt) {
  using namespace detail;
  std::optional<float> l2;
  std::optional<int> rank;
  const Knobs knobs{{.name = "l2", .value = &l2, .start = [] { return 1; }, .follows_rank = true},
                    rank_knob(rank, 4, 1000)};
  // Rank 32 is best, but a higher rank alone is always worse.
  const auto error = [&] {
    const double columns = rank.value_or(0);
    return 1 + std::abs(std::log(columns / 32)) +
           2 * std::abs(std::log(4 * l2.value_or(0) / columns));
  };
  EarlyStop stop(context);
  search_knobs(context, knobs, {.tune = true}, [&] { return detail::Run{.error = error}; }, stop);
  EXPECT_EQ(rank, 32);
  EXPECT_NEAR(l2.value_or(0), 8, 0.5);
}

TEST_F(Search, AMonitorThatAsksToStopGetsTheBestModelSoFar) {
  const double whole = fit_pu(context, clicks, {.rank = 3}).report.objective;
  context.set_monitor([](const Progress& /*progress*/) { return false; });
  const auto [model, report] = fit_pu(context, clicks, {.rank = 3, .tune = true});
  EXPECT_TRUE(report.tuning.stopped);
  EXPECT_EQ(report.tuning.trials.size(), 1);
  EXPECT_TRUE(contains(report.warnings.at(0), "stopped after 1 trial"));
  EXPECT_NEAR(report.objective, whole, 0.03 * whole);
  EXPECT_THROW(fit_pu(context, clicks, {.rank = 3}), Cancelled);  // The monitor is back.
}

TEST_F(Search, AMonitorThatStopsTheLastFitGetsTheBestTrial) {
  context.set_monitor([](const Progress& progress) { return progress.task != "training"; });
  const auto [model, report] = fit_pu(
      context, clicks, {.rank = 3, .alpha = 0.5F, .l2_exponent = 1, .item_power = 0, .tune = true});
  EXPECT_FALSE(report.tuning.stopped);
  EXPECT_TRUE(contains(report.warnings.at(0), "best trial"));
  EXPECT_EQ(report.iterations, 16);
}

TEST_F(Search, ATimeLimitEndsTuningAndTraining) {
  PuOptions settings{.rank = 3, .training = {.time_limit = 1e-9}};
  EXPECT_EQ(fit_pu(context, clicks, settings).report.iterations, 1);
  settings.tune = true;
  const auto report = fit_pu(context, clicks, settings).report;
  EXPECT_TRUE(contains(report.warnings.at(0), "by `training.time_limit` after 1 trial"));
  EXPECT_EQ(report.iterations, 2);
  settings.solver = Solver::sgd;
  EXPECT_EQ(fit_pu(context, clicks, settings).report.iterations, 1);
}

TEST_F(Search, FindsAMinimumWithinBoundsPastTrialsThatDiverge) {
  using namespace detail;
  std::optional<float> size;
  std::optional<float> share;
  std::optional<float> given = 7;
  const Knobs knobs{{"size", &size, [] { return 1; }},
                    {"share", &share, [] { return 0.5; }, 0.25, Knob::Scale::linear, 0, 1},
                    {"given", &given, [] { return 1; }}};
  const auto error = [&] {
    if (size > 1.5) throw Diverged("too large");
    return std::pow(std::log(size.value_or(0) / 0.02), 2) +
           4 * std::pow(share.value_or(0) + 0.5, 2);
  };
  EarlyStop stop(context);
  const Tuning tuning =
      search_knobs(
          context, knobs, {.tune = true}, [&] { return detail::Run{.error = error}; }, stop)
          .tuning;
  EXPECT_NEAR(std::log(size.value_or(0) / 0.02), 0, 0.3);
  EXPECT_EQ(share, 0);
  EXPECT_EQ(given, 7);
  EXPECT_LE(tuning.trials.size(), 24);
  EXPECT_TRUE(std::isinf(tuning.trials.at(1).error));
}

}  // namespace
}  // namespace tare::test
