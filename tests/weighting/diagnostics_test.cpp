#include "tare/diagnostics.hpp"

#include <cmath>
#include <numeric>

#include "reference/gaussian.hpp"
#include "support/columns.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using Floats = std::vector<float>;
using Doubles = std::vector<double>;

class Diagnose : public DeviceTest {};
TARE_ON_EVERY_DEVICE(Diagnose);

TEST_P(Diagnose, SummarisesWeights) {
  const WeightSummary summary = summarize_weights(context(), Floats{3, -0.0F, 1, 4, 2});
  EXPECT_EQ(summary.zeros, 1);
  EXPECT_DOUBLE_EQ(summary.mean, 2);
  EXPECT_DOUBLE_EQ(summary.effective_size, 100.0 / 30);
  for (const auto& [level, weight] : summary.quantiles) EXPECT_NEAR(weight, 4 * level, 1e-12);
  EXPECT_NEAR(std::accumulate(summary.shares.begin(), summary.shares.end(), 0.0), .8, 1e-12);
  EXPECT_ERROR(InvalidInput, "weight of row 2 is -1", summarize_weights(context(), Floats{1, -1}));
  EXPECT_ERROR(InvalidInput, "no weights", summarize_weights(context(), Floats{}));
}

TEST_P(Diagnose, MeasuresNumbersAndLevels) {
  const Table source{{numbers("x", {0, 1, 2, 3}), text("c", {"a", "a", "a", "b"})}};
  const Table target{{text("c", {"b", "a", "new", "b"}), numbers("x", {2, 3, 3, 4})}};
  const Diagnostics result = diagnose(context(), source, target, Floats{0, 0, 1, 3});
  // x has means 1.5, 2.75 weighted and 3, and variances 1.25 and 0.5.
  const ColumnBalance& x = result.balance.at(0);
  EXPECT_TRUE(all_near(
      Doubles{x.smd_before, x.smd_after, x.distance_before, x.distance_after, x.unreachable},
      {-1.5 / std::sqrt(.875), -.25 / std::sqrt(.875), .5, .25, .25}, 1e-12));
  EXPECT_TRUE(all_near(x.histograms.weighted, {0, 0, .25, .75, 0}, 1e-12));
  // Level a is furthest before, at 0.75 against 0.25, and the new level after.
  const ColumnBalance& c = result.balance.at(1);
  EXPECT_FALSE(c.ordered);
  EXPECT_TRUE(all_near(
      Doubles{c.smd_before, c.smd_after, c.distance_before, c.distance_after, c.unreachable},
      {.5 / std::sqrt(.1875), -.25 / std::sqrt(.1875 / 2), .5, .25, .25}, 1e-6));
}

TEST_P(Diagnose, WeightsCountAsCopiesAndMissingCellsComeLast) {
  const Floats base{2, 1, 1};
  const Floats target_weights{1, 3};
  const ColumnBalance x =
      diagnose(context(), {{numbers("x", {0, 1, NAN})}}, {{numbers("x", {0, 1})}}, Floats{1, 3, 0},
               {.base_weights = base, .target_weights = target_weights})
          .balance.at(0);
  EXPECT_TRUE(
      all_near(Doubles{x.distance_before, x.distance_after, x.smd_after}, {.25, 0, 0}, 1e-12));
  EXPECT_EQ(x.histograms.labels, (std::vector<std::string>{"0", "1", "missing"}));
  EXPECT_TRUE(all_near(x.histograms.source, {.5, .25, .25}, 1e-12));
}

TEST_P(Diagnose, MeasuresBins) {
  const std::vector<std::int32_t> bins{0, 0, 0, 1, 1, 2};
  const Coordinates coordinates{make_coordinate(context(), "t", bins, {.2, .3, .5})};
  const ColumnBalance t =
      diagnose(context(), coordinates, Floats{.4, .4, .4, .9, .9, 3}).balance.at(0);
  EXPECT_TRUE(
      all_near(Doubles{t.distance_before, t.distance_after, t.smd_after}, {1.0 / 3, 0, 0}, 1e-6));
  EXPECT_ERROR(InvalidInput, "1 weights for the 6 rows",
               diagnose(context(), coordinates, Floats{1}));
}

TEST_P(Diagnose, WarnsOfPoorOverlapAndDrawsIt) {
  const auto cloud = reference::normal_cloud(100, 1, 1);
  std::vector<double> values(cloud.values.begin(), cloud.values.end());
  const std::string name = "<b>&\x01\xff caf\xc3\xa9";
  const Table source{{numbers(name, values)}};
  EXPECT_TRUE(diagnose(context(), source, source, Floats(100, 1)).warnings.empty());
  for (double& value : values) value += 100;
  Floats weights(100, 1);
  weights[0] = 1000;
  const Diagnostics result = diagnose(context(), source, {{numbers(name, values)}}, weights);
  ASSERT_EQ(result.warnings.size(), 2);
  EXPECT_TRUE(contains(result.warnings[0], "100% of the target"));
  EXPECT_TRUE(contains(result.warnings[1], "the effective size is 1 of 100"));
  const std::vector<double>& shares = result.balance.at(0).histograms.target;
  EXPECT_NEAR(std::accumulate(shares.begin(), shares.end(), 0.0), 1, 1e-12);

  const std::string svg = diagnostics_svg(result, "</title>");
  EXPECT_TRUE(contains(svg, "&lt;b&gt;&amp;\ufffd\ufffd caf\xc3\xa9"));
  EXPECT_TRUE(contains(svg, "<title>&lt;/title&gt;</title>"));
  EXPECT_FALSE(contains(svg, "<b>"));
  EXPECT_ERROR(InvalidInput, "lack the histograms", diagnostics_svg({}));
}

TEST_P(Diagnose, DrawsDegenerateColumns) {
  std::vector<double> close(30);
  for (int i = 0; i < 30; ++i) close[i] = 1 + i * 0x1p-52;
  const Table source{{numbers("same", std::vector<double>(30, 1)), numbers("close", close),
                      numbers("empty", std::vector<double>(30, NAN))}};
  const Table target{{numbers("same", {2}), numbers("close", {1}), numbers("empty", {NAN})}};
  const std::string svg = diagnostics_svg(diagnose(context(), source, target, Floats(30, 1)));
  EXPECT_FALSE(contains(svg, "nan"));
  EXPECT_FALSE(contains(svg, "inf"));
}

TEST_P(Diagnose, ClippingBindsTheFinalWeights) {
  const Floats weights{0, 1, 1, 2, 16};
  const auto adjusted = [&](const AdjustOptions& chosen) {
    return adjust_weights(context(), weights, chosen).weights;
  };
  EXPECT_TRUE(all_near(adjusted({.max_weight = 2}), {0, .75, .75, 1.5, 2}, 1e-6));
  EXPECT_TRUE(
      all_near(adjusted({.max_weight = 2, .min_weight = .5}), {.5, .625, .625, 1.25, 2}, 1e-6));
  EXPECT_TRUE(all_near(adjusted({.max_weight = 3, .raw = true}), {0, 1, 1, 2, 3}, 0));
  EXPECT_TRUE(all_near(adjusted({.clip_quantile = .75, .raw = true}), {0, 1, 1, 2, 2}, 0));
  EXPECT_TRUE(all_near(adjusted({.flatten = .5, .raw = true}), {0, 1, 1, std::sqrt(2), 4}, 1e-6));
  EXPECT_TRUE(all_near(adjusted({.flatten = 0}), {1, 1, 1, 1, 1}, 0));
  const Floats base{0, 1, 1, 4, 4};
  EXPECT_TRUE(all_near(adjusted({.flatten = 0, .base_weights = base}), {0, .5, .5, 2, 2}, 1e-6));
  EXPECT_ERROR(Infeasible, "`max_weight=1.1`", adjusted({.max_weight = 1.1}));
  EXPECT_ERROR(InvalidInput, "`flatten` is 2", adjusted({.flatten = 2}));
}

TEST_P(Diagnose, AWeightedMeanHasItsStandardError) {
  const std::vector<double> values{1e9 + 1, 1e9 + 5, NAN};
  const WeightedMean result = weighted_mean(context(), values, Floats{3, 1, 7});
  EXPECT_DOUBLE_EQ(result.mean, 1e9 + 2);
  EXPECT_DOUBLE_EQ(result.standard_error, std::sqrt(9 + 9) / 4);
  EXPECT_EQ(result.missing, 1);
  EXPECT_ERROR(InvalidInput, "no row has both", weighted_mean(context(), values, Floats{0, 0, 1}));
}

}  // namespace
}  // namespace tare::test
