// Replicate weights, against R's survey and against solving each replicate on its own.

#include "replicates/replicates.hpp"

#include <algorithm>
#include <numeric>

#include "tare/estimate.hpp"

#include "support/survey.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using Doubles = std::vector<double>;

std::vector<float> column_of(const Estimates& found, int replicate) {
  const MatrixView& matrix = found.replicates->weights;
  const std::vector<float> all = matrix.values.to_vector();
  std::vector<float> column(matrix.rows);
  for (std::int64_t i = 0; i < matrix.rows; ++i) column[i] = all[i * matrix.columns + replicate];
  return column;
}

EstimateOptions replicated(EstimateOptions options, ReplicateMethod method,
                           std::optional<int> count = {}) {
  options.replicates = method;
  options.replicate_count = count;
  return options;
}

class ReplicatesTest : public DeviceTest {
 protected:
  const Table survey = small_survey();
};

TEST_P(ReplicatesTest, TheJackknifeIsThatOfSurvey) {
  const EstimateOptions options = replicated(small_design({"z", "y"}), ReplicateMethod::jackknife);
  const Estimates plain = estimate(context(), survey, options);
  ASSERT_EQ(plain.replicates->weights.columns, 15);
  EXPECT_NEAR(plain.replicates->rscales[0], 0.5 * 4 / 5, 1e-12);
  EXPECT_NEAR(plain.estimates[0].standard_error, 1.87801489, 1e-5);
  EXPECT_NEAR(plain.estimates[1].total_standard_error, 939.152788, 1e-3);
  const Estimates raked = estimate(context(), survey, small_margins(), options);
  EXPECT_NEAR(raked.estimates[0].mean, 37.5676175, 1e-5);
  EXPECT_NEAR(raked.estimates[0].standard_error, 0.543160531, 5e-5);
}

// One seed resamples alike with and without margins, so the second run gives each one's base
// weights.
TEST_P(ReplicatesTest, EachIsTheWeightingOfItsOwnBaseWeights) {
  constexpr int kCount = 34;
  const auto bootstrap = [&](const WeighOptions& weighing) {
    return replicated(small_design({"y"}, weighing), ReplicateMethod::bootstrap, kCount);
  };
  const Estimates plain = estimate(context(), survey, bootstrap({}));
  WeighOptions bounded{.method = Method::rake};
  bounded.min_ratio = 0.5;
  bounded.max_ratio = 1.9;
  Context host({.device = Device::cpu, .threads = 1});
  for (WeighOptions weighing : {WeighOptions{.method = Method::hard}, bounded,
                                WeighOptions{.method = Method::soft, .lambda = {5}}}) {
    const Estimates found = estimate(context(), survey, small_margins(), bootstrap(weighing));
    int compared = 0;
    weighing.raw = true;
    for (int r = kCount - 6; r < kCount; ++r) {
      if (found.replicates->rscales[r] != 1) continue;
      weighing.base_weights = column_of(plain, r);
      const std::vector<float> own =
          weigh(host, survey, small_margins(), weighing).weights.to_vector();
      EXPECT_TRUE(all_near(column_of(found, r), Doubles(own.begin(), own.end()), 5e-4)) << r;
      ++compared;
    }
    EXPECT_GE(compared, 4);
  }
}

TEST_P(ReplicatesTest, TheWeightsAndScalesGiveTheStandardErrors) {
  EstimateOptions options = replicated(small_design({"y"}, {.columns = {"g", "x"}, .bins = 2}),
                                       ReplicateMethod::jackknife);
  options.by = "s";
  const Estimates found = estimate(context(), survey, small_survey(3, 33), options);
  const Estimate& in_b = found.estimates[2];
  double of_mean = 0;
  double of_total = 0;
  for (int r = 0; r < found.replicates->weights.columns; ++r) {
    const std::vector<float> weights = column_of(found, r);
    double sum = 0;
    double total = 0;
    for (int i = 1; i < 60; i += 3) {
      sum += weights[i];
      total += weights[i] * survey.at("y").numbers[i];
    }
    const double scale = found.replicates->scale * found.replicates->rscales[r];
    of_mean += scale * std::pow(total / sum - in_b.mean, 2);
    of_total += scale * std::pow(total - in_b.total, 2);
  }
  EXPECT_TRUE(all_near(Doubles{in_b.standard_error, in_b.total_standard_error},
                       {std::sqrt(of_mean), std::sqrt(of_total)}, 0, 1e-5));
}

// Rows enough for blocks, groups and tiles, and for the two kinds of variance to meet.
TEST_P(ReplicatesTest, BothMethodsAgreeWithTheLinearisation) {
  if (emulated()) GTEST_SKIP() << "too many rows for the emulator";
  const Table rows = small_survey(0, 2500);
  const Table target = small_survey(7, 107);
  const auto errors = [&](std::optional<ReplicateMethod> method) {
    EstimateOptions options{.outcomes = {"y"},
                            .strata = "c",
                            .replicates = method,
                            .weighing = {.columns = {"x"}, .base_column = "w"}};
    if (method) options.replicate_count = 1000;
    options.replicate_weights = false;
    options.weighing.bins = 3;
    Doubles all = {estimate(context(), rows, target, options).estimates[0].standard_error};
    options.treatment = "t";
    for (const Estimand effect : {Estimand::att, Estimand::ate}) {
      options.effect = effect;
      all.push_back(estimate(context(), rows, options).effects[0].standard_error);
    }
    options.treatment.clear();
    options.effect = Estimand::att;
    options.weighing.flatten = 0.9;
    all.push_back(estimate(context(), rows, target, options).estimates[0].standard_error);
    return all;
  };
  const Doubles linear = errors({});
  EXPECT_TRUE(all_near(errors(ReplicateMethod::jackknife), linear, 0, 0.06));
  EXPECT_TRUE(all_near(errors(ReplicateMethod::bootstrap), linear, 0, 0.06));
}

TEST_P(ReplicatesTest, OneThatLosesALevelStaysNearerToTheSample) {
  const Table rows{{text("g", {"a", "a", "a", "b"}), numbers("y", {1, 2, 6, 9})}};
  const std::vector<Margin> margins{{"g", "a", 60}, {"g", "b", 60}};
  const Estimates found = estimate(context(), rows, margins,
                                   replicated({.outcomes = {"y"}}, ReplicateMethod::jackknife));
  EXPECT_EQ(found.status, Status::converged);
  EXPECT_TRUE(all_near(found.replicates->rscales, {0.75, 0.75, 0.75, 3}, 1e-12));
  EXPECT_TRUE(all_near(column_of(found, 0), {0, 30, 30, 60}, 1e-3));
  EXPECT_TRUE(all_near(column_of(found, 3), {20, 20, 20, 60}, 1e-3));
}

TARE_ON_EVERY_KERNEL_SET(ReplicatesTest);

TEST(ReplicateKernels, TheExponentialIsGoodToTwoUlp) {
  EXPECT_EQ(kernels::exp_in_lanes(0), 1);
  for (int step = -800; step <= 800; ++step) {
    const float x = 0.0991F * static_cast<float>(step);
    EXPECT_NEAR(kernels::exp_in_lanes(x) / std::exp(double{x}), 1, 2.4e-7) << x;
  }
}

}  // namespace
}  // namespace tare::test
