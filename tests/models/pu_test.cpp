#include "tare/pu.hpp"

#include <cmath>
#include <limits>
#include <numeric>

#include "models/factorization/als.hpp"
#include "models/factorization/positives.hpp"
#include "reference/factor_objective.hpp"
#include "reference/ratings.hpp"
#include "support/files.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using namespace reference;

using Pu = DeviceTest;
TARE_ON_EVERY_DEVICE(Pu);

TEST_P(Pu, SolvesTheWorkedExample) {
  using namespace detail;
  const auto users = upload(queue(), std::vector{0, 0, 1});
  const auto items = upload(queue(), std::vector{0, 1, 1});
  const RatingMatrix matrix(queue(), {users, items, {}, {}, 2, 3});
  const auto set = [&](const Side& side, const std::vector<float>& column) {
    const auto values = upload(queue(), column);
    for_each(queue(), values.size(), kernels::CopyRows{as_matrix(values, 1), side.factors, {}});
  };
  for (const AlsSettings settings : {AlsSettings{.exact = true}, {}, {.by_coordinates = true}}) {
    const Factorization model(queue(), matrix, {.biased = false, .alpha = 0.25F, .l2 = 0.1F}, 1, 0,
                              0);
    set(model.users, {1, 1});
    set(model.items, {1, 2, -1});
    EXPECT_NEAR(model.objective_value(), 3.55, 1e-5);
    update_side(queue(), model.objective, matrix.by_user, matrix.weight_range, model.items.span(),
                model.users, settings);
    EXPECT_TRUE(
        all_near(download_factors(queue(), model.users.factors), {0.560748, 0.434783}, 1e-5));
    EXPECT_NEAR(model.objective_value(), 1.048192, 1e-5);
  }
}

TEST_P(Pu, MergesRepeatsIntoConfidences) {
  using namespace detail;
  // The cells' numbers pass 2^31. The pair (0, 0) has a count of 0, and (0, 9) a weight of 0.
  constexpr std::int32_t kLast = 99'999;
  const auto users = upload(queue(), std::vector{kLast, 3, 0, kLast, 0, 3});
  const auto items = upload(queue(), std::vector{kLast, 5, 0, kLast, 9, 5});
  const auto values = upload(queue(), std::vector<float>{2, 1, 0, 1, 4, 0});
  const auto weights = upload(queue(), std::vector<float>{3, 1, 1, 1, 0, 7});
  const auto merged = [&](const kernels::ConfidenceRule& rule) {
    return merge_positives(queue(), {users, items, values, weights, kLast + 1, kLast + 1}, rule);
  };
  EXPECT_EQ(download(queue(), merged({}).users), (std::vector{3, kLast}));
  EXPECT_EQ(download(queue(), merged({}).items), (std::vector{5, kLast}));
  EXPECT_TRUE(all_near(download(queue(), merged({}).weights), {1, 7}, 0));
  EXPECT_TRUE(all_near(download(queue(), merged({Confidence::binary}).weights), {1, 2}, 0));
  EXPECT_TRUE(all_near(download(queue(), merged({Confidence::logarithmic}).weights), {1, 3}, 1e-6));
  EXPECT_TRUE(
      all_near(download(queue(), merged({Confidence::linear, 1, 40, 2}).weights), {21, 141}, 0));
}

TEST_P(Pu, ReportsTheSumOverAllCellsAndNoSweepRaisesIt) {
  RatingLog log = planted_clicks(12, 9);
  log = repeat_rows(log, cyclic_weights(log));
  for (int e = 0; e < log.size(); ++e) log.values.push_back(static_cast<float>(e % 5));
  std::vector<float> weights = cyclic_weights(log);
  weights[1] = 0.01F;  // Under alpha.
  for (const auto& [solver, confidence] : {std::pair{Solver::als, Confidence::binary},
                                           {Solver::cg, Confidence::linear},
                                           {Solver::cd, Confidence::automatic}}) {
    double previous = std::numeric_limits<double>::infinity();
    for (int sweeps = 1; sweeps <= 3; ++sweeps) {
      const auto [model, report] = fit_pu(context(), log,
                                          {.rank = 6,
                                           .weights = weights,
                                           .solver = solver,
                                           .iterations = sweeps,
                                           .confidence = confidence,
                                           .count_unit = 2});
      const double expected = objective_of(model, log, weights, report.options);
      EXPECT_NEAR(report.objective, expected, 1e-5 * expected);
      EXPECT_LT(report.objective, previous);
      EXPECT_TRUE(contains(report.warnings.at(0), "value 0"));
      previous = report.objective;
    }
  }
}

TEST_P(Pu, EverySolverReachesTheSameObjective) {
  const RatingLog log = planted_clicks(12, 9);
  const std::vector<float> weights = cyclic_weights(log);
  PuOptions settings{.rank = 3, .weights = weights, .iterations = 200, .alpha = 0.6F, .l2 = 0.1F};
  Context cpu({.device = Device::cpu});
  const double best = fit_pu(cpu, log, settings).report.objective;
  for (const Solver solver : {Solver::als, Solver::cg, Solver::cd, Solver::sgd}) {
    settings.solver = solver;
    settings.iterations = solver == Solver::sgd ? 300 : 20;
    const auto [model, report] = fit_pu(context(), log, settings);
    EXPECT_NEAR(objective_of(model, log, weights, report.options), best,
                (solver == Solver::sgd ? 5e-3 : 1e-3) * best)
        << static_cast<int>(solver);
  }
}

TEST_P(Pu, SampledZerosApproachTheWholeLossAsTheyGrow) {
  const RatingLog log = planted_clicks(12, 9);
  const auto objective = [&](float sampled_zeros) {
    const auto [model, report] = fit_pu(
        context(), log,
        {.rank = 3, .iterations = 6, .alpha = 0.3F, .l2 = 0.05F, .sampled_zeros = sampled_zeros});
    EXPECT_NEAR(report.objective, objective_of(model, log, {}, report.options), 1e-4);
    return report.objective;
  };
  const double whole = objective(0);
  EXPECT_GT(objective(1), 1.05 * whole);
  EXPECT_NEAR(objective(100), whole, 0.01 * whole);
}

TEST_P(Pu, WeightThreeEqualsThreeCopies) {
  const RatingLog log = planted_clicks(9, 6);
  const std::vector<float> weights = cyclic_weights(log);
  const auto scores = [&](const RatingLog& rows, View<float> row_weights) {
    return scores_of(
        fit_pu(context(), rows, {.rank = 3, .weights = row_weights, .iterations = 2}).model, log);
  };
  EXPECT_EQ(scores(log, weights), scores(repeat_rows(log, weights), {}));
  EXPECT_NE(scores(log, weights), scores(log, {}));
  EXPECT_TRUE(all_near(scores(log, std::vector<float>(log.size(), 50)), scores(log, {}), 1e-3));
}

TEST_P(Pu, AgreesWithOneCpuThreadOnLongRows) {
  std::vector<Rating> rows;
  rows.reserve(1150);
  for (int item = 0; item < 1100; ++item) rows.push_back({"all", std::to_string(item), 1});
  for (int item = 0; item < 50; ++item)
    rows.push_back({std::to_string(item % 7), std::to_string(item), 2});
  const RatingLog log = log_of(rows);
  const PuOptions settings{.rank = 5, .solver = Solver::cd, .iterations = 1};
  Context serial({.device = Device::cpu, .threads = 1});
  Context threaded({.device = options().device, .threads = 3});
  EXPECT_TRUE(all_near(scores_of(fit_pu(threaded, log, settings).model, log),
                       scores_of(fit_pu(serial, log, settings).model, log),
                       threaded.device() == Device::cpu ? 0 : 1e-3));
}

TEST_P(Pu, TrainsAtExactlyTheRankAsked) {
  const RatingLog log = log_of({{"a", "x", 1}, {"b", "y", 1}});
  for (const int rank : {1, 33, 100, 1025, 2048}) {
    if (TARE_EMULATED && rank > 100) continue;  // The Gram matrices take too long there.
    for (const Solver solver : {Solver::cg, Solver::cd}) {
      const auto [model, report] =
          fit_pu(context(), log,
                 {.rank = rank, .solver = solver, .iterations = 2, .alpha = 0.03F, .l2 = 0.015F});
      EXPECT_EQ(model.item_factors().values.size(), 2 * rank);
      EXPECT_NEAR(report.objective, objective_of(model, log, {}, report.options), 1e-4) << rank;
      EXPECT_LT(report.objective, 1);  // Half that of a zero model.
    }
  }
}

TEST_P(Pu, SumsOverMoreThanTwoToThe31Cells) {
  if (TARE_EMULATED) GTEST_SKIP() << "too slow under sanitizers";
  constexpr int kSize = 70'000;
  std::vector<std::int32_t> diagonal(kSize);
  std::iota(diagonal.begin(), diagonal.end(), 0);
  const RatingsView log{
      .users = diagonal, .items = diagonal, .user_count = kSize, .item_count = kSize};
  constexpr double kAlpha = 0x1p-14;
  constexpr double kL2 = 0x1p-6;
  for (const Solver solver : {Solver::cg, Solver::cd, Solver::sgd}) {
    const auto [model, report] = fit_pu(context(), log,
                                        {.rank = 1,
                                         .solver = solver,
                                         .iterations = 3,
                                         .alpha = kAlpha,
                                         .l2 = kL2,
                                         .l2_exponent = 0});
    const std::vector<float> x = model.user_factors().values.to_vector();
    const std::vector<float> y = model.item_factors().values.to_vector();
    double expected = 0;
    double xx = 0;
    double yy = 0;
    for (int i = 0; i < kSize; ++i) {
      const double score = double{x[i]} * y[i];
      expected += (score - 1) * (score - 1) - kAlpha * score * score;
      xx += double{x[i]} * x[i];
      yy += double{y[i]} * y[i];
    }
    expected += kAlpha * xx * yy + kL2 * (xx + yy);
    EXPECT_NEAR(report.objective, expected, 1e-4 * expected);
  }
}

TEST_P(Pu, StaysFiniteOnTheIdentity) {
  std::vector<Rating> rows;
  rows.reserve(10);
  for (int i = 0; i < 10; ++i) rows.push_back({std::to_string(i), std::to_string(i), 1});
  const RatingLog identity = log_of(rows);
  for (const Solver solver : {Solver::als, Solver::cg, Solver::cd}) {
    const auto [model, report] =
        fit_pu(context(), identity,
               {.rank = 15, .solver = solver, .iterations = emulated() ? 10 : 200, .l2 = 1e-9F});
    EXPECT_TRUE(all_near(identity.values, scores_of(model, identity), 1e-2));
  }
}

TEST_P(Pu, SurvivesSaveAndLoad) {
  const RatingLog log = log_of({{"10", "x", 3}, {"40", "x", 1}, {"Ae568", "y", 0}});
  const FactorModel model =
      fit_pu(context(), log, {.rank = 2, .iterations = 2, .confidence_scale = 40}).model;
  const TemporaryFolder folder;
  model.save(folder / "m.tare");
  const FactorModel loaded = FactorModel::load(folder / "m.tare");
  EXPECT_EQ(loaded.kind(), "pu");
  EXPECT_FALSE(loaded.predicts_ratings());
  EXPECT_EQ(loaded.user_ids(), log.user_ids);
  EXPECT_EQ(scores_of(loaded, log), scores_of(model, log));
  EXPECT_EQ(scores_of(loaded, log).back(), 0);
  EXPECT_EQ(loaded.data().objective.confidence.form, Confidence::logarithmic);
  EXPECT_EQ(loaded.data().objective.confidence.scale, 40);
}

TEST_P(Pu, RefusesBadInput) {
  RatingLog log = log_of({{"a", "x", 5}, {"b", "x", 1}});
  const auto fit = [&](const PuOptions& settings) { fit_pu(context(), log, settings); };
  EXPECT_ERROR(InvalidInput, "`alpha` is 0", fit({.alpha = 0}));
  EXPECT_ERROR(InvalidInput, "`count_unit` is -1", fit({.count_unit = -1}));
  EXPECT_ERROR(InvalidInput, "draws its own", fit({.solver = Solver::sgd, .sampled_zeros = 1}));
  EXPECT_ERROR(InvalidInput, "more entries", fit({.sampled_zeros = 1e30F}));
  EXPECT_ERROR(InvalidInput, "too small to tune", fit({.tune = true}));
  EXPECT_ERROR(InvalidInput, "too large", fit({.confidence_scale = 3e38F}));
  log.values = {1, -2};
  EXPECT_ERROR(InvalidInput, "value of row 2 is -2", fit({}));
  log.values = {0, 0};
  EXPECT_ERROR(InvalidInput, "positive count", fit({}));
}

}  // namespace
}  // namespace tare::test
