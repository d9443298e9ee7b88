// Linearised estimates, against R's survey, closed forms and simulation.

#include "tare/estimate.hpp"

#include <algorithm>
#include <numeric>

#include "tare/io.hpp"

#include "support/files.hpp"
#include "support/processes.hpp"
#include "support/survey.hpp"
#include "support/testing.hpp"
#include "weighting/survey/linearization.hpp"

namespace tare::test {
namespace {

using Doubles = std::vector<double>;

::testing::AssertionResult is_mean(const Estimate& found, double mean, double error) {
  return all_near(Doubles{found.mean, found.standard_error}, {mean, error}, 0, 5e-6);
}

::testing::AssertionResult is_total(const Estimate& found, double total, double error) {
  return all_near(Doubles{found.total, found.total_standard_error}, {total, error}, 0, 5e-6);
}

bool says(const std::vector<std::string>& remarks, std::string_view part) {
  return std::ranges::any_of(remarks,
                             [&](const std::string& one) { return one.find(part) != one.npos; });
}

class EstimateTest : public DeviceTest {
 protected:
  const Table survey = small_survey();
};

TEST_P(EstimateTest, ClustersNestInStrataAndRowsWithNoOutcomeStay) {
  const Estimates found = estimate(context(), survey, small_design({"z", "g"}));
  EXPECT_EQ(found.clusters, 15);
  const Estimate& z = found.estimates.at(0);
  EXPECT_TRUE(is_mean(z, 35.5145631, 1.88258508));
  EXPECT_TRUE(is_total(z, 14632, 886.856692));
  EXPECT_TRUE(all_near(Doubles{z.lower, z.upper}, {31.4127626, 39.6163636}, 1e-6));
  EXPECT_EQ(z.degrees_of_freedom, 12);
  EXPECT_TRUE(says(found.warnings, "5 rows have no 'z'"));

  const Estimate& p = found.estimates.at(1);
  EXPECT_EQ(p.level, "p");
  EXPECT_TRUE(is_mean(p, 0.393333333, 0.0163110203));
  EXPECT_TRUE(is_total(p, 177, 7.33995913));
  EXPECT_TRUE(all_near(Doubles{p.lower, p.upper}, {0.35841393, 0.429378004}, 1e-7));
}

TEST_P(EstimateTest, GroupsKeepTheWholeDesign) {
  EstimateOptions options = small_design({"y"});
  options.by = "g";
  const Estimates found = estimate(context(), survey, options);
  ASSERT_EQ(found.estimates.size(), 4);
  EXPECT_EQ(found.estimates[2].group, "q");
  EXPECT_TRUE(is_mean(found.estimates[2], 29.9312977, 2.64540753));
  EXPECT_TRUE(is_total(found.estimates[2], 3921, 361.897373));

  options.by.clear();
  options.weighing.base_column.clear();
  EXPECT_TRUE(is_total(estimate(context(), survey, options).estimates[0], 8708, 512.726048));
}

TEST_P(EstimateTest, CalibrationLeavesTheVarianceOfItsResiduals) {
  EstimateOptions options = small_design({"y", "z", "x"}, {.method = Method::hard});
  options.by = "s";
  const Estimates found = estimate(context(), survey, small_margins(), options);
  EXPECT_TRUE(found.calibrated);
  EXPECT_TRUE(is_total(found.estimates[0], 19093.6683, 208.989678));
  EXPECT_TRUE(is_mean(found.estimates[1], 37.5669047, 0.50111655));
  EXPECT_NEAR(found.estimates[2].standard_error, 0, 1e-6);
  EXPECT_TRUE(is_mean(found.estimates[3], 32.7113866, 2.54897988));
}

TEST_P(EstimateTest, RakingAndBoundsKeepTheResidualsOfSurvey) {
  EstimateOptions options = small_design({"y"});
  EXPECT_TRUE(is_mean(estimate(context(), survey, small_margins(), options).estimates[0],
                      38.1636684, 0.414985402));
  options.weighing.method = Method::hard;
  options.weighing.min_ratio = 0.7;
  options.weighing.max_ratio = 1.6;
  EXPECT_TRUE(is_mean(estimate(context(), survey, small_margins(), options).estimates[0],
                      38.1987142, 0.423238623));
}

TEST_P(EstimateTest, RatiosHoldAtTheSizeThatTheTargetGives) {
  EstimateOptions options = small_design({"y"}, {.columns = {"g"}});
  options.weighing.max_ratio = 1.4;
  const std::vector<float> weights =
      estimate(context(), survey, small_survey(0, 600), options).weights.to_vector();
  Doubles ratios(weights.begin(), weights.end());
  for (int i = 0; i < 60; ++i) ratios[i] /= survey.at("w").numbers[i];
  EXPECT_NEAR(std::ranges::max(ratios), 1.4, 1e-5);
  EXPECT_NEAR(std::accumulate(weights.begin(), weights.end(), 0.0), 600, 1e-2);
}

TEST_P(EstimateTest, DoubtfulFiguresSaySo) {
  const std::vector<Margin> thousands{{"g", "p", 60}, {"g", "q", 40}, {"g", "r", 30}};
  EXPECT_TRUE(
      says(estimate(context(), survey, thousands, small_design({"y"})).warnings, "in other units"));
  const Table votes{{numbers("yes", {1, 1})}};
  EXPECT_NEAR(estimate(context(), votes, {.outcomes = {"yes"}}).estimates[0].lower,
              std::sqrt(0.025), 1e-9);
}

// Post-stratified on one column, the target adds the variance of its rows' group means.
TEST_P(EstimateTest, ASampledTargetAddsItsVariance) {
  const Table sample{{text("g", {"a", "a", "a", "b", "b"}), numbers("y", {1, 2, 3, 10, 14})}};
  const Table target{{text("g", {"a", "b", "b", "b"})}};
  EstimateOptions options{.outcomes = {"y"}, .weighing = {.method = Method::rake}};
  const double own = 5.0 / 4 * (2 / 144.0 + 8 * 9 / 64.0);
  EXPECT_TRUE(is_mean(estimate(context(), sample, target, options).estimates[0], 9.5,
                      std::sqrt(own + 25.0 / 4)));
  options.weighing.target_size = 30;
  const std::vector<Margin> margins{{"g", "a", 0.25}, {"g", "b", 0.75}};
  EXPECT_TRUE(is_mean(estimate(context(), sample, margins, options).estimates[0], 9.5,
                      std::sqrt(own + 18.75 / 30)));
  options.weighing.target_size = 0;
  options.target_kind = TargetKind::population;
  EXPECT_TRUE(
      is_total(estimate(context(), sample, target, options).estimates[0], 38, 4 * std::sqrt(own)));

  // Weights that are no calibration keep all of their own variance, and the target's.
  options.target_kind = TargetKind::sample;
  options.weighing.clip_quantile = 1;
  const Estimates fixed = estimate(context(), sample, target, options);
  const double plain = 5.0 / 4 * ((8.5 * 8.5 + 7.5 * 7.5 + 6.5 * 6.5) / 144 + 20.5 * 9 / 64);
  EXPECT_FALSE(fixed.calibrated);
  EXPECT_TRUE(is_mean(fixed.estimates[0], 9.5, std::sqrt(plain + 25.0 / 4)));
}

TEST_P(EstimateTest, ATargetAsLargeAsThePopulationIsThePopulation) {
  const auto to_rows = [&](int rows) {
    return estimate(context(), survey, small_survey(0, rows),
                    small_design({"y"}, {.method = Method::rake, .columns = {"g"}}));
  };
  EXPECT_TRUE(says(to_rows(460).notes, "count as the whole population"));
  EXPECT_EQ(to_rows(460).population, 460);
  EXPECT_TRUE(says(to_rows(200).notes, "count as a sample"));
  EXPECT_EQ(to_rows(200).population, 450);
}

TEST_P(EstimateTest, MarginsMixMeansCountsAndBounds) {
  WeighOptions options{.method = Method::hard, .base_column = "w"};
  options.min_ratio = 0.7;
  options.max_ratio = 1.6;
  options.raw = true;
  const std::vector<float> weights =
      weigh(context(), survey, small_margins(), options).weights.to_vector();
  Doubles ratios(weights.begin(), weights.end());
  for (int i = 0; i < 60; ++i) ratios[i] /= survey.at("w").numbers[i];
  EXPECT_NEAR(std::ranges::min(ratios), 0.7, 1e-6);
  EXPECT_NEAR(std::ranges::max(ratios), 1.6, 1e-6);
  EXPECT_NEAR(std::accumulate(weights.begin(), weights.end(), 0.0), 500, 1e-3);
  const Doubles& y = survey.at("y").numbers;
  EXPECT_NEAR(std::inner_product(y.begin(), y.end(), weights.begin(), 0.0) / 500, 38.1987142, 1e-4);

  // A total stands for a mean, and the scale of the result changes no bound.
  std::vector<Margin> margins = small_margins();
  margins.back() = {"x", "total", 6000};
  options.raw = false;
  const Weighed unscaled = weigh(context(), survey, margins, options);
  Doubles at_mean_one(weights.begin(), weights.end());
  for (double& weight : at_mean_one) weight *= 60.0 / 500;
  EXPECT_TRUE(all_near(unscaled.weights, at_mean_one, 1e-5));
  EXPECT_TRUE(all_near(unscaled.model->apply(context(), survey, {.base_column = "w"}).weights,
                       at_mean_one, 1e-5));

  options.min_ratio = 0.95;
  options.max_ratio = 1.3;
  EXPECT_ERROR(Infeasible, "ratios from 0.95 to 1.3", weigh(context(), survey, margins, options));
  margins = {{"x", "mean", 11}};
  options.population = 900;
  EXPECT_ERROR(Infeasible, "takes a mean ratio of 2,", weigh(context(), survey, margins, options));
}

TEST_P(EstimateTest, BoundsOnRatiosHoldForHistogramsAndInASavedModel) {
  const Table rows{{text("a", {"x", "x", "y", "y"}), text("b", {"u", "v", "u", "v"}),
                    numbers("w", {1, 1, 2, 2})}};
  const std::vector<Margin> margins{{"a", "x", 3}, {"a", "y", 3}, {"b", "u", 4}, {"b", "v", 2}};
  WeighOptions options{.base_column = "w"};
  options.max_ratio = 1.75;
  options.population = 6;
  const Weighed found = weigh(context(), rows, margins, options);
  EXPECT_TRUE(all_near(found.weights, {1.75, 1.25, 2.25, 0.75}, 1e-5));
  const TemporaryFolder folder;
  found.model->save(folder / "m.tare");
  EXPECT_TRUE(all_near(
      WeightingModel::load(folder / "m.tare").apply(context(), rows, {.base_column = "w"}).weights,
      {1.75, 1.25, 2.25, 0.75}, 1e-5));
  options.method = Method::rake;
  options.max_ratio = 1.4;
  EXPECT_ERROR(Infeasible, "'a' = 'x'", weigh(context(), rows, margins, options));
}

TEST_P(EstimateTest, APopulationScalesEveryMethod) {
  for (const Method method : {Method::soft, Method::logistic}) {
    WeighOptions options{.method = method, .columns = {"g"}};
    options.population = 900;
    const std::vector<float> weights =
        weigh(context(), survey, small_survey(5, 25), options).weights.to_vector();
    EXPECT_NEAR(std::accumulate(weights.begin(), weights.end(), 0.0), 900, 1e-2);
  }
}

TEST_P(EstimateTest, KnownMarginsSayNothingOfMissingCells) {
  const Table ages{{numbers("age", {20, 50, NAN})}};
  const auto weights = [&](const std::vector<Margin>& margins) {
    return weigh(context(), ages, margins).weights;
  };
  EXPECT_TRUE(all_near(weights({{"age", "mean", 35}}), {1, 1, 1}, 1e-5));
  EXPECT_TRUE(all_near(weights({{"age", "<30", 0.25}, {"age", "30+", 0.75}}), {0.5, 1.5, 1}, 1e-5));
  EXPECT_TRUE(all_near(weights({{"age", "<30", 0.5}, {"age", "30+", 0.5}, {"age", "", 0}}),
                       {1.5, 1.5, 0}, 1e-5));
  EXPECT_TRUE(
      all_near(match_means(context(), ages, {{numbers("age", {35})}}).weights, {1, 1, 1}, 1e-5));
}

// Balanced on one column, an effect is a mean of the levels' differences: 3 in a and 7 in b.
TEST_P(EstimateTest, EffectsAverageOverTheTreatedOrEveryone) {
  const Table trial{{text("g", {"a", "a", "a", "a", "a", "a", "b", "b", "b", "b"}),
                     text("arm", {"no", "no", "no", "no", "yes", "yes", "no", "no", "yes", "yes"}),
                     numbers("y", {0, 2, 0, 2, 3, 5, 9, 11, 16, 18})}};
  EstimateOptions options{
      .outcomes = {"y"}, .treatment = "arm", .weighing = {.method = Method::rake}};
  const Effect att = estimate(context(), trial, options).effects.at(0);
  EXPECT_NEAR(att.effect, 5, 1e-5);
  EXPECT_NEAR(att.standard_error, std::sqrt(10.0 / 9 * (4 / 64.0 + 2 / 16.0 + 20 / 16.0)), 1e-5);

  options.effect = Estimand::ate;
  options.by = "g";
  const Estimates ate = estimate(context(), trial, options);
  ASSERT_EQ(ate.effects.size(), 3);
  EXPECT_NEAR(ate.effects[0].effect, 4.6, 1e-5);
  const double within = 4 * 0.15 * 0.15 + 2 * 0.3 * 0.3 + 4 * 0.2 * 0.2;
  const double between = (6 * 1.6 * 1.6 + 4 * 2.4 * 2.4) / 100;
  EXPECT_NEAR(ate.effects[0].standard_error, std::sqrt(10.0 / 9 * (within + between)), 1e-5);
  EXPECT_NEAR(ate.effects[2].effect, 7, 1e-5);
  options.treated = "no";
  EXPECT_NEAR(estimate(context(), trial, options).effects[0].effect, -4.6, 1e-5);
}

TEST_P(EstimateTest, SeveralProcessesFindWhatOneDoes) {
  const auto figures = [](Context& on, const Table& rows, const Table& target) {
    EstimateOptions options = small_design({"z"}, {.columns = {"g", "x"}, .bins = 2});
    options.by = "g";
    Doubles all;
    for (const Estimate& one : estimate(on, rows, target, options).estimates) {
      all.insert(all.end(), {one.mean, one.standard_error, one.upper, one.total_upper});
    }
    options = {.outcomes = {"y"}, .strata = "s", .treatment = "t", .weighing = {.columns = {"g"}}};
    all.push_back(estimate(on, rows, options).effects[0].upper);
    return all;
  };
  const Doubles alone = figures(context(), survey, small_survey(10, 50));
  on_processes(2, options(), [&](Context& worker) {
    const bool first = worker.process_index() == 0;
    EXPECT_TRUE(all_near(figures(worker, first ? small_survey(0, 7) : small_survey(7, 60),
                                 first ? small_survey(10, 40) : small_survey(40, 50)),
                         alone, 0, 1e-4));
  });
}

TEST_P(EstimateTest, BadDesignsAreNamed) {
  const auto with = [&](const EstimateOptions& options) {
    return estimate(context(), survey, options);
  };
  EXPECT_ERROR(InvalidInput, "row 6 has no 'z'", with({.outcomes = {"y"}, .cluster = "z"}));
  EXPECT_ERROR(InvalidInput, "runs from 10 to 30", with({.outcomes = {"y"}, .fpc = "N"}));
  EXPECT_ERROR(InvalidInput, "has 10 rows in the stratum 'a', but the sample has 20",
               with({.outcomes = {"y"}, .strata = "s", .fpc = "N"}));
  EXPECT_ERROR(InvalidInput, "two levels, and 'g' has 3",
               with({.outcomes = {"y"}, .treatment = "g"}));
  EXPECT_ERROR(InvalidInput, "`method` does not apply",
               with({.outcomes = {"y"}, .weighing = {.method = Method::rake}}));
  EXPECT_TRUE(
      says(with({.outcomes = {"y"}, .cluster = "s", .strata = "s"}).warnings, "a single cluster"));
  EXPECT_TRUE(
      std::isnan(with({.outcomes = {"y"}, .by = "c", .cluster = "c"}).estimates[1].standard_error));
}

TEST_P(EstimateTest, CaliforniasSchools) {
  TARE_SKIP_WITHOUT_DATA();
  const auto read = [](const char* name) { return read_table(data_folder() / "api" / name); };
  const Table clustered = read("apiclus1.csv");
  EstimateOptions options{
      .outcomes = {"api00", "enroll"},
      .cluster = "dnum",
      .fpc = "fpc",
      .weighing = {.method = Method::rake, .columns = {"stype"}, .base_column = "pw"}};
  const Estimates raked = estimate(context(), clustered, read("apipop.csv"), options);
  EXPECT_TRUE(is_mean(raked.estimates[0], 642.3107882, 23.92048645));
  EXPECT_TRUE(is_total(raked.estimates[1], 3680892.945, 406292.6363));

  const std::vector<Margin> margins{
      {"stype", "E", 4421}, {"stype", "M", 1018}, {"stype", "H", 755}, {"api99", "mean", 631.913}};
  options.weighing = {.method = Method::hard, .base_column = "pw"};
  EXPECT_TRUE(is_mean(estimate(context(), clustered, margins, options).estimates[0], 665.309089,
                      3.441753173));
  options.cluster.clear();
  options.strata = "stype";
  options.weighing.min_ratio = 0.6;
  options.weighing.max_ratio = 1.6;
  EXPECT_TRUE(is_mean(estimate(context(), read("apistrat.csv"), margins, options).estimates[0],
                      664.6302186, 1.899918521));
}

TARE_ON_EVERY_DEVICE(EstimateTest);

TEST(Intervals, StudentsBounds) {
  Doubles bounds = {1, 2, 5, 12, 1999, 2001, 1000000};
  for (double& bound : bounds) bound = detail::student_bound(0.95, std::llround(bound));
  EXPECT_TRUE(all_near(
      bounds, {12.70620474, 4.30265273, 2.57058184, 2.17881283, 1.96115142, 1.96115023, 1.95996636},
      1e-6));
}

// x is standard normal in the population, and y has mean 0. The sample's x is shifted, its rows
// share their cluster's noise, and the target is a small sample.
TEST(Intervals, CoverTheTruthUnderTheDefaultWeights) {
  constexpr int kSamples = 300;
  Context context({.device = Device::cpu, .threads = 1});
  const kernels::Random random(1);
  std::uint64_t drawn = 0;
  int covered = 0;
  for (int turn = 0; turn < kSamples; ++turn) {
    Table sample{{numbers("x", {}), numbers("y", {}), numbers("c", {})}};
    Table target{{numbers("x", {})}};
    for (int cluster = 0; cluster < 30; ++cluster) {
      const double shared = random.normal(drawn++);
      for (int row = 0; row < 5; ++row) {
        const double x = 0.3 + random.normal(drawn++);
        sample.columns[0].numbers.push_back(x);
        sample.columns[1].numbers.push_back(2 * x + shared + random.normal(drawn++));
        sample.columns[2].numbers.push_back(cluster);
        if (row < 3) target.columns[0].numbers.push_back(random.normal(drawn++));
      }
    }
    const Estimate found =
        estimate(context, sample, target, {.outcomes = {"y"}, .cluster = "c"}).estimates[0];
    covered += found.lower < 0 && found.upper > 0 ? 1 : 0;
  }
  EXPECT_NEAR(covered, 0.95 * kSamples, 0.03 * kSamples);
}

}  // namespace
}  // namespace tare::test
