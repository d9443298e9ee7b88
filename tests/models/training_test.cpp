// Early stopping, warm starts, checkpoints and tuning.

#include <algorithm>
#include <cmath>

#include "tare/mf.hpp"
#include "tare/pu.hpp"
#include "tare/recommend.hpp"
#include "tare/svdpp.hpp"

#include "reference/ratings.hpp"
#include "support/files.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using namespace reference;

class Train : public DeviceTest {
 protected:
  std::string bytes_of(const FactorModel& model) const {
    model.save(folder / "model");
    return folder.read("model");
  }

  // A validation log on which no model can beat this one.
  RatingLog predicted_by(const FactorModel& model) {
    RatingLog rows = log;
    rows.values = model.predict(context(), log).values.to_vector();
    return rows;
  }

  // Breaks a run off after its third sweep, and expects the next to end as an unbroken one does.
  template <class Options, class Fit>
  void expect_exact_resume(const Fit& fit, Options settings) {
    settings.rank = 3;
    settings.iterations = 4;
    const std::string unbroken = bytes_of(fit(context(), log, settings).model);
    settings.training.checkpoint = folder / "checkpoint";
    settings.training.checkpoint_every = 2;
    context().set_monitor([](const Progress& progress) { return progress.done < 3; });
    EXPECT_THROW(fit(context(), log, settings), Cancelled);
    context().set_monitor({});
    const auto [model, report] = fit(context(), log, settings);
    EXPECT_EQ(report.resumed_iterations, 2);
    EXPECT_TRUE(bytes_of(model) == unbroken);
    std::filesystem::remove(settings.training.checkpoint);
  }

  RatingLog log = planted_log(10, 8, 0.6, 0.3);
  TemporaryFolder folder;
};

TARE_ON_EVERY_DEVICE(Train);

TEST_P(Train, StopsEarlyAndReturnsTheBestSweep) {
  MfOptions settings{.rank = 3, .iterations = 3, .l2 = 0.5F};
  const auto third = fit_mf(context(), log, settings);
  RatingLog test = predicted_by(third.model);
  test.values[0] += 1;
  std::vector<float> weights = cyclic_weights(test);
  weights[0] = 0;
  settings.iterations = 100;
  settings.training = {.validation = test, .validation_weights = weights, .patience = 2};
  std::int64_t sweeps = 0;
  context().set_monitor([&](const Progress& progress) {
    sweeps = progress.done;
    return true;
  });
  const auto [model, report] = fit_mf(context(), log, settings);
  EXPECT_EQ(sweeps, 5);
  EXPECT_EQ(report.iterations, 3);
  EXPECT_NEAR(report.validation_error.value(), 0, 1e-6);
  EXPECT_EQ(report.objective, third.report.objective);
  EXPECT_TRUE(bytes_of(model) == bytes_of(third.model));
  EXPECT_FALSE(report.options.training.validation);
}

TEST_P(Train, ValidatesPositiveOnlyDataByRanking) {
  const RatingLog clicks = log_of({{"a", "x", 1}, {"a", "y", 1}, {"b", "x", 1}, {"c", "z", 1}});
  const auto error = [&](const RatingLog& test) {
    return fit_pu(context(), clicks, {.rank = 1, .iterations = 3, .training = {.validation = test}})
        .report.validation_error.value();
  };
  EXPECT_NEAR(error(log_of({{"b", "y", 1}, {"b", "z", 1}})), 0, 1e-6);
  EXPECT_NEAR(error(log_of({{"b", "unknown", 1}})), 1, 1e-6);
  EXPECT_ERROR(InvalidInput, "none of the validation log's users", error(log_of({{"d", "x", 1}})));
}

TEST_P(Train, AWarmStartCarriesOnWhateverTheOrderOfTheIds) {
  std::vector<Rating> rows;
  for (auto e = log.size() - 1; e >= 0; --e) {
    rows.push_back({std::string(log.user_ids.name(log.users[e])),
                    std::string(log.item_ids.name(log.items[e])), log.values[e]});
  }
  const auto expect_to_carry_on = [&](const auto& fit, auto settings) {
    settings.rank = 3;
    settings.iterations = 3;
    const FactorModel unbroken = fit(context(), log, settings).model;
    settings.iterations = 2;
    settings.training.warm_start = fit(context(), log, settings).model;
    settings.iterations = 1;
    const auto [model, report] = fit(context(), log_of(rows), settings);
    EXPECT_TRUE(all_near(scores_of(model, log), scores_of(unbroken, log), 1e-3));
    EXPECT_TRUE(report.warnings.empty());
  };
  expect_to_carry_on(fit_mf, MfOptions{.l2 = 0.5F});
  expect_to_carry_on(fit_svdpp, SvdppOptions{.l2 = 0.5F});
  expect_to_carry_on(fit_pu, PuOptions{});
}

TEST_P(Train, AWarmStartTakesNewRowsAndRefusesAnotherModel) {
  MfOptions settings{.rank = 2, .iterations = 8, .l2 = 0.2F};
  const FactorModel yesterday = fit_mf(context(), planted_log(14, 10, 0.8, 0.1), settings).model;
  const RatingLog today = planted_log(13, 12, 0.8, 0.1, 2);
  settings.iterations = 1;
  const double cold = fit_mf(context(), today, settings).report.objective;
  settings.training.warm_start = yesterday.on_device(context());
  settings.training.drop_absent = true;
  const auto [model, report] = fit_mf(context(), today, settings);
  EXPECT_LT(report.objective, cold);
  EXPECT_EQ(model.item_ids(), today.item_ids);
  EXPECT_TRUE(contains(report.warnings.at(0), "1 of the warm start's 14 users"));
  settings.rank = 3;
  EXPECT_ERROR(InvalidInput, "has rank 2, but `rank` is 3", fit_mf(context(), today, settings));
  EXPECT_ERROR(InvalidInput, "kind 'mf', not 'svdpp'",
               fit_svdpp(context(), today, {.rank = 2, .training = settings.training}));
}

TEST_P(Train, FoldingInATrainedUserGivesTheNextSweepsFactor) {
  for (float& value : log.values) value = std::abs(value);
  const RatingLog rows = repeat_rows(log, cyclic_weights(log));
  const auto expect_the_next_sweep = [&](const auto& fit, auto settings) {
    settings.rank = 3;
    settings.iterations = 2;
    const FactorModel model = fit(context(), rows, settings).model;
    settings.iterations = 3;
    const std::vector<float> next =
        fit(context(), rows, settings).model.user_factors().values.to_vector();
    EXPECT_TRUE(all_near(fold_in_users(context(), model, rows).model.user_factors().values,
                         std::vector<double>(next.begin(), next.end()), 1e-3));
  };
  expect_the_next_sweep(fit_svdpp, SvdppOptions{.l2 = 0.5F});
  expect_the_next_sweep(fit_pu, PuOptions{.confidence_base = 1});
}

TEST_P(Train, AResumedRunGivesTheBytesOfAnUnbrokenOne) {
  expect_exact_resume(fit_mf, MfOptions{.solver = Solver::cg, .l2 = 0.5F});
  expect_exact_resume(fit_svdpp, SvdppOptions{.l2 = 0.5F});
  expect_exact_resume(fit_pu, PuOptions{.solver = Solver::cd});
  // The best sweep lies before the checkpoint.
  const RatingLog test =
      predicted_by(fit_mf(context(), log, {.rank = 3, .iterations = 1, .l2 = 0.5F}).model);
  expect_exact_resume(fit_mf, MfOptions{.l2 = 0.5F, .training = {.validation = test}});
}

TEST_P(Train, RefusesTheCheckpointOfAnotherRun) {
  const MfOptions original{
      .rank = 2, .iterations = 2, .l2 = 1, .training = {.checkpoint = folder / "c"}};
  const FactorModel model = fit_mf(context(), log, original).model;
  const std::string saved = folder.read("c");
  const auto refit = [&](const auto& change) {
    MfOptions settings = original;
    change(settings);
    return fit_mf(context(), log, settings).report;
  };
  const std::vector<float> weights = cyclic_weights(log);
  EXPECT_ERROR(InvalidInput, "other options (`rank=2`)", refit([](auto& o) { o.rank = 3; }));
  EXPECT_ERROR(InvalidInput, "other options", refit([](auto& o) { o.bias_l2 = 4; }));
  EXPECT_ERROR(InvalidInput, "other data", refit([&](auto& o) { o.weights = weights; }));
  EXPECT_ERROR(InvalidInput, "warm start", refit([&](auto& o) { o.training.warm_start = model; }));
  EXPECT_ERROR(InvalidInput, "more than 1", refit([](auto& o) { o.iterations = 1; }));
  const auto notes = folder.write("notes", "not a checkpoint");
  EXPECT_ERROR(InvalidInput, "notes", refit([&](auto& o) { o.training.checkpoint = notes; }));
  EXPECT_EQ(folder.read("c"), saved);
  EXPECT_EQ(refit([](auto& o) { o.iterations = 3; }).resumed_iterations, 2);
  std::swap(log.values[0], log.values[1]);
  EXPECT_ERROR(InvalidInput, "other data", refit([](auto&) {}));
}

TEST_P(Train, TuningLowersAPenaltyThatIsTooHighAndRefitsOnEverything) {
  const RatingLog clean = planted_log(12, 10, 0.9, 0);
  MfOptions settings{.rank = 2, .iterations = 3, .l2_exponent = 0, .bias_l2 = 1, .tune = true};
  const auto [model, report] = fit_mf(context(), clean, settings);
  EXPECT_EQ(report.tuning.names, std::vector<std::string>{"l2"});
  EXPECT_LT(report.tuning.best.error, 0.5 * report.tuning.trials.front().error);
  settings.tune = false;
  settings.l2 = report.tuning.best.values.at(0);
  EXPECT_TRUE(bytes_of(fit_mf(context(), clean, settings).model) == bytes_of(model));
}

TEST_P(Train, TunesPositiveOnlyData) {
  const auto [model, report] =
      fit_pu(context(), planted_clicks(9, 12),
             {.rank = 2, .iterations = 1, .l2 = 0.1F, .l2_exponent = 0, .tune = true});
  EXPECT_EQ(report.options.alpha, report.tuning.best.values.at(0));
  EXPECT_EQ(report.options.l2, 0.1F);
  EXPECT_LT(report.tuning.best.error, 1);
}

}  // namespace
}  // namespace tare::test
