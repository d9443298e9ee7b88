// What `weigh` does with tables when no method is named, and the pooling of rare levels.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tare/weigh.hpp"

#include "runtime/random.hpp"
#include "support/columns.hpp"
#include "support/files.hpp"
#include "support/testing.hpp"
#include "weighting/matching/automatic.hpp"

namespace tare::test {
namespace {

using Selection = double (*)(double x, bool north);

// Draws from one population, each kept with the chance that `selection` gives.
Table drawn(int rows, std::uint64_t seed, Selection selection = nullptr) {
  const kernels::Random random(seed);
  std::vector<double> xs;
  std::vector<double> outcomes;
  std::vector<std::string> regions;
  for (int draw = 0; std::ssize(xs) < rows; ++draw) {
    const double x = random.stream(1).normal(draw);
    const bool north = random.stream(2).uniform(draw) < .5;
    if (selection != nullptr && random.stream(3).uniform(draw) > selection(x, north)) continue;
    xs.push_back(x);
    regions.emplace_back(north ? "north" : "south");
    outcomes.push_back(x + std::tanh(x * x) / 2 + (north ? 1 : 0));
  }
  return {{numbers("x", xs), text("region", regions), numbers("y", outcomes)}};
}

double rising(double x, bool /*north*/) { return 1 / (1 + std::exp(-x)); }
double u_shaped(double x, bool /*north*/) { return std::min(.1 + (x + .5) * (x + .5) / 6, 1.0); }
double by_region(double /*x*/, bool north) { return north ? 1 : .25; }

double mean_of(const std::vector<double>& values, View<float> weights = {}) {
  const std::vector<float> w =
      weights.empty() ? std::vector(values.size(), 1.0F) : weights.to_vector();
  return std::inner_product(values.begin(), values.end(), w.begin(), 0.0) /
         std::accumulate(w.begin(), w.end(), 0.0);
}

std::vector<double> doubles_of(View<float> values) {
  const std::vector<float> floats = values.to_vector();
  return {floats.begin(), floats.end()};
}

// One text column "g" with these counts of each level.
Table counted(const std::vector<std::pair<std::string, int>>& counts) {
  std::vector<std::string> cells;
  for (const auto& [level, count] : counts) cells.insert(cells.end(), count, level);
  return {{text("g", cells)}};
}

class DefaultWeights : public DeviceTest {
 protected:
  double share_of_bias_left(int rows, Selection selection) {
    const Table target = drawn(2 * rows, 100);
    const double truth = mean_of(target.at("y").numbers);
    double before = 0;
    double after = 0;
    for (int seed = 0; seed < 3; ++seed) {
      const Table source = drawn(rows, seed, selection);
      const Weighed weighed = weigh(context(), source, target, {.leave_out = {"y"}});
      EXPECT_EQ(weighed.status, Status::converged);
      EXPECT_TRUE(weighed.warnings.empty()) << weighed.warnings.front();
      before += mean_of(source.at("y").numbers) - truth;
      after += mean_of(source.at("y").numbers, weighed.weights) - truth;
    }
    return std::abs(after / before);
  }
};
TARE_ON_EVERY_DEVICE(DefaultWeights);

TEST_P(DefaultWeights, RemoveTheBiasAndMoreOfItAsTheSamplesGrow) {
  if (emulated()) GTEST_SKIP() << "too many rows for the emulator";
  for (const Selection selection : {rising, u_shaped, by_region}) {
    EXPECT_LT(share_of_bias_left(300, selection), .03);
    EXPECT_LT(share_of_bias_left(3000, selection), .004);
  }
}

// At the optimum ln w is a sum of duals, and each dual is lambda times what its moment lacks.
TEST_P(DefaultWeights, BinsAndMeansTogetherMeetTheirOptimalityConditions) {
  const Table source = drawn(600, 1, rising);
  const Table target = drawn(100, 2);
  detail::MatchTargets targets{table_coordinates(context(), source, target, {"region"}),
                               fit_encoder({source}, {.columns = {"x"}}),
                               {-.25}};
  const Matching matching = detail::match_jointly(
      context(), source, targets,
      {.lambda = {5, 20}, .raw = true, .distance = Distance::entropy, .tolerance = 1e-10});
  EXPECT_EQ(matching.status, Status::converged);
  EXPECT_LT(matching.passes, 16);  // Newton's method is so fast only with the right Jacobian.
  const std::vector<float> x = encode(targets.encoder, source).values;
  const std::vector<std::uint16_t> bins = targets.coordinates[0].source_bins().to_vector();
  const std::vector<float> w = matching.weights.to_vector();
  std::vector<double> lacking = targets.coordinates[0].target_shares();
  lacking.push_back(-.25);
  for (int i = 0; i < 600; ++i) {
    lacking[bins[i]] -= w[i] / 600.0;
    lacking[2] -= double{w[i]} * x[i] / 600;
  }
  std::vector<double> constants;
  constants.reserve(600);
  for (int i = 0; i < 600; ++i) {
    constants.push_back(std::log(w[i]) - 5 * lacking[bins[i]] - 20 * lacking[2] * x[i]);
  }
  EXPECT_TRUE(all_near(constants, std::vector(600, constants[0]), 1e-5));
  EXPECT_NEAR(mean_of(doubles_of(matching.weights)), 1, 1e-6);
}

TEST_P(DefaultWeights, SurviveSavingAndAMemoryLimit) {
  const TemporaryFolder folder;
  Table source = drawn(emulated() ? 200 : 4000, 1, rising);
  Table target = drawn(100, 2);
  source.columns[0].numbers[5] = target.columns[0].numbers[7] = NAN;
  const Weighed weighed = weigh(context(), source, target, {.leave_out = {"y"}});
  weighed.model->save(folder / "w.tare");
  EXPECT_TRUE(all_near(WeightingModel::load(folder / "w.tare").apply(context(), source).weights,
                       doubles_of(weighed.weights), 0, 1e-5));
  ContextOptions tight = options();
  tight.memory_limit = 100'000;
  Context limited(tight);
  EXPECT_TRUE(all_near(weigh(limited, source, target, {.leave_out = {"y"}}).weights,
                       doubles_of(weighed.weights), 0, 1e-4));
}

TEST(AutomaticBins, GrowWithTheSamplesAndLeaveRoomForCrossing) {
  EXPECT_EQ(detail::automatic_bins({2000, 2000}, {"a"}), 20);
  EXPECT_EQ(detail::automatic_bins({16'000, 16'000}, {"a"}), 40);
  EXPECT_EQ(detail::automatic_bins({200, 1e6}, {"a", "b", "c", "d"}), 5);
  EXPECT_LT(std::pow(detail::automatic_bins({1e8, 1e8}, {"a*b*c"}), 3), kMostBins);
}

TEST_P(DefaultWeights, AreOneWhenNothingDiffers) {
  const Table rows = drawn(100, 1);
  EXPECT_TRUE(all_near(weigh(context(), rows, rows).weights, std::vector(100, 1.0), 1e-6));
}

TEST_P(DefaultWeights, MeetExactMarginsExactly) {
  const Table source = counted({{"E", 3}, {"M", 2}, {"H", 1}});
  const Weighed weighed =
      weigh(context(), source, {{"g", "E", .2}, {"g", "M", .3}, {"g", "H", .5}});
  EXPECT_EQ(weighed.method, Method::rake);
  EXPECT_TRUE(all_near(weighed.weights, {.4, .4, .4, .9, .9, 3}, 1e-5));
}

TEST_P(DefaultWeights, ComeNearMarginsThatCannotBeMetAndSaySoFirst) {
  const Table source = counted({{"a", 9}, {"b", 1}});
  const Weighed weighed =
      weigh(context(), source, {{"g", "a", .5}, {"g", "b", .5}}, {.max_weight = 2});
  EXPECT_NEAR(weighed.max_weight, 2, 1e-5);
  EXPECT_TRUE(contains(weighed.warnings.at(0), "imbalance remains in 'g' (distance 0.30"));
  EXPECT_TRUE(contains(weighed.warnings.at(0), "Loosen `max_weight`"));
  EXPECT_TRUE(contains(weighed.warnings.at(1), "not exactly"));
  EXPECT_EQ(weighed.warnings.size(), 2);
}

TEST_P(DefaultWeights, ConvergeWhenColumnsConflict) {
  Table source = counted({{"a", 150}, {"b", 150}});
  Table target = counted({{"a", 150}, {"b", 150}});
  source.columns.push_back(source.columns[0]);
  target.columns.push_back(counted({{"a", 60}, {"b", 240}}).columns[0]);
  source.columns[1].name = target.columns[1].name = "h";
  const Weighed weighed = weigh(context(), source, target);
  EXPECT_EQ(weighed.status, Status::converged);
  EXPECT_NEAR(weighed.weights.to_vector()[0], .7, .01);
  EXPECT_TRUE(contains(weighed.warnings.at(0), "too few rows like the target's"));
}

TEST_P(DefaultWeights, DoNotChaseAMeanOutOfRange) {
  const Table source = drawn(200, 1);
  Table target = drawn(200, 2);
  for (double& x : target.columns[0].numbers) x += 10;
  const Weighed weighed = weigh(context(), source, target, {.columns = {"x"}});
  EXPECT_EQ(weighed.status, Status::converged);
  EXPECT_GT(weighed.effective_size, 15);
  EXPECT_TRUE(contains(weighed.warnings.at(0), "imbalance remains in 'x'"));
}

TEST_P(DefaultWeights, LeaveANamedMethodAsItIs) {
  const Table source = drawn(100, 1, rising);
  const Table target = drawn(100, 2);
  const Coordinates bins = table_coordinates(context(), source, target, {"x"});
  const auto expected = doubles_of(soft_match(context(), bins).weights);
  for (const WeighOptions& named : {WeighOptions{.method = Method::soft, .columns = {"x"}},
                                    WeighOptions{.columns = {"x"}, .lambda = {100}}}) {
    EXPECT_TRUE(all_near(weigh(context(), source, target, named).weights, expected, 0));
  }
}

TEST_P(DefaultWeights, PoolRareLevelsOnlyWhereNoWeightsMatchEach) {
  const Table source = counted({{"a", 60}, {"b", 37}, {"c", 3}});
  const Table target = counted({{"a", 98}, {"b", 98}, {"c", 3}, {"d", 1}});
  std::vector<double> expected(60, .49 / .6);
  expected.insert(expected.end(), 37, .49 / .37);
  expected.insert(expected.end(), 3, .02 / .03);
  for (const Method method : {Method::hard, Method::rake}) {
    for (const bool means : {false, true}) {
      const Weighed weighed = weigh(context(), source, target, {.method = method, .means = means});
      EXPECT_TRUE(all_near(weighed.weights, expected, 1e-4));
      EXPECT_EQ(weighed.matching->pooled, (std::vector<std::string>{"g=c", "g=d"}));
      EXPECT_TRUE(contains(weighed.warnings.at(0), "matched as one: g=c, g=d"));
    }
  }
  EXPECT_ERROR(Infeasible, "'d'",
               weigh(context(), source, target, {.method = Method::rake, .pool_rare = false}));
  EXPECT_ERROR(Infeasible, "'d'",
               weigh(context(), source, counted({{"a", 9}, {"d", 1}}), {.method = Method::rake}));
  const Table reachable = counted({{"a", 100}, {"b", 99}, {"c", 1}});
  EXPECT_TRUE(
      weigh(context(), source, reachable, {.method = Method::rake}).matching->pooled.empty());
}

// The experiment gave 1,794, with a standard error near 630.
TEST_P(DefaultWeights, FindLaLondesEffect) {
  TARE_SKIP_WITHOUT_DATA();
  if (emulated()) GTEST_SKIP() << "too many rows for the emulator";
  const Table controls = read_table(data_folder() / "lalonde/cps_controls.txt");
  const Table treated = read_table(data_folder() / "lalonde/nswre74_treated.txt");
  for (const auto& [method, least] :
       {std::pair{Method::automatic, 1100}, {Method::logistic, 1000}}) {
    const Weighed weighed =
        weigh(context(), controls, treated,
              {.method = method, .columns = {"2", "3", "4", "5", "6", "7", "8", "9"}});
    const double effect =
        mean_of(treated.at("10").numbers) - mean_of(controls.at("10").numbers, weighed.weights);
    EXPECT_GT(effect, least);
    EXPECT_LT(effect, 2400);
  }
}

TEST_P(DefaultWeights, PoolAdultsRareLevels) {
  TARE_SKIP_WITHOUT_DATA();
  if (emulated()) GTEST_SKIP() << "too many rows for the emulator";
  const Weighed weighed = weigh(context(), read_table(data_folder() / "adult/adult-test.csv"),
                                read_table(data_folder() / "adult/adult-train.csv"),
                                {.method = Method::rake, .means = true, .columns = {"1", "14"}});
  EXPECT_EQ(weighed.status, Status::converged);
  EXPECT_EQ(std::ranges::count(weighed.matching->pooled, "14=Holand-Netherlands"), 1);
}

}  // namespace
}  // namespace tare::test
