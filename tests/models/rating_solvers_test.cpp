// SGD and SVD++.

#include <cmath>
#include <limits>

#include "models/factorization/factor_data.hpp"
#include "reference/factor_objective.hpp"
#include "reference/ratings.hpp"
#include "support/files.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using namespace reference;

using Sgd = DeviceTest;
TARE_ON_EVERY_DEVICE(Sgd);

TEST_P(Sgd, ReachesTheObjectiveOfAlsUnderUnevenWeights) {
  const RatingLog log = planted_log(10, 8, 0.8, 0.2);
  std::vector<float> weights = cyclic_weights(log);
  weights[3] = 100;
  weights[4] = 0;
  MfOptions settings{.rank = 8, .weights = weights, .iterations = 200, .l2 = 2};
  Context cpu({.device = Device::cpu});
  const double best = fit_mf(cpu, log, settings).report.objective;
  settings.solver = Solver::sgd;
  const auto [model, report] = fit_mf(context(), log, settings);
  EXPECT_NEAR(report.objective, objective_of(model, log, weights, report.options), 1e-5 * best);
  EXPECT_NEAR(report.objective, best, 0.01 * best);
}

TEST_P(Sgd, DoesNotDependOnTheScaleOfTheRatings) {
  const RatingLog log = planted_log(8, 6, 0.8, 0.2);
  RatingLog scaled = log;
  for (float& value : scaled.values) value *= 5000;
  const MfOptions settings{.rank = 3, .solver = Solver::sgd, .iterations = 10};
  const double objective = fit_mf(context(), log, settings).report.objective;
  EXPECT_NEAR(fit_mf(context(), scaled, settings).report.objective / 25e6, objective,
              0.02 * objective);
}

TEST_P(Sgd, TrainsAtExactlyTheRankAsked) {
  const RatingLog log = log_of({{"a", "x", 5}, {"a", "y", 1}, {"b", "x", 1}, {"b", "y", 5}});
  for (const int rank : {1, 20, 33, 100, 1025, 2048}) {
    const auto [model, report] = fit_mf(context(), log,
                                        {.rank = rank,
                                         .solver = Solver::sgd,
                                         .iterations = 150,
                                         .l2 = 0.1F,
                                         .l2_exponent = 0,
                                         .rate = 0.1F});
    EXPECT_EQ(model.user_factors().values.size(), 2 * rank);
    EXPECT_TRUE(all_near(scores_of(model, log), {4.95, 1.05, 1.05, 4.95}, 0.06)) << rank;
  }
}

TEST_P(Sgd, CopesWithOneItemInEveryRating) {
  std::vector<Rating> rows;
  rows.reserve(100'000);
  for (int user = 0; user < (TARE_EMULATED ? 300 : 100'000); ++user) {
    rows.push_back({std::to_string(user), "hit", static_cast<float>(1 + user % 5)});
  }
  const RatingLog log = log_of(rows);
  const double best = fit_mf(context(), log, {.rank = 2, .iterations = 3}).report.objective;
  const auto fit = fit_mf(context(), log, {.rank = 2, .solver = Solver::sgd, .iterations = 30});
  EXPECT_LT(fit.report.objective, 1.05 * best);
}

TEST_P(Sgd, StopsAtOnceAndNamesAStepThatDiverges) {
  int sweeps = 0;
  context().set_monitor([&](const Progress&) { return ++sweeps > 0; });
  EXPECT_ERROR(Diverged, "step size (rate 50)",
               fit_mf(context(), planted_log(10, 8, 0.8, 0.2),
                      {.rank = 4, .solver = Solver::sgd, .l2 = 0.01F, .rate = 50}));
  EXPECT_LE(sweeps, 2);
}

using Svdpp = DeviceTest;
TARE_ON_EVERY_DEVICE(Svdpp);

TEST_P(Svdpp, ReportsAnObjectiveThatNoSweepRaises) {
  RatingLog log = planted_log(9, 7, 0.6, 0.2);
  log = repeat_rows(log, cyclic_weights(log));
  std::vector<float> weights = cyclic_weights(log);
  weights[0] = 0;
  for (const auto& [solver, rank] :
       {std::pair{Solver::als, 3}, {Solver::cg, 100}, {Solver::cd, 5}}) {
    double previous = std::numeric_limits<double>::infinity();
    for (int sweeps = 1; sweeps <= 3; ++sweeps) {
      const auto [model, report] = fit_svdpp(
          context(), log,
          {.rank = rank, .weights = weights, .solver = solver, .iterations = sweeps, .l2 = 1});
      const double expected = objective_of(model, log, weights, report.options);
      EXPECT_NEAR(report.objective, expected, 1e-5 * expected);
      EXPECT_LT(report.objective, previous);
      previous = report.objective;
    }
  }
}

TEST_P(Svdpp, EndsWhereNoImplicitFactorCanLowerTheObjective) {
  const RatingLog log = planted_log(8, 5, 0.6, 0.2);
  const auto [model, report] =
      fit_svdpp(context(), log, {.rank = 2, .iterations = 2, .l2 = 0.5F, .cg_steps = 20});
  const std::vector<float> y = model.data().implicit_factors.to_vector();
  const double least = objective_of(model, log, {}, report.options);
  for (std::size_t i = 0; i < 2 * y.size(); ++i) {
    std::vector<float> moved = y;
    moved[i / 2] += i % 2 == 0 ? 0.01F : -0.01F;
    detail::FactorData data = model.data();
    data.implicit_factors = Array(moved);
    EXPECT_GT(objective_of(FactorModel(data), log, {}, report.options), least);
  }
}

TEST_P(Svdpp, IsPlainFactorizationUnderAHugeImplicitPenalty) {
  const RatingLog log = planted_log(9, 7, 0.7, 0.2);
  const auto plain = fit_mf(context(), log, {.rank = 3, .iterations = 3, .l2 = 0.5F});
  const auto fit =
      fit_svdpp(context(), log, {.rank = 3, .iterations = 3, .l2 = 0.5F, .implicit_l2 = 1e9F});
  EXPECT_TRUE(all_near(scores_of(fit.model, log), scores_of(plain.model, log), 1e-4));
}

TEST_P(Svdpp, AgreesWithOneCpuThreadOnLongRowsAndSurvivesAFile) {
  const RatingLog few = planted_log(5, 4, 0.8, 0.3);
  std::vector<float> copies(few.size(), 1);
  copies[0] = 1100;
  const RatingLog log = repeat_rows(few, copies);
  const SvdppOptions settings{.rank = 3, .iterations = 2, .l2 = 0.2F};
  Context serial({.device = Device::cpu, .threads = 1});
  Context threaded({.device = options().device, .threads = 3});
  const TemporaryFolder folder;
  fit_svdpp(threaded, log, settings).model.save(folder / "m.tare");
  const std::vector<float> y =
      fit_svdpp(serial, log, settings).model.data().implicit_factors.to_vector();
  EXPECT_TRUE(all_near(FactorModel::load(folder / "m.tare").data().implicit_factors,
                       std::vector<double>(y.begin(), y.end()),
                       threaded.device() == Device::cpu ? 0 : 1e-3));
  EXPECT_ERROR(InvalidInput, "`solver` is sgd; it must be one of",
               fit_svdpp(context(), few, {.solver = Solver::sgd}));
}

}  // namespace
}  // namespace tare::test
