// What the density ratios choose for themselves.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tare/ratios.hpp"

#include "reference/gaussian.hpp"
#include "support/files.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using enum RatioMethod;
using reference::Cloud;
using reference::normal_cloud;

class RatioDefaults : public DeviceTest {
 protected:
  // The emulator gets one mixture and few centers; so do sanitizers.
  static std::vector<RatioMethod> learners() {
    if (emulated()) return {kliep};
    return {kde, kliep, lsif, ulsif, rulsif};
  }

  RatioWeighting fit(const Cloud& source, const Cloud& target, RatioMethod method) {
    RatioOptions chosen{.method = method};
    if (TARE_EMULATED && method != kde) chosen.centers = emulated() ? 6 : 20;
    return estimate_ratio(context(), source, target, chosen);
  }

  static double mean_of(const Cloud& rows, int column, const std::vector<float>& weights) {
    double sum = 0;
    for (int i = 0; i < rows.rows(); ++i) {
      sum += rows.values[i * rows.columns + column] * (weights.empty() ? 1 : weights[i]);
    }
    return sum / static_cast<double>(rows.rows());
  }
};
TARE_ON_EVERY_DEVICE(RatioDefaults);

TEST_P(RatioDefaults, GiveOneWhenNothingDiffers) {
  const int rows = emulated() ? 40 : 300;
  const Cloud source = normal_cloud(rows, 1, 1);
  for (const RatioMethod method : learners()) {
    SCOPED_TRACE(name_of(method));
    for (const int seed : {1, 2}) {
      EXPECT_TRUE(all_near(fit(source, normal_cloud(rows, 1, seed), method).weights,
                           std::vector(rows, 1.0), 1e-3));
    }
  }
}

TEST_P(RatioDefaults, ChooseNoBandwidthOnCopies) {
  const Cloud source = normal_cloud(emulated() ? 40 : 150, 2, 1);
  const Cloud target = normal_cloud(emulated() ? 40 : 120, 2, 2, .8);
  const auto twice = [](const Cloud& once) {
    Cloud both = once;
    both.values.insert(both.values.end(), once.values.begin(), once.values.end());
    return both;
  };
  for (const RatioMethod method : learners()) {
    SCOPED_TRACE(name_of(method));
    const RatioWeighting once = fit(source, target, method);
    const RatioWeighting copied = fit(twice(source), twice(target), method);
    EXPECT_GT(once.max_weight, 2);
    EXPECT_NEAR(copied.sigma, once.sigma, 1e-5);
    std::vector<float> weights = copied.weights.to_vector();
    weights.resize(source.rows());
    const std::vector<float> expected = once.weights.to_vector();
    EXPECT_TRUE(all_near(weights, {expected.begin(), expected.end()}, 1e-3));
  }
}

TEST_P(RatioDefaults, TakeTheEqualRowsOfLevelsAsDraws) {
  Cloud source{std::vector<float>(100, 0)};
  Cloud target{std::vector<float>(100, 0)};
  std::fill_n(source.values.begin(), 25, 1);
  std::fill_n(target.values.begin(), 75, 1);
  for (const RatioMethod method : learners()) {
    SCOPED_TRACE(name_of(method));
    const std::vector<float> weights = fit(source, target, method).weights.to_vector();
    EXPECT_NEAR(weights[0], 3, method == rulsif ? .75 : .5);  // As copies they would get 1.
  }
}

TEST_P(RatioDefaults, FindAShiftAmongManyMixedFeaturesAndKeepOutliers) {
  if (emulated()) GTEST_SKIP() << "too many rows for the emulator";
  Cloud source = normal_cloud(600, 30, 1);
  Cloud target = normal_cloud(600, 30, 2);
  for (int i = 0; i < 600; ++i) target.values[std::size_t{30} * i] += .7F;
  for (Cloud* cloud : {&source, &target}) {
    for (std::size_t i = 0; i < cloud->values.size(); ++i) {
      if (i % 30 >= 10) cloud->values[i] = cloud->values[i] > 1 ? 1 : 0;
    }
  }
  source.values[0] = .35F;
  source.values[1] = 1000;
  const double wanted = mean_of(target, 0, {});
  for (const RatioMethod method : learners()) {
    SCOPED_TRACE(name_of(method));
    const std::vector<float> weights = fit(source, target, method).weights.to_vector();
    EXPECT_NEAR(mean_of(source, 0, weights), wanted, .25 * (wanted - mean_of(source, 0, {})));
    EXPECT_NEAR(weights[0], 1, .4);
  }
}

TEST_P(RatioDefaults, FindAShiftThatNoSingleFeatureShows) {
  if (emulated()) GTEST_SKIP() << "too many rows for the emulator";
  Cloud source = normal_cloud(500, 2, 1);
  Cloud target = normal_cloud(500, 2, 2);
  for (int i = 0; i < 500; ++i)
    target.values[2 * i + 1] = .8F * target.at(i, 0) + .6F * target.at(i, 1);
  for (const RatioMethod method : learners()) {
    SCOPED_TRACE(name_of(method));
    const std::vector<float> weights = fit(source, target, method).weights.to_vector();
    double product = 0;
    for (int i = 0; i < 500; ++i) product += weights[i] * source.at(i, 0) * source.at(i, 1) / 500;
    EXPECT_GT(product, .45);
  }
}

TEST_P(RatioDefaults, LogisticBalancesAFewRowsAgainstMany) {
  const Cloud source = normal_cloud(emulated() ? 2000 : 20'000, 1, 1);
  const Cloud target = normal_cloud(20, 1, 2, .2);
  const RatioWeighting result = estimate_ratio(context(), source, target);
  EXPECT_NEAR(mean_of(source, 0, result.weights.to_vector()), mean_of(target, 0, {}), .03);
}

TEST_P(RatioDefaults, LogisticLeavesNoRowAllTheWeight) {
  const TemporaryFolder folder;
  Cloud source = normal_cloud(400, 1, 1);
  source.values[0] = 12;
  const RatioWeighting result = estimate_ratio(context(), source, normal_cloud(400, 1, 2, 6));
  EXPECT_NEAR(result.max_weight, 21, 1e-3);
  EXPECT_GT(result.effective_size, 19);
  result.ratio->save(folder / "ratio.tare");
  EXPECT_TRUE(all_near(
      DensityRatio::load(folder / "ratio.tare").apply(context(), Cloud{{50}}).weights, {21}, 1e-3));
}

TEST_P(RatioDefaults, DiscrepancyConvergesOnHeavyTails) {
  if (emulated()) GTEST_SKIP() << "too many passes for the emulator";
  Cloud source = normal_cloud(200, 8, 1);
  Cloud target = normal_cloud(300, 8, 2, .3);
  for (Cloud* cloud : {&source, &target}) {
    for (float& value : cloud->values) value = std::exp(value);
  }
  const RatioWeighting result = estimate_ratio(context(), source, target, {.method = discrepancy});
  EXPECT_EQ(result.status, Status::converged);
  EXPECT_LT(result.passes, 1000);
}

}  // namespace
}  // namespace tare::test
