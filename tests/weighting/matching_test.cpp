// Histogram matching against worked examples, its optimality conditions, and inputs that other
// tools get wrong.

#include "tare/matching.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include "support/testing.hpp"

namespace tare::test {
namespace {

using Bins = std::vector<std::int32_t>;
using Doubles = std::vector<double>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr MatchSolver kSolvers[] = {MatchSolver::automatic, MatchSolver::lbfgs, MatchSolver::newton,
                                    MatchSolver::gauss_seidel};

MatchOptions tight(MatchOptions options = {}) {
  options.raw = true;
  options.tolerance = 1e-9;
  return options;
}

::testing::AssertionResult solves(const Matching& match, const Doubles& weights) {
  if (match.status != Status::converged) {
    return ::testing::AssertionFailure() << "stopped at the residual " << match.residual;
  }
  return all_near(match.weights, weights, 1e-5);
}

// The weights of examples P and Q, from those of their cells.
Doubles of_p(double a, double b, double c) { return {a, a, a, b, b, c}; }
Doubles of_q(double a, double b, double c, double d) { return {a, a, b, c, d, d}; }

// Each bin's share of the rows' total base weight.
Doubles histogram(const Coordinate& coordinate, const std::vector<float>& weights, double total) {
  Doubles shares(coordinate.bin_count());
  const std::vector<std::uint16_t> bins = coordinate.source_bins().to_vector();
  for (std::size_t i = 0; i < bins.size(); ++i) shares[bins[i]] += weights[i] / total;
  return shares;
}

class MatchingTest : public DeviceTest {
 protected:
  Coordinate make(const std::string& name, const Bins& bins, const Doubles& shares,
                  const GivenBinsOptions& given = {}) {
    return make_coordinate(context(), name, bins, shares, given);
  }
  Coordinates p(const Doubles& shares = {.2, .3, .5}) {
    return {make("p", {0, 0, 0, 1, 1, 2}, shares)};
  }
  Coordinates q() {
    return {make("a", {0, 0, 0, 1, 1, 1}, {.1, .9}), make("b", {0, 0, 1, 0, 1, 1}, {.7, .3})};
  }

  // Correlated coordinates, whose target is the source under a random tilt, and so can be reached.
  Coordinates tilted(int rows, int count, int bins, unsigned seed, double target_size = 0) {
    std::mt19937 engine(seed);
    std::uniform_real_distribution<double> uniform;
    std::vector<Bins> columns(count, Bins(rows));
    std::vector<Doubles> shares(count, Doubles(bins));
    for (int i = 0; i < rows; ++i) {
      const double common = uniform(engine);
      const double tilt = std::exp(2 * common + uniform(engine));
      for (int c = 0; c < count; ++c) {
        columns[c][i] = static_cast<int>(bins * (uniform(engine) < 0.5 ? common : uniform(engine)));
        shares[c][columns[c][i]] += tilt;
      }
    }
    Coordinates coordinates;
    for (int c = 0; c < count; ++c) {
      coordinates.push_back(make("c" + std::to_string(c), columns[c], shares[c], {target_size}));
    }
    return coordinates;
  }
};

TEST_P(MatchingTest, SolvesExamplePUnderEverySolver) {
  for (const MatchSolver solver : kSolvers) {
    SCOPED_TRACE(static_cast<int>(solver));
    const MatchOptions hard = tight({.solver = solver});
    const MatchOptions soft = tight({.lambda = {6}, .solver = solver});
    EXPECT_TRUE(solves(hard_match(context(), p(), hard), of_p(.4, .9, 3)));
    EXPECT_TRUE(solves(rake(context(), p(), hard), of_p(.4, .9, 3)));
    EXPECT_TRUE(solves(hard_match(context(), p({0, .5, .5}), hard), of_p(0, 1.5, 3)));
    EXPECT_TRUE(solves(rake(context(), p({0, .5, .5}), hard), of_p(0, 1.5, 3)));
    EXPECT_TRUE(solves(soft_match(context(), p(), soft), of_p(.55, .933333, 2)));
    EXPECT_TRUE(solves(soft_match(context(), p({.2, .3, .3, .2}), soft), of_p(.55, .933333, 1.4)));
    EXPECT_TRUE(solves(
        soft_match(context(), p(), tight({.lambda = {6}, .keep_total = true, .solver = solver})),
        of_p(.613043, 1.017391, 2.126087)));
  }
  EXPECT_ERROR(Infeasible, "'p' = '2' takes a mean weight of 3, and there is a cap of 2",
               hard_match(context(), p(), {.max_weight = 2}));
  EXPECT_ERROR(Infeasible, "no source row has 'p' = '3'",
               hard_match(context(), p({.2, .3, .3, .2})));
}

TEST_P(MatchingTest, SolvesExampleQUnderEverySolver) {
  const std::vector<float> base{1, 1, 1, 2, 1, 3};
  for (const MatchSolver solver : kSolvers) {
    SCOPED_TRACE(static_cast<int>(solver));
    EXPECT_TRUE(
        solves(hard_match(context(), q(), tight({.solver = solver})), of_q(.3, 0, 3.6, .9)));
    const Matching based =
        hard_match(context(), q(), tight({.base_weights = base, .solver = solver}));
    EXPECT_TRUE(all_near(based.multipliers, of_q(.45, 0, 2.7, .675), 1e-5));
    EXPECT_TRUE(solves(based, {.45, .45, 0, 5.4, .675, 2.025}));
    EXPECT_TRUE(solves(soft_match(context(), q(), tight({.lambda = {30}, .solver = solver})),
                       of_q(.447110, 0, 3.122137, 1.018539)));
    EXPECT_TRUE(solves(
        soft_match(context(), q(), tight({.lambda = {30}, .max_weight = 2, .solver = solver})),
        of_q(.714286, 0, 2, 1.285714)));
    EXPECT_ERROR(Infeasible, "'a' and 'b' at once under a cap of 3",
                 hard_match(context(), q(), {.max_weight = 3, .solver = solver}));
  }
}

TEST_P(MatchingTest, SolvesTheSlackKsAndGExamples) {
  EXPECT_TRUE(solves(slack_match(context(), p(), tight({.limit = {.01}})),
                     of_p(.506288, .924410, 2.215179)));
  EXPECT_TRUE(solves(slack_match(context(), q(), tight({.limit = {.01}})),
                     of_q(.616385, 0, 2.401896, 1.216385)));
  EXPECT_TRUE(solves(ks_match(context(), p(), tight({.limit = {.1}})), of_p(.6, .9, 2.4)));
  EXPECT_TRUE(solves(ks_match(context(), q(), tight({.limit = {.05}})), of_q(.45, 0, 3, 1.05)));
  const Coordinate r = make("r", {0, 1, 2}, {1. / 3, .6, 1. / 15});
  EXPECT_TRUE(solves(ks_match(context(), {r}, tight({.limit = {.1}})), {1.25, 1.25, .5}));

  Bins tenfold;
  Doubles expected;
  for (const int bin : {0, 0, 0, 1, 1, 2}) {
    tenfold.insert(tenfold.end(), 10, bin);
    expected.insert(expected.end(), 10, Doubles{.673821, 1.054293, 1.869952}[bin]);
  }
  const Coordinate g = make("g", tenfold, {.2, .3, .5}, {.target_size = 100});
  EXPECT_TRUE(solves(probabilistic_match(context(), {g}, tight({.limit = {5.991465}})), expected));
  // That limit is the default: chi-square's 0.95 quantile at two degrees of freedom.
  EXPECT_TRUE(solves(probabilistic_match(context(), {g}, tight()), expected));
}

TEST_P(MatchingTest, AClashNamesTheColumnsThatConflictAndNoOthers) {
  const Coordinates clash{make("x", {0, 1}, {.5, .5}), make("y", {0, 1}, {.2, .8})};
  const std::string both = "match 'x' and 'y' at once;";
  EXPECT_ERROR(Infeasible, both, slack_match(context(), clash, {.limit = {.01}}));
  EXPECT_ERROR(Infeasible, both, ks_match(context(), clash, {.limit = {.1}}));
  EXPECT_ERROR(Infeasible, both, probabilistic_match(context(), clash, {.limit = {.01}}));
  EXPECT_TRUE(
      all_near(soft_match(context(), clash, tight({.lambda = {1e6}})).weights, {.7, 1.3}, 1e-5));

  const Coordinates three{make("x", {0, 0, 1, 1}, {30, 70}), make("other", {0, 1, 0, 1}, {45, 55}),
                          make("y", {0, 0, 1, 1}, {60, 40})};
  for (const MatchSolver solver : kSolvers) {
    EXPECT_ERROR(Infeasible, both, hard_match(context(), three, {.solver = solver}));
    EXPECT_ERROR(Infeasible, both, rake(context(), three, {.solver = solver}));
  }
  EXPECT_ERROR(Infeasible, both,
               soft_match(context(), three, {.lambda = {kInfinity, 5, kInfinity}}));
}

TEST_P(MatchingTest, NeverGivesANegativeWeight) {
  const Coordinates cells{make("a", {0, 0, 1, 1}, {.1, .9}), make("b", {0, 1, 0, 1}, {.1, .9})};
  EXPECT_TRUE(solves(hard_match(context(), cells), {0, .4, .4, 3.2}));
  EXPECT_TRUE(solves(rake(context(), cells), {.04, .36, .36, 3.24}));
}

TEST_P(MatchingTest, BaseWeightsKeepTheirRatioWithinACell) {
  const std::vector<float> base{1, 3, 2, 0};
  const Matching match =
      hard_match(context(), {make("a", {0, 0, 1, 1}, {.5, .5})}, {.base_weights = base});
  EXPECT_TRUE(solves(match, {.5, 1.5, 2, 0}));
  EXPECT_TRUE(all_near(match.multipliers, {.75, .75, 1.5, 0}, 1e-5));
}

TEST_P(MatchingTest, TheCapAndTheFloorBindTheFinalWeights) {
  const Coordinates rare{make("group", {0, 0, 0, 0, 0, 0, 0, 0, 0, 1}, {.5, .5})};
  const Matching capped = soft_match(context(), rare, {.max_weight = 2});
  Doubles expected(9, 8. / 9);
  expected.push_back(2);
  EXPECT_TRUE(solves(capped, expected));
  EXPECT_EQ(capped.max_weight, 2);
  EXPECT_NEAR(capped.balance[0].after, .3, 1e-5);
  EXPECT_TRUE(contains(capped.warnings.at(0), "a margin is missed: matching 'group' = '1'"));
  EXPECT_ERROR(Infeasible, "cap of 2", hard_match(context(), rare, {.max_weight = 2}));
  EXPECT_ERROR(Infeasible, "floor of 0.6", rake(context(), rare, {.min_weight = .6}));
  EXPECT_ERROR(Infeasible, "mean of 1", soft_match(context(), rare, {.max_weight = .9}));
  EXPECT_ERROR(Infeasible, "'a' and 'b' at once under a floor of 0.5",
               hard_match(context(),
                          {make("a", {0, 0, 1, 1}, {.3, .7}), make("b", {0, 1, 1, 1}, {.25, .75})},
                          {.min_weight = .5}));

  // Without bounds, the first two rows get 0.5 and 1.5.
  const std::vector<float> base{1, 3, 2, 2};
  const Coordinates halves{make("a", {0, 0, 1, 1}, {.5, .5})};
  EXPECT_TRUE(solves(hard_match(context(), halves, {.base_weights = base, .max_weight = 1.2}),
                     {.8, 1.2, 1, 1}));
  EXPECT_TRUE(solves(rake(context(), halves, {.base_weights = base, .min_weight = .75}),
                     {.75, 1.25, 1, 1}));
}

TEST_P(MatchingTest, RareLevelsAreMatchedAndUnreachableOnesReported) {
  Bins bins(97, 0);
  bins.insert(bins.end(), {1, 1, 2});
  const auto weights = hard_match(context(), {make("a", bins, {80, 10, 10})}).weights.to_vector();
  EXPECT_TRUE(all_near(std::vector{weights[0], weights[97], weights[99]}, {.824742, 5, 10}, 1e-5));

  const Coordinates lacking = p({.2, .3, .3, .2});
  const Matching soft = soft_match(context(), lacking);
  EXPECT_NEAR(soft.balance[0].unreachable, .2, 1e-12);
  EXPECT_TRUE(contains(soft.warnings.at(0), "20% of the target is unreachable"));
  EXPECT_TRUE(
      solves(hard_match(context(), lacking, {.drop_unreachable = true}), of_p(.5, 1.125, 2.25)));
  EXPECT_ERROR(Infeasible, "'p' = '3'", slack_match(context(), lacking, {.limit = {.01}}));
  EXPECT_ERROR(Infeasible, "'p' = '3'", ks_match(context(), lacking, {.limit = {.1}}));
  EXPECT_TRUE(solves(ks_match(context(), lacking, tight({.limit = {.25}})), of_p(.9, .9, 1.5)));
}

TEST_P(MatchingTest, ACoordinateWithNoOverlapLeavesTheOthersAlone) {
  const Coordinates both{make("a", {0, 0, 1, 1}, {.5, .5}), make("b", {0, 0, 0, 1}, {0, 0, 1})};
  EXPECT_TRUE(all_near(soft_match(context(), both).weights.to_vector(), {1, 1, 1, 1}, 1e-5));
}

TEST_P(MatchingTest, KsLimitsEachShareOfUnorderedBins) {
  const Coordinate levels = make("a", {0, 1, 2, 3}, {.45, .05, .25, .25}, {.ordered = false});
  EXPECT_TRUE(solves(ks_match(context(), {levels}, tight({.limit = {.1}})), {1.4, .6, 1, 1}));
}

// At the optimum, link^-1(w) = sum of lambda (target - shares) over the row's bins, clipped.
TEST_P(MatchingTest, SoftWeightsMeetTheirOptimalityCondition) {
  const int rows = 2003;
  const Coordinates coordinates = tilted(rows, 8, 7, 1);
  const Doubles lambda{3, 10, 0, 30, 1, 5, 20, 8};
  std::vector<float> base(rows);
  for (int i = 0; i < rows; ++i) base[i] = static_cast<float>(i % 4);
  const double total = std::accumulate(base.begin(), base.end(), 0.0);
  for (const Distance distance : {Distance::quadratic, Distance::entropy}) {
    for (const MatchSolver solver : {MatchSolver::lbfgs, MatchSolver::newton}) {
      const Matching match = soft_match(context(), coordinates,
                                        tight({.lambda = lambda,
                                               .base_weights = base,
                                               .max_weight = 4,
                                               .min_weight = .6,
                                               .distance = distance,
                                               .solver = solver}));
      Doubles expected(rows);
      for (std::size_t c = 0; c < coordinates.size(); ++c) {
        const Doubles shares = histogram(coordinates[c], match.weights.to_vector(), total);
        const auto bins = coordinates[c].source_bins().to_vector();
        for (int i = 0; i < rows; ++i) {
          expected[i] += lambda[c] * (coordinates[c].target_shares()[bins[i]] - shares[bins[i]]);
        }
      }
      for (int i = 0; i < rows; ++i) {
        const double free = distance == Distance::entropy ? std::exp(expected[i]) : 1 + expected[i];
        expected[i] = base[i] == 0 ? 0 : std::clamp(base[i] * free, .6, 4.);
      }
      EXPECT_TRUE(solves(match, expected));
    }
  }
}

TEST_P(MatchingTest, RakingAgreesWithIterativeProportionalFitting) {
  const int rows = 1500;
  const Coordinates coordinates = tilted(rows, 3, 9, 2);
  std::vector<float> weights(rows, 1);
  for (int sweep = 0; sweep < 60; ++sweep) {
    for (const Coordinate& coordinate : coordinates) {
      const Doubles shares = histogram(coordinate, weights, rows);
      const auto bins = coordinate.source_bins().to_vector();
      for (int i = 0; i < rows; ++i)
        weights[i] *= coordinate.target_shares()[bins[i]] / shares[bins[i]];
    }
  }
  for (const MatchSolver solver : kSolvers) {
    EXPECT_TRUE(solves(rake(context(), coordinates, tight({.solver = solver})),
                       {weights.begin(), weights.end()}));
  }
}

TEST_P(MatchingTest, DefaultLimitsAreMetAndBind) {
  const int rows = 1000;
  const Coordinates coordinates = tilted(rows, 2, 6, 3, 500);
  const double inverse_size = 1. / rows + 1. / 500;
  const auto slack = slack_match(context(), coordinates, tight()).weights.to_vector();
  const auto ks = ks_match(context(), coordinates, tight()).weights.to_vector();
  const auto g = probabilistic_match(context(), coordinates, tight()).weights.to_vector();
  for (const Coordinate& coordinate : coordinates) {
    double misfit = 0;
    double spread = 1;
    double gap = 0;
    double widest = 0;
    double statistic = 0;
    for (int t = 0; t < 6; ++t) {
      const double target = coordinate.target_shares()[t];
      misfit += std::pow(histogram(coordinate, slack, rows)[t] - target, 2) / 2;
      spread -= target * target;
      gap += histogram(coordinate, ks, rows)[t] - target;
      widest = std::max(widest, std::abs(gap));
      const double mine = histogram(coordinate, g, 1)[t];
      const double theirs = 500 * target + 1;
      const double pooled = (mine + theirs) / (rows + 506);
      statistic +=
          2 * (mine * std::log(mine / rows / pooled) + theirs * std::log(theirs / 506 / pooled));
    }
    EXPECT_NEAR(misfit, inverse_size * spread / 2, 1e-8);
    EXPECT_NEAR(widest, 1.35810 * std::sqrt(inverse_size), 1e-6);
    EXPECT_NEAR(statistic, 11.0705, 1e-3);
  }
}

// With six equal bins and a large exact target, the misfit is chi-square(5) / (12 rows).
TEST_P(MatchingTest, SlackSimulatesTheMisfitAtASignificance) {
  Bins bins(1200, 0);
  for (int i = 0; i < 800; ++i) bins[i] = i % 6;
  const Coordinate even = make("a", bins, Doubles(6, 1));
  const Matching match = slack_match(context(), {even}, tight({.significance = .05}));
  double misfit = 0;
  for (const double share : histogram(even, match.weights.to_vector(), 1200)) {
    misfit += std::pow(share - 1. / 6, 2) / 2;
  }
  EXPECT_NEAR(misfit * 12 * 1200, 11.07, 0.7);
}

TEST_P(MatchingTest, MemoryGrowsWithRowsPlusBins) {
  const int rows = 100'000;
  const Coordinates coordinates = tilted(rows, 6, 100, 4);
  const Matching match = rake(context(), coordinates);
  EXPECT_EQ(match.status, Status::converged);
  for (const Mismatch& mismatch : match.balance) EXPECT_LT(mismatch.after, 1e-6);
  EXPECT_LT(context().peak_memory(), 2 * rows * (6 * 2 + 4));
}

TEST_P(MatchingTest, GivesTheSameBytesAtAnyThreadCount) {
  const Coordinates coordinates = tilted(emulated() ? 9000 : 200'000, 3, 20, 5);
  std::vector<std::vector<float>> results;
  for (const int threads : {1, 3}) {
    ContextOptions variant = options();
    variant.threads = threads;
    Context other(variant);
    results.push_back(soft_match(other, coordinates).weights.to_vector());
  }
  EXPECT_EQ(results[0], results[1]);
  Context cpu({.device = Device::cpu});
  EXPECT_TRUE(solves(soft_match(cpu, coordinates), {results[0].begin(), results[0].end()}));
}

TEST_P(MatchingTest, StopsAtMaxPassesOrWhenCancelled) {
  const Coordinates coordinates = tilted(500, 3, 5, 6);
  for (const Matching& match : {hard_match(context(), coordinates, {.max_passes = 3}),
                                slack_match(context(), coordinates, {.max_passes = 3})}) {
    EXPECT_EQ(match.status, Status::max_passes);
    EXPECT_EQ(match.passes, 3);
    EXPECT_TRUE(contains(match.warnings.at(0), "stopped after 3 passes"));
  }
  context().set_monitor([](const Progress& progress) { return progress.done < 2; });
  EXPECT_THROW(soft_match(context(), coordinates), Cancelled);
}

TEST_P(MatchingTest, RefusesBadInput) {
  const std::vector<float> negative{1, 1, -1, 1, 1, 1};
  EXPECT_ERROR(InvalidInput, "no coordinates", soft_match(context(), {}));
  EXPECT_ERROR(InvalidInput, "one for each of a, b",
               soft_match(context(), q(), {.lambda = {1, 2, 3}}));
  EXPECT_ERROR(InvalidInput, "`lambda` is nan", soft_match(context(), q(), {.lambda = {NAN}}));
  EXPECT_ERROR(InvalidInput, "soft matching only", hard_match(context(), q(), {.lambda = {1}}));
  EXPECT_ERROR(InvalidInput, "row 3", soft_match(context(), q(), {.base_weights = negative}));
  EXPECT_ERROR(InvalidInput, "min_weight",
               soft_match(context(), q(), {.max_weight = 2, .min_weight = 3}));
  EXPECT_ERROR(InvalidInput, "significance", ks_match(context(), q(), {.significance = 1}));
  EXPECT_ERROR(InvalidInput, "'x' has 2 source rows",
               soft_match(context(), {q()[0], make("x", {0, 1}, {1, 1})}));
  EXPECT_ERROR(InvalidInput, "row 2 is in bin 2", make("x", {0, 2}, {1, 1}));
  EXPECT_ERROR(InvalidInput, "share -1", make("x", {0, 1}, {2, -1}));
}

TARE_ON_EVERY_DEVICE(MatchingTest);

}  // namespace
}  // namespace tare::test
