// `weigh` and `validate`, as a C++ caller meets them.

#include <algorithm>
#include <random>

#include "tare/verdict.hpp"
#include "tare/weigh.hpp"

#include "support/columns.hpp"
#include "support/files.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

// `id` names the rows, `n` counts them, `w` weighs them, and y = x^2 is the label.
Table respondents(int rows, double shift) {
  std::mt19937 random(rows);
  std::normal_distribution<double> normal(shift);
  Table table{{{"id"}, {"n"}, {"x"}, {"w"}, {"y"}}};
  for (int row = 0; row < rows; ++row) {
    const double x = normal(random);
    for (int at = 0; const double cell : {900.0 - row, row + 1.0, x, 2.0 + row % 3, x * x}) {
      table.columns[at++].numbers.push_back(cell);
    }
  }
  return table;
}

std::vector<double> widened(View<float> weights) {
  const std::vector<float> narrow = weights.to_vector();
  return {narrow.begin(), narrow.end()};
}

using Columns = std::vector<std::string>;

class WeighJob : public DeviceTest {
 protected:
  TemporaryFolder folder;
  const Table source = respondents(60, 0);
  const Table target = respondents(50, 0.7);
  const Table few{{text("g", {"a", "a", "a", "b"})}};
  const Table many{{text("g", {"a", "b", "b", "b"})}};
};
TARE_ON_EVERY_DEVICE(WeighJob);

TEST_P(WeighJob, RakesToRowsOrToMargins) {
  const std::vector<double> expected{1. / 3, 1. / 3, 1. / 3, 3};
  const Weighed to_rows = weigh(context(), few, many, {.method = Method::rake, .max_weight = 5});
  EXPECT_TRUE(all_near(to_rows.weights, expected, 1e-5));
  EXPECT_NEAR(to_rows.diagnostics.balance.at(0).distance_before, 0.5, 1e-9);
  EXPECT_NEAR(to_rows.diagnostics.balance.at(0).distance_after, 0, 1e-5);
  const std::vector<Margin> margins{{"g", "a", 0.25}, {"g", "b", 0.75}};
  EXPECT_TRUE(
      all_near(weigh(context(), few, margins, {.method = Method::rake}).weights, expected, 1e-5));
}

TEST_P(WeighJob, LeavesOutRowIdsWeightsAndTheLabel) {
  const Weighed weighed = weigh(context(), source, target,
                                {.method = Method::soft, .leave_out = {"y"}, .base_column = "w"});
  EXPECT_EQ(weighed.columns, Columns{"x"});
  EXPECT_TRUE(contains(weighed.notes.at(0), "leaving out the row ids in id, n"));
  const std::vector<float> base(source.at("w").numbers.begin(), source.at("w").numbers.end());
  const Coordinates bins =
      table_coordinates(context(), source, target, {}, {.leave_out = {"w", "y"}});
  ASSERT_EQ(bins.size(), 1);
  EXPECT_TRUE(all_near(weighed.weights,
                       widened(soft_match(context(), bins, {.base_weights = base}).weights), 1e-6));

  EXPECT_EQ(fit_encoder({source, target}).names(), (Columns{"x", "w", "y"}));
  EXPECT_EQ(diagnose(context(), source, target, weighed.weights).balance.size(), 3);
}

TEST_P(WeighJob, SettingsReachTheMethod) {
  const WeighOptions options{.method = Method::lsif,
                             .columns = {"x"},
                             .lambda = {0.05},
                             .sigma = 0.8,
                             .centers = 7,
                             .standardize = false,
                             .seed = 3};
  const RatioOptions steps{.method = RatioMethod::lsif,
                           .sigma = 0.8,
                           .lambda = 0.05,
                           .centers = 7,
                           .features = {.columns = {"x"}, .standardize = false},
                           .seed = 3};
  EXPECT_EQ(weigh(context(), source, target, options).weights.to_vector(),
            estimate_ratio(context(), source, target, steps).weights.to_vector());
}

TEST_P(WeighJob, ASavedWeightingIsTheOneThatWasUsed) {
  const Weighed clipped =
      weigh(context(), few, many, {.method = Method::rake, .clip_quantile = 0.75});
  const std::vector<double> expected{2. / 3, 2. / 3, 2. / 3, 2};
  EXPECT_TRUE(all_near(clipped.weights, expected, 1e-5));
  clipped.model.value().save(folder / "m.tare");
  EXPECT_TRUE(all_near(MatchingModel::load(folder / "m.tare").apply(context(), few).weights,
                       expected, 1e-5));
  // New rows are clipped where the source's were, and not at a quantile of their own.
  const WeightingModel model = WeightingModel::load(folder / "m.tare");
  EXPECT_TRUE(all_near(model.apply(context(), many, {.clip_quantile = 0.75}).weights,
                       {2. / 3, 2, 2, 2}, 1e-5));
}

TEST_P(WeighJob, EveryAdjustmentIsSavedWithEveryKindOfModel) {
  for (const Method method : {Method::soft, Method::logistic}) {
    for (WeighOptions options :
         std::vector<WeighOptions>{{.base_column = "w"},
                                   {.base_column = "w", .flatten = 0.5, .clip_quantile = 0.9},
                                   {.flatten = 0.7, .max_weight = 1.5, .min_weight = 0.6},
                                   {.base_column = "w", .flatten = 0.5, .raw = true}}) {
      options.method = method;
      options.columns = {"x"};
      const Weighed weighed = weigh(context(), source, target, options);
      weighed.model.value().save(folder / "m.tare");
      const WeightingModel model = WeightingModel::load(folder / "m.tare");
      for (const double again : {1.0, options.flatten}) {
        EXPECT_TRUE(all_near(
            model.apply(context(), source, {.base_column = options.base_column, .flatten = again})
                .weights,
            widened(weighed.weights), 1e-5))
            << name_of(method);
      }
    }
  }
}

TEST_P(WeighJob, WeighsALogByAgeOrByARule) {
  RatingLog log{{0, 0, 0, 1},     {0, 1, 2, 0},    {4, 3, 5, 2}, {0, 86400, 172800, 172800},
                Ids::numbered(2), Ids::numbered(3)};
  EXPECT_TRUE(all_near(
      weigh(context(), log, {.method = Method::recency, .half_life = 1, .raw = true}).weights,
      {.25, .5, 1, 1}, 1e-7));
  const Weighed ruled = weigh(context(), log, {.weighting = LogWeighting{.users = {1, 0.25}}});
  EXPECT_EQ(ruled.method, Method::rule);
  // 0.25 + 2^-place, scaled so that each user keeps their total.
  EXPECT_TRUE(all_near(ruled.sides.value().user_weights, {0.6, 0.9, 1.5, 1}, 1e-5));
}

TEST_P(WeighJob, ADatasetTakesOverATemporary) {
  const Dataset kept = Table(few);
  const Dataset other = Table(many);
  EXPECT_NEAR(weigh(context(), kept, other, {.method = Method::hard}).max_weight, 3, 1e-5);
}

TEST_P(WeighJob, RefusesWhatWouldBeIgnored) {
  const auto run = [&](const WeighOptions& options) {
    return weigh(context(), source, target, options);
  };
  EXPECT_ERROR(InvalidInput, "`sigma` does not apply to `method=rake`",
               run({.method = Method::rake, .sigma = 1}));
  EXPECT_ERROR(InvalidInput, "`bins` does not apply to `means`", run({.means = true, .bins = 20}));
  EXPECT_ERROR(InvalidInput, "`flatten` is 2", run({.flatten = 2}));
  EXPECT_ERROR(InvalidInput, "cannot weigh new rows",
               run({.method = Method::kmm, .for_new_rows = true}));
  EXPECT_ERROR(InvalidInput, "needs a rating log", run({.method = Method::recency}));
  EXPECT_ERROR(InvalidInput, "`source`: there is no column 'z'", run({.leave_out = {"z"}}));
  EXPECT_ERROR(InvalidInput, "`flatten` does not apply",
               validate(context(), source, target, {.label = "y", .weigh = {.flatten = 0.5}}));
  EXPECT_ERROR(InvalidInput, "`mf.rank` does not apply to `learner=ridge`",
               validate(context(), source, target, {.label = "y", .mf = {.rank = 3}}));
}

// A line does not fit y = x^2, so it gains from weights that move it toward the target.
TEST_P(WeighJob, ValidateFindsTheWeightsThatWeighGives) {
  const Table from = respondents(200, 0);
  const Table to = respondents(150, 1);
  const Validated verdict = validate(
      context(), from, to, {.label = "y", .weigh = {.leave_out = {"w"}}, .strengths = {100}});
  EXPECT_EQ(verdict.learner, LearnerKind::ridge);
  EXPECT_EQ(verdict.finding, Finding::helps);
  ASSERT_EQ(verdict.candidates.size(), 1);
  EXPECT_EQ(verdict.candidates[0].label.coordinates, Columns{"x"});
  EXPECT_EQ(verdict.use.weights.to_vector(),
            weigh(context(), from, to, {.method = Method::soft, .columns = {"x"}, .lambda = {100}})
                .weights.to_vector());
}

TEST_P(WeighJob, ValidateTriesTheDefaultWeights) {
  for (const WeighOptions& options : std::vector<WeighOptions>{
           {.columns = {"x"}}, {.columns = {"x"}, .bins = 3}, {.means = true, .columns = {"x"}}}) {
    const Validated verdict = validate(context(), source, target, {.label = "y", .weigh = options});
    const CandidateLabel label{.method = "auto", .coordinates = {"x"}};
    const auto tried = std::ranges::find(verdict.candidates, label, &CandidateResult::label);
    ASSERT_NE(tried, verdict.candidates.end());
    EXPECT_NEAR(tried->effective_size, weigh(context(), source, target, options).effective_size,
                1e-3);
  }
}

TEST_P(WeighJob, ValidateKeepsALearnersLabelOutOrSaysSo) {
  const Learner learner = ridge_learner(context(), source, target, {.label = "y"});
  const auto warns = [](const Verdict& verdict) {
    return std::ranges::any_of(verdict.warnings, [](const std::string& warning) {
      return warning.starts_with("the weights see the target's labels");
    });
  };
  const Validated safe = validate(context(), source, target, learner, {.weigh = {.lambda = {10}}});
  EXPECT_EQ(safe.candidates.at(0).label.coordinates, (Columns{"x", "w"}));
  EXPECT_FALSE(warns(safe));
  const Coordinates all = table_coordinates(context(), source, target);
  EXPECT_TRUE(warns(
      validate(context(), all, learner, matching_candidates(context(), all, {.strengths = {10}}))));
}

}  // namespace
}  // namespace tare::test
