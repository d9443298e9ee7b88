// Small problems whose optima were found by a generic solver, and each method's own rules.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tare/ratios.hpp"

#include "reference/gaussian.hpp"
#include "support/testing.hpp"
#include "weighting/ratios/least_squares.hpp"

namespace tare::test {
namespace {

using enum RatioMethod;
using reference::Cloud;
using reference::normal_cloud;

class RatioExamples : public DeviceTest {
 protected:
  RatioWeighting fit(RatioOptions chosen) {
    chosen.raw = true;
    chosen.features.standardize = false;
    RatioWeighting result = estimate_ratio(context(), x, z, chosen);
    EXPECT_EQ(result.status, Status::converged);
    return result;
  }

  // The coefficients, in the order of the target's rows.
  std::vector<double> alpha(const RatioWeighting& result) const {
    std::vector<double> ordered;
    const std::vector<float> centers = result.ratio->centers().values.to_vector();
    ordered.reserve(z.values.size());
    for (const float row : z.values) {
      ordered.push_back(
          result.ratio->coefficients().at(std::ranges::find(centers, row) - centers.begin()));
    }
    return ordered;
  }

  Cloud x{{0, 1, 2, 3}};
  Cloud z{{1, 2.5, 3}};
};
TARE_ON_EVERY_DEVICE(RatioExamples);

TEST_P(RatioExamples, Kde) {
  EXPECT_TRUE(all_near(fit({.method = kde, .sigma = 1}).weights,
                       {.503203, .828927, 1.189781, 1.534787}, 1e-5));
}

TEST_P(RatioExamples, KdeWithTwoBandwidthsIsARatioOfNormalDensities) {
  x = {{0}};
  z = {{1}};
  EXPECT_TRUE(all_near(fit({.method = kde, .sigma = 1, .target_sigma = 2}).weights,
                       {std::exp(-1.0 / 8) / 2}, 1e-6));
}

TEST_P(RatioExamples, KdeIsDefinedWhereBothDensitiesUnderflow) {
  x = {{0}};
  z = {{.0625}};
  const Cloud far{{50}};
  EXPECT_TRUE(all_near(fit({.method = kde, .sigma = 1}).ratio->apply(context(), far).weights,
                       {std::exp((50 * 50 - 49.9375 * 49.9375) / 2)}, 0, 1e-6));
}

TEST_P(RatioExamples, Logistic) {
  const RatioWeighting result = fit({.method = logistic, .lambda = .1});
  EXPECT_TRUE(all_near(result.ratio->coefficients(), {.446246, -1.103099}, 1e-5));
  EXPECT_TRUE(all_near(result.weights, {.442455, .691307, 1.080122, 1.687620}, 1e-5));
}

TEST_P(RatioExamples, Kmm) {
  // The tiny ridge takes the active-set solver to the same optimum.
  for (const double ridge : {0.0, 1e-7}) {
    const RatioWeighting result = fit({.method = kmm,
                                       .sigma = 1,
                                       .ridge = ridge,
                                       .max_weight = 2,
                                       .epsilon = .01,
                                       .tolerance = 3e-7});
    EXPECT_TRUE(all_near(result.weights, {.090854, 1.036860, .952654, 1.959633}, 1e-5));
    EXPECT_NEAR(result.objective, .00167981, 1e-6);
  }
}

TEST_P(RatioExamples, Kliep) {
  const RatioWeighting result = fit({.method = kliep, .sigma = 1, .tolerance = 1e-10});
  EXPECT_TRUE(all_near(alpha(result), {.435257, .051037, 1.636618}, 1e-5));
  EXPECT_TRUE(all_near(result.weights, {.28442, .67332, 1.30170, 1.74056}, 1e-5));
}

TEST_P(RatioExamples, Lsif) {
  const RatioWeighting result = fit({.method = lsif, .sigma = 1, .lambda = .1});
  EXPECT_TRUE(all_near(alpha(result), {.242968, .391261, 1.126410}, 1e-5));
  EXPECT_TRUE(all_near(result.weights, {.177072, .522435, 1.175857, 1.504579}, 1e-5));
  const RatioWeighting none = fit({.method = lsif, .sigma = 1, .lambda = 1});
  EXPECT_TRUE(all_near(none.weights, {0, 0, 0, 0}, 0));
  EXPECT_TRUE(contains(none.warnings.at(0), "lsif has no weights"));
}

TEST_P(RatioExamples, UlsifAndRulsif) {
  const std::vector<double> plain{.342048, .664908, .838319};
  EXPECT_TRUE(all_near(alpha(fit({.method = ulsif, .sigma = 1, .lambda = .1})), plain, 1e-5));
  EXPECT_TRUE(
      all_near(alpha(fit({.method = rulsif, .sigma = 1, .lambda = .1, .beta = 1})), plain, 1e-5));
  EXPECT_TRUE(all_near(alpha(fit({.method = rulsif, .sigma = 1, .lambda = .1, .beta = .8})),
                       {.410052, .603235, .714794}, 1e-5));
}

TEST_P(RatioExamples, LeaveOneOutScore) {
  // The score depends on how rows are paired, so the samples are built without their shuffle.
  const auto source = upload(queue(), x.values);
  const auto target = upload(queue(), z.values);
  const detail::Samples samples{
      .source = {detail::CyclicRows(detail::Team(), 4, {}), as_matrix(source, 1),
                 upload(queue(), std::vector(4, 1.0 / 4))},
      .target = {detail::CyclicRows(detail::Team(), 3, {}), as_matrix(target, 1),
                 upload(queue(), std::vector(3, 1.0 / 3))}};
  const RatioOptions chosen{.method = ulsif};
  const detail::RatioProblem problem{context(), queue(), detail::Team(), samples, chosen, 0};
  EXPECT_TRUE(
      all_near(leave_one_out(problem, detail::Centers(problem), 1, {.1}), {-.121309}, 1e-5));
}

TEST_P(RatioExamples, Discrepancy) {
  x = {{1, 0, 0, 1, 1, 1}, 2};
  z = {{1, .5, 1, -.25}, 2};
  const RatioWeighting result = fit({.method = discrepancy, .tolerance = 2e-6});
  EXPECT_NEAR(result.objective, .015625, 1e-5);
  EXPECT_TRUE(all_near(result.weights, {3 * .859375, 3 * .015625, 3 * .125}, 3e-3));
}

TEST_P(RatioExamples, KmmMeetsItsOptimalityConditionsWithBothBoundsHeld) {
  x = normal_cloud(40, 2, 1);
  z = normal_cloud(30, 2, 2, 1);
  for (const double epsilon : {0.0, .02, .9}) {
    const std::vector<float> w = fit({.method = kmm,
                                      .sigma = 1.5,
                                      .ridge = .5,
                                      .max_weight = 2.5,
                                      .epsilon = epsilon,
                                      .tolerance = 1e-10})
                                     .weights.to_vector();
    const auto kw = reference::times(reference::gram(x, x, 1.5), Cloud{w});
    const auto kappa =
        reference::times(reference::gram(x, z, 1.5), Cloud{std::vector<float>(30, 40.0F / 30)});
    // One multiplier must lie above the slopes of weights that could fall, and below the others'.
    double floor = -HUGE_VAL;
    double ceiling = HUGE_VAL;
    for (int i = 0; i < 40; ++i) {
      const double slope = kw[i] - kappa[i] + .5 * (w[i] - 1);
      if (w[i] > 0) floor = std::max(floor, slope);
      if (w[i] < 2.5) ceiling = std::min(ceiling, slope);
    }
    const double mean = std::accumulate(w.begin(), w.end(), 0.0) / 40;
    if (mean < 1 + epsilon - 1e-6) floor = std::max(floor, 0.0);
    if (mean > 1 - epsilon + 1e-6) ceiling = std::min(ceiling, 0.0);
    EXPECT_LE(floor, ceiling + 1e-3);
    EXPECT_NEAR(mean, 1, epsilon + 1e-6);
    EXPECT_EQ(std::ranges::min(w), 0);
    EXPECT_EQ(std::ranges::max(w), 2.5);
  }
}

TEST_P(RatioExamples, WeightsCountAsCopiesOfRows) {
  const std::vector<float> base{1, 3, 1, 1};
  const std::vector<float> target{2, 1, 1};
  for (RatioOptions chosen : std::vector<RatioOptions>{
           {.method = kde, .sigma = 1},
           {.method = logistic},
           {.method = kliep, .sigma = 1, .tolerance = 1e-10},
           {.method = lsif, .sigma = 1},
       }) {
    SCOPED_TRACE(name_of(chosen.method));
    x = {{0, 1, 2, 3, 1, 1}};
    z = {{1, 2.5, 3, 1}};
    const std::vector<float> copies = fit(chosen).weights.to_vector();
    x.values.resize(4);
    z.values.resize(3);
    chosen.base_weights = base;
    chosen.target_weights = target;
    const RatioWeighting result = fit(chosen);
    EXPECT_TRUE(all_near(result.multipliers, {copies[0], copies[1], copies[2], copies[3]}, 1e-4));
    EXPECT_TRUE(all_near(result.weights, {copies[0], 3 * copies[1], copies[2], copies[3]}, 1e-4));
  }
  const auto weighted = fit({.method = kmm, .sigma = 1, .target_weights = target}).weights;
  z = {{1, 2.5, 3, 1}};
  const std::vector<float> copies = fit({.method = kmm, .sigma = 1}).weights.to_vector();
  EXPECT_TRUE(all_near(weighted, {copies.begin(), copies.end()}, 1e-5));
}

TEST_P(RatioExamples, RefusalsNameTheCause) {
  const std::vector<float> base{1, 1, 1, 1};
  EXPECT_ERROR(InvalidInput, "logistic does not take `sigma`", fit({.sigma = 1}));
  EXPECT_ERROR(InvalidInput, "kmm does not take `base_weights`",
               fit({.method = kmm, .base_weights = base}));
  EXPECT_ERROR(InvalidInput, "4 target weights for 3 rows", fit({.target_weights = base}));
  EXPECT_ERROR(InvalidInput, "`lambda` is 0", fit({.lambda = 0}));
  EXPECT_ERROR(InvalidInput, "`beta` is 2", fit({.method = rulsif, .beta = 2}));
  EXPECT_ERROR(InvalidInput, "`sigma` is nan", fit({.method = kde, .sigma = NAN}));
  EXPECT_ERROR(Infeasible, "raise `max_weight`",
               fit({.method = kmm, .max_weight = .5, .epsilon = .1}));
  z = {{1, 500}};
  EXPECT_ERROR(InvalidInput, "give a larger `sigma`", fit({.method = kliep, .sigma = 1}));
  z = {{1, NAN}};
  EXPECT_ERROR(InvalidInput, "the target is not finite in row 2", fit({}));
  z = {};
  EXPECT_ERROR(InvalidInput, "the target has no rows", fit({}));
  x = z = {{7, 7}};
  EXPECT_ERROR(InvalidInput, "all rows are equal", fit({}));
}

TEST_P(RatioExamples, RunningOutOfPassesIsReported) {
  for (const RatioMethod method : {logistic, kmm, kliep, discrepancy}) {
    const RatioWeighting result =
        estimate_ratio(context(), x, z, {.method = method, .tolerance = 1e-12, .max_passes = 1});
    EXPECT_EQ(result.status, Status::max_passes);
    EXPECT_TRUE(contains(result.warnings.at(0), "stopped short"));
  }
}

}  // namespace
}  // namespace tare::test
