#include "tare/mf.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "models/factorization/als.hpp"
#include "reference/factor_objective.hpp"
#include "reference/ratings.hpp"
#include "support/files.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using reference::cyclic_weights;
using reference::log_of;
using reference::planted_log;
using reference::scores_of;

using Mf = DeviceTest;
TARE_ON_EVERY_DEVICE(Mf);

TEST_P(Mf, SolvesTheWorkedExample) {
  using namespace detail;
  const auto users = upload(queue(), std::vector{0, 0});
  const auto items = upload(queue(), std::vector{0, 1});
  const auto values = upload(queue(), std::vector{5.0F, 2.0F});
  const auto weights = upload(queue(), std::vector{1.0F, 3.0F});
  const RatingMatrix matrix(queue(), {users, items, values, weights, 1, 2});
  const Objective objective{.mean = 3, .l2 = 0.5F, .bias_l2 = 0.5F};
  std::vector<float> factors(2 * kernels::padded_rank(1));
  factors[0] = 1;
  factors[kernels::padded_rank(1)] = -1;
  const auto fixed = upload(queue(), factors);
  for (const bool exact : {true, false}) {
    const Side user(queue(), matrix.by_user, 2, 1, objective);
    update_side(queue(), objective, matrix.by_user, matrix.weight_range,
                {{fixed.data(), 2, 1, kernels::padded_rank(1)}, {}}, user, {.exact = exact});
    EXPECT_NEAR(download_one(queue(), user.biases), 0.338462, 1e-5);
    EXPECT_NEAR(download_one(queue(), user.storage), 1.261538, 1e-5);
  }
}

TEST_P(Mf, ReportsAnObjectiveThatNoSweepRaises) {
  const RatingLog log = planted_log(14, 10, 0.6, 0.2);
  const std::vector<float> weights = cyclic_weights(log);
  for (const Solver solver : {Solver::als, Solver::cg, Solver::cd}) {
    double previous = std::numeric_limits<double>::infinity();
    for (int sweeps = 1; sweeps <= 3; ++sweeps) {
      const auto [model, report] = fit_mf(
          context(), log,
          {.rank = 5, .weights = weights, .solver = solver, .iterations = sweeps, .l2 = 0.5F});
      const double expected = reference::objective_of(model, log, weights, report.options);
      EXPECT_NEAR(report.objective, expected, 1e-5 * expected);
      EXPECT_LT(report.objective, previous);
      EXPECT_EQ(report.options.solver, solver);
      previous = report.objective;
    }
  }
}

TEST_P(Mf, RecoversAPlantedMatrix) {
  const RatingLog train = planted_log(30, 24, 0.6, 0, 1);
  const auto [model, report] =
      fit_mf(context(), train,
             {.rank = 2, .solver = Solver::cg, .iterations = 20, .l2 = 0.01F, .bias_l2 = 0.01F});
  const RatingLog test = planted_log(30, 24, 0.3, 0, 2);
  EXPECT_TRUE(all_near(test.values, scores_of(model, test), 0.1));
}

TEST_P(Mf, WeightThreeEqualsThreeCopies) {
  const RatingLog log = planted_log(10, 8, 0.7, 0.3);
  const std::vector<float> weights = cyclic_weights(log);
  const RatingLog copies = reference::repeat_rows(log, weights);
  for (const Solver solver : {Solver::als, Solver::cg, Solver::cd}) {
    MfOptions options{.rank = 3, .solver = solver, .iterations = 4};
    const auto repeated = fit_mf(context(), copies, options);
    options.weights = weights;
    const auto weighted = fit_mf(context(), log, options);
    EXPECT_TRUE(all_near(scores_of(weighted.model, log), scores_of(repeated.model, log), 1e-4));
  }
}

TEST_P(Mf, AgreesWithOneCpuThread) {
  const RatingLog log = planted_log(70, 12, 0.5, 0.3);
  const MfOptions settings{.rank = 6, .solver = Solver::cg, .iterations = 3, .l2 = 1, .seed = 5};
  Context serial({.device = Device::cpu, .threads = 1});
  const FactorModel expected = fit_mf(serial, log, settings).model;
  Context threaded({.device = options().device, .threads = 3});
  const FactorModel model = fit_mf(threaded, log, settings).model;
  EXPECT_TRUE(all_near(scores_of(model, log), scores_of(expected, log),
                       threaded.device() == Device::cpu ? 0 : 1e-3));
  EXPECT_EQ(scores_of(fit_mf(context(), log, settings).model, log), scores_of(model, log));
  MfOptions reseeded = settings;
  reseeded.seed = 6;
  EXPECT_NE(scores_of(fit_mf(context(), log, reseeded).model, log), scores_of(model, log));
}

TEST_P(Mf, TrainsAtExactlyTheRankAsked) {
  const RatingLog log = log_of({{"a", "x", 5}, {"a", "y", 1}, {"b", "x", 1}, {"b", "y", 5}});
  for (const int rank : {1, 33, 100, 1025, 2048}) {
    const auto [model, report] =
        fit_mf(context(), log, {.rank = rank, .iterations = 6, .l2 = 0.1F, .l2_exponent = 0});
    EXPECT_EQ(model.user_factors().values.size(), 2 * rank);
    // The residual has one singular value, 4, which the penalty shrinks by 0.1.
    EXPECT_TRUE(all_near(model.predict(context(), log).values, {4.95, 1.05, 1.05, 4.95}, 0.06))
        << rank;
  }
}

TEST_P(Mf, StaysFiniteOnAnExactlySolvableMatrix) {
  std::vector<reference::Rating> rows;
  rows.reserve(100);
  for (int cell = 0; cell < 100; ++cell) {
    rows.push_back(
        {std::to_string(cell / 10), std::to_string(cell % 10), cell % 11 == 0 ? 1.0F : 0.0F});
  }
  const RatingLog identity = log_of(rows);
  for (const Solver solver : {Solver::als, Solver::cg}) {
    const auto [model, report] =
        fit_mf(context(), identity,
               {.rank = 15, .solver = solver, .iterations = emulated() ? 20 : 200, .l2 = 1e-9F});
    EXPECT_TRUE(all_near(identity.values, scores_of(model, identity), 1e-2));
  }
}

TEST_P(Mf, ColdRowsFallBackToTheBiases) {
  const RatingLog log = log_of({{"10", "x", 5}, {"40", "x", 4}, {"40", "y", 1}, {"Ae568", "z", 2}});
  const std::vector<float> weights{1, 1, 1, 0};
  for (const Solver solver : {Solver::als, Solver::cg, Solver::cd, Solver::sgd}) {
    const auto [model, report] =
        fit_mf(context(), log,
               {.rank = 2, .weights = weights, .solver = solver, .l2_exponent = 1, .bias_l2 = 0});
    EXPECT_EQ(model.user_ids().size(), 3);
    EXPECT_FLOAT_EQ(model.mean(), 10.0F / 3);
    const double with_x = model.mean() + model.item_biases().data()[0];
    const Predictions predictions = model.predict(
        context(), log_of({{"Ae568", "x", 0}, {"new", "x", 0}, {"new", "unseen", 0}}));
    EXPECT_TRUE(all_near(predictions.values, {with_x, with_x, model.mean()}, 1e-6));
    EXPECT_EQ(predictions.unknown_users, 2);
    EXPECT_EQ(predictions.unknown_items, 1);
    EXPECT_TRUE(contains(predictions.warnings.at(0), "of 3 rows, 2 have a user and 1 an item"));
  }
}

TEST_P(Mf, EvaluatesClippedPredictionsUnderWeights) {
  const RatingLog log = planted_log(9, 7, 0.8, 0.5);
  const FactorModel model =
      fit_mf(context(), log, {.rank = 19, .iterations = 2, .l2 = 0.01F}).model;
  const RatingLog test = planted_log(9, 7, 1, 0.5, 2);
  const std::vector<float> weights = cyclic_weights(test);
  const auto [low, high] = std::ranges::minmax(log.values);
  const std::vector<double> scores = scores_of(model, test);
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  double squares = 0;
  double sizes = 0;
  for (int e = 0; e < test.size(); ++e) {
    const double error = std::clamp<double>(scores[e], low, high) - test.values[e];
    squares += weights[e] * error * error / total;
    sizes += weights[e] * std::abs(error) / total;
  }
  const RatingErrors errors =
      evaluate_ratings(context(), model.on_device(context()), test, weights);
  EXPECT_NEAR(errors.rmse, std::sqrt(squares), 1e-5);
  EXPECT_NEAR(errors.mae, sizes, 1e-5);
}

TEST_P(Mf, TakesIndicesInDeviceMemory) {
  const RatingLog log = planted_log(8, 6, 0.8, 0.2);
  RatingsView indices = log;
  indices.user_ids = indices.item_ids = nullptr;
  const ResidentRatings resident(context(), indices);
  const MfOptions settings{.rank = 2, .iterations = 2};
  const FactorModel model = fit_mf(context(), resident, settings).model;
  EXPECT_EQ(model.user_ids().name(7), "7");
  EXPECT_EQ(model.predict(context(), resident).values.to_vector(),
            fit_mf(context(), log, settings).model.predict(context(), log).values.to_vector());
}

TEST_P(Mf, SurvivesSaveAndLoadWithoutAGpu) {
  const RatingLog log = log_of({{"007", "x", 5}, {"7", "x", 1}, {"7", "a,\"b\"", 2}});
  const FactorModel model = fit_mf(context(), log, {.rank = 3, .iterations = 2, .l2 = 0.1F}).model;
  const TemporaryFolder folder;
  model.on_device(context()).save(folder / "m.tare");
  const FactorModel loaded = FactorModel::load(folder / "m.tare");
  Context cpu({.device = Device::cpu});
  EXPECT_EQ(loaded.kind(), "mf");
  EXPECT_EQ(loaded.user_ids(), log.user_ids);
  EXPECT_EQ(loaded.predict(cpu, log).values.to_vector(),
            model.predict(cpu, log).values.to_vector());
}

TEST(MfOnTheCpu, NamesTheSizeOfAModelThatNoMachineHolds) {
  Context cpu({.device = Device::cpu});
  const RatingLog log = log_of({{"a", "x", 5}, {"b", "x", 1}});
  const RatingsView wide{.users = log.users,
                         .items = log.items,
                         .values = log.values,
                         .user_count = 1 << 30,
                         .item_count = 1 << 30};
  // 2^31 rows of 4,096 floats, and 28 bytes of bookkeeping for each.
  EXPECT_ERROR(OutOfMemory, "needs at least 32824.1 GiB", fit_mf(cpu, wide, {.rank = 4096}));
  EXPECT_LT(cpu.peak_memory(), 1U << 20);
}

TEST_P(Mf, RefusesBadInput) {
  RatingLog log = log_of({{"a", "x", 5}, {"b", "x", 1}});
  const auto fit = [&](const MfOptions& settings) { fit_mf(context(), log, settings); };
  EXPECT_ERROR(InvalidInput, "`rank` is 0", fit({.rank = 0}));
  EXPECT_ERROR(InvalidInput, "`l2` is 0", fit({.l2 = 0}));
  EXPECT_ERROR(InvalidInput, "1 weights for 2 rows", fit({.weights = std::vector{1.0F}}));
  EXPECT_ERROR(InvalidInput, "weight of row 2 is -1", fit({.weights = std::vector{1.0F, -1.0F}}));
  EXPECT_ERROR(InvalidInput, "every weight is 0", fit({.weights = std::vector{0.0F, 0.0F}}));
  log.values = {3e38F, -3e38F};
  EXPECT_ERROR(Diverged, "diverged", fit({.rank = 2, .iterations = 2, .l2 = 1}));
  log.values[1] = std::nanf("");
  EXPECT_ERROR(InvalidInput, "value of row 2 is nan", fit({}));
  log.users[1] = 2;
  EXPECT_ERROR(InvalidInput, "row 2 has the user index 2", fit({}));
  log = {};
  EXPECT_ERROR(InvalidInput, "no rows", fit({}));
}

TEST_P(Mf, ReportsProgressAndCancels) {
  std::vector<std::int64_t> steps;
  context().set_monitor([&](const Progress& progress) {
    steps.push_back(progress.done);
    return progress.done < 2;
  });
  EXPECT_ERROR(Cancelled, "training", fit_mf(context(), planted_log(4, 4, 1, 0), {.rank = 2}));
  EXPECT_EQ(steps, (std::vector<std::int64_t>{1, 2}));
}

}  // namespace
}  // namespace tare::test
