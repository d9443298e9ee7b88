#include "tare/imc.hpp"

#include <algorithm>
#include <cmath>

#include "tare/mf.hpp"
#include "tare/recommend.hpp"

#include "reference/inductive.hpp"
#include "reference/ratings.hpp"
#include "support/files.hpp"
#include "support/testing.hpp"

namespace tare {
namespace {

using namespace reference;
using test::all_near;

std::vector<double> as_doubles(View<float> values) {
  const std::vector<float> host = values.to_vector();
  return {host.begin(), host.end()};
}

// A = X M Y', with M of rank 2.
class Imc : public test::DeviceTest {
 protected:
  static constexpr int kUsers = 60;
  static constexpr int kItems = 50;

  RatingLog cells(double density, std::uint64_t seed, int rows = kUsers,
                  int columns = kItems) const {
    return sampled_cells(rows, columns, density, seed,
                         [&](int i, int j) { return dot_of(p[i], q[j]); });
  }

  // Of the unclipped scores, over that of predicting zero.
  static double relative_error(const FactorModel& model, const RatingLog& test) {
    const std::vector<double> scores = scores_of(model, test);
    const std::vector<double> truth = as_doubles(test.values);
    return std::sqrt(
        1 + (dot_of(scores, scores) - 2 * dot_of(scores, truth)) / dot_of(truth, truth) + 1e-12);
  }

  Fitted<FactorModel, ImcOptions> fit(const ImcOptions& options) {
    return fit_imc(context(), log, {users.dense(), items.sparse}, options);
  }

  Rows x = normal_rows(kUsers, 5, 1);
  Rows y = normal_rows(kItems, 4, 2, 0.7);
  Rows p = times(x, normal_rows(5, 2, 3));
  Rows q = times(y, normal_rows(4, 2, 4));
  BothLayouts users{x};
  BothLayouts items{y};
  RatingLog log = cells(0.05, 5);
  Ids all_users = Ids::numbered(kUsers);
  Ids all_items = Ids::numbered(kItems);
  ImcOptions quick{.rank = 2, .iterations = 2, .l2 = 1, .cg_steps = 4};
  test::TemporaryFolder folder;
};

TARE_ON_EVERY_DEVICE(Imc);

TEST_P(Imc, RecoversAPlantedMatrixFromTooFewEntriesForFactorization) {
  // The last ten users and items have no entry, and the others have fewer than their 176 unknowns.
  const RatingLog few = cells(0.06, 6, kUsers - 10, kItems - 10);
  ASSERT_LT(few.size(), 176);
  const RatingLog test = cells(0.2, 7);
  const auto [model, report] =
      fit_imc(context(), few, {{users.dense(), &all_users}, {items.sparse, &all_items}},
              {.rank = 2,
               .iterations = 12,
               .l2 = 1e-3F,
               .biases = false,
               .cg_steps = 20,
               .cg_tolerance = 1e-4F});
  EXPECT_LT(relative_error(model, test), 0.01);
  EXPECT_TRUE(report.warnings.empty());
  for (const float l2 : {0.01F, 1.0F}) {
    const FactorModel plain = fit_mf(context(), few, {.rank = 2, .iterations = 12, .l2 = l2}).model;
    EXPECT_GT(relative_error(plain, cells(0.2, 7, kUsers - 10, kItems - 10)), 0.5);
  }
}

TEST_P(Imc, RecoversANonlinearMatrixOnlyWithAMap) {
  Rows line(kUsers);
  for (int i = 0; i < kUsers; ++i) {
    line[i] = {(i * 7 % kUsers) / 15.0 - 2};
    p[i] = {std::cos(2.5 * line[i][0]), std::sin(3.5 * line[i][0])};
  }
  const BothLayouts inputs(line);
  const RatingLog seen = cells(0.15, 6, kUsers - 10);
  const auto error = [&](FeaturesView rows, const FeatureMapOptions& map) {
    rows.ids = &all_users;
    const ImcOptions options{.rank = 2,
                             .iterations = 4,
                             .l2 = 1e-2F,
                             .biases = false,
                             .users = {.map = map},
                             .cg_steps = 20};
    return relative_error(fit_imc(context(), seen, {rows, items.dense()}, options).model,
                          cells(0.2, 7));
  };
  EXPECT_GT(error(inputs.dense(), {}), 0.8);
  EXPECT_LT(error(inputs.dense(), {MapKind::fourier, 48, 3}), 0.1);
  EXPECT_LT(error(inputs.sparse, {MapKind::nystroem, 24, 3}), 0.1);
}

// For the row [x; y] and the factors [U; V], that is (|q|^2 - |q_x|^2 - |q_y|^2) / 2.
TEST_P(Imc, ScoresAsAFactorizationMachineWithoutPairsInsideAField) {
  quick.biases = false;
  const FactorModel model = fit(quick).model;
  Rows factors = rows_of(user_projection(model)->weights.factors.to_vector(), 2);
  factors.pop_back();  // The constant feature's.
  for (const auto& row : rows_of(item_projection(model)->weights.factors.to_vector(), 2)) {
    factors.push_back(row);
  }
  std::vector<double> expected;
  for (std::int64_t e = 0; e < log.size(); ++e) {
    std::vector<double> row = x[log.users[e]];
    row.insert(row.end(), y[log.items[e]].begin(), y[log.items[e]].end());
    double pairs = 0;
    for (std::size_t b = 0; b < row.size(); ++b) {
      for (std::size_t a = 0; a < b; ++a) {
        const bool same_field = (a < x[0].size()) == (b < x[0].size());
        pairs += same_field ? 0 : dot_of(factors[a], factors[b]) * row[a] * row[b];
      }
    }
    expected.push_back(pairs);
  }
  EXPECT_TRUE(all_near(scores_of(model, log), expected, 1e-4));
}

TEST_P(Imc, ReportsThePositiveOnlyObjectiveAndNeverRaisesIt) {
  log.values.clear();
  quick.alpha = 0.25F;
  quick.users = {.identity = true, .identity_l2 = 2};
  double before = INFINITY;
  for (quick.iterations = 1; quick.iterations <= 3; ++*quick.iterations) {
    const auto [model, report] = fit(quick);
    const auto size = [](const FactorRows& rows) {
      return squared_norm({as_doubles(rows.factors)});
    };
    const Rows u = rows_of(model.user_factors().values.to_vector(), 2);
    const Rows v = rows_of(model.item_factors().values.to_vector(), 2);
    EXPECT_NEAR(report.objective,
                completion_loss(log, {}, 0.25, [&](int i, int j) { return dot_of(u[i], v[j]); }) +
                    size(user_projection(model)->weights) + size(item_projection(model)->weights) +
                    2 * size(user_projection(model)->identities),
                1e-3);
    EXPECT_LT(report.objective, before);
    before = report.objective;
  }
}

TEST_P(Imc, WithoutFeaturesIsPlainFactorization) {
  log = planted_log(12, 10, 0.8, 0.1);
  const auto inductive =
      fit_imc(context(), log, {}, {.rank = 2, .iterations = 25, .l2 = 2, .cg_tolerance = 1e-4F});
  const auto plain =
      fit_mf(context(), log, {.rank = 2, .iterations = 25, .l2 = 2, .l2_exponent = 0});
  EXPECT_NEAR(inductive.report.objective / plain.report.objective, 1, 1e-3);
}

TEST_P(Imc, AnInterceptMakesUpForFeaturesThatAreNotCentred) {
  for (auto& row : x) row[0] += 5;
  users = BothLayouts(x);
  log = sampled_cells(kUsers, kItems, 0.05, 5, [&](int i, int j) { return x[i][0] - y[j][1] - 9; });
  const FactorModel model = fit({.rank = 1, .iterations = 6, .l2 = 1e4F, .bias_l2 = 0}).model;
  EXPECT_NEAR(model.mean(), -9, 0.05);
  EXPECT_LT(relative_error(model, log), 0.005);
}

TEST_P(Imc, WeightThreeIsThreeCopies) {
  std::vector<float> weights(log.size(), 1);
  weights[0] = 3;
  quick.l2.reset();
  ImcOptions weighted = quick;
  weighted.weights = weights;
  const auto [model, report] = fit(weighted);
  log.users.insert(log.users.end(), 2, log.users[0]);
  log.items.insert(log.items.end(), 2, log.items[0]);
  log.values.insert(log.values.end(), 2, log.values[0]);
  const auto copies = fit(quick);
  EXPECT_NEAR(report.objective / copies.report.objective, 1, 1e-4);
  EXPECT_TRUE(all_near(scores_of(model, log), scores_of(copies.model, log), 2e-3));
}

TEST_P(Imc, SgdComesCloseToTheMinimum) {
  for (const bool positive_only : {false, true}) {
    if (positive_only) log.values.clear();
    const double least = fit({.rank = 2, .iterations = 8, .l2 = 10}).report.objective;
    const auto sgd =
        fit({.rank = 2, .solver = Solver::sgd, .iterations = 40, .l2 = 10, .batches = 2});
    EXPECT_NEAR(sgd.report.objective / least, 1, 0.05) << positive_only;
  }
}

TEST_P(Imc, ASavedModelProjectsFeaturesAsTrainingDid) {
  quick.users = {.identity = true, .map = {MapKind::nystroem, 8}};
  quick.items.map = {MapKind::fourier, 8};
  const FactorModel trained = fit(quick).model;
  trained.save(folder / "m.tare");
  const FactorModel loaded = FactorModel::load(folder / "m.tare");
  EXPECT_EQ(scores_of(loaded, log), scores_of(trained, log));

  // A known id keeps its identity, and "twin" has the features of item 3.
  Ids twin;
  twin.add("twin");
  const auto [model, warnings] = apply_features(
      context(), loaded, {{users.dense(), &all_users}, {BothLayouts({y[3]}).sparse, &twin}});
  EXPECT_TRUE(warnings.empty());
  EXPECT_TRUE(all_near(scores_of(model, log), scores_of(trained, log), 1e-4));
  EXPECT_TRUE(all_near(scores_of(model, log_of({{"1", "twin", 0}})),
                       scores_of(trained, log_of({{"1", "3", 0}})), 1e-4));
  const Filter only_twin{.allow = {{"twin"}}};
  EXPECT_EQ(recommend(context(), model, "1", {.filter = only_twin}).items.size(), 1);
}

TEST_P(Imc, GivesTheSameBytesAtAnyThreadCountAndRank) {
  ContextOptions serial = options();
  serial.threads = 1;
  Context other(serial);
  for (const int rank : {1, 33, emulated() ? 64 : 1025}) {
    quick = {.rank = rank,
             .solver = rank == 33 ? Solver::sgd : Solver::cg,
             .iterations = 1,
             .cg_steps = 2,
             .batches = 2};
    const FactorModel model = fit(quick).model;
    EXPECT_EQ(model.user_factors().values.size(), kUsers * rank);
    EXPECT_EQ(scores_of(model, log),
              scores_of(fit_imc(other, log, {users.dense(), items.sparse}, quick).model, log));
  }
}

TEST_P(Imc, ValidatesOnNewUsersAndResumes) {
  const RatingLog known = cells(0.05, 5, kUsers - 10);
  const RatingLog validation = cells(0.1, 8);
  const auto train = [&] {
    return fit_imc(context(), known, {{users.dense(), &all_users}, items.sparse}, quick);
  };
  quick.training.validation = validation;
  quick.iterations = 3;
  const auto whole = train();
  EXPECT_NEAR(*whole.report.validation_error,
              evaluate_ratings(context(), whole.model, validation).rmse, 1e-5);

  quick.training.checkpoint = folder / "state";
  quick.iterations = 2;
  train();
  quick.iterations = 3;
  const auto resumed = train();
  EXPECT_EQ(resumed.report.resumed_iterations, 2);
  EXPECT_EQ(scores_of(resumed.model, validation), scores_of(whole.model, validation));
  users.values[0] += 1;
  EXPECT_ERROR(InvalidInput, "other data", train());
}

TEST_P(Imc, AWarmStartContinuesTraining) {
  quick.users.identity = true;
  const FactorModel start = fit(quick).model;
  quick.iterations = 3;
  const double unbroken = fit(quick).report.objective;
  quick.iterations = 1;
  quick.training.warm_start = start;
  EXPECT_NEAR(fit(quick).report.objective / unbroken, 1, 0.05);
  EXPECT_NEAR(fit_imc(context(), log, {}, quick).report.objective / unbroken, 1, 0.05);
  quick.keep_seen = false;
  quick.training.warm_start = fit(quick).model;
  EXPECT_ERROR(InvalidInput, "trained with item features",
               fit_imc(context(), log, {.users = users.dense()}, quick));
}

TEST_P(Imc, TuningLowersThePenaltyOfNoiselessDataAndKeepsWhatIsGiven) {
  quick = {.rank = 2,
           .iterations = 2,
           .users = {.identity = true, .identity_l2 = 50},
           .cg_steps = 3,
           .tune = true};
  const auto [model, report] = fit(quick);
  EXPECT_EQ(report.tuning.names, std::vector<std::string>{"l2"});
  EXPECT_LT(*report.options.l2, report.tuning.trials.front().values.front());
  EXPECT_EQ(report.options.users.identity_l2, 50);
}

TEST_P(Imc, NamesBadInput) {
  Ids some = Ids::numbered(kUsers - 1);
  some.add("stranger");
  const auto [model, report] = fit_imc(context(), log, {.users = {users.sparse, &some}}, quick);
  EXPECT_TRUE(test::contains(report.warnings.at(0), "no row for 1 of the 60 users, such as '59'"));
  EXPECT_TRUE(all_near(rows_of(model.user_factors().values.to_vector(), 2).at(59), {0, 0}, 0));

  const SparseMatrix wider = BothLayouts({{1, 0, 0, 0, 0, 2, 3}}).sparse;
  EXPECT_TRUE(
      test::contains(apply_features(context(), model, {wider}).warnings.at(0), "2 of the 3"));
  EXPECT_ERROR(InvalidInput, "trained on sparse",
               apply_features(context(), model, {users.dense()}));
  EXPECT_ERROR(InvalidInput, "without item features",
               apply_features(context(), model, {{}, wider}));
  EXPECT_ERROR(InvalidInput, "width 4, but the model was trained on width 5",
               apply_features(context(), fit(quick).model, {items.dense()}));
  EXPECT_ERROR(InvalidInput, "50 rows and no ids", fit_imc(context(), log, {items.dense()}));
  EXPECT_ERROR(InvalidInput, "one of auto, cg, sgd", fit({.solver = Solver::als}));
  EXPECT_ERROR(InvalidInput, "`users.map.gamma` needs `users.map.kind`",
               fit({.users = {.map = {.gamma = 1}}}));
  EXPECT_ERROR(InvalidInput, "needs `items.identity`", fit({.items = {.identity_l2 = 1}}));
  users.values[7] = NAN;
  EXPECT_ERROR(InvalidInput, "the user features: row 2", fit({}));
  users.values.assign(users.values.size(), 0);
  EXPECT_ERROR(InvalidInput, "all zero", fit({}));
}

// Example i has the label 100 times the number of its greatest feature.
MultilabelRows labelled(const Rows& features) {
  MultilabelRows examples{BothLayouts(features).sparse, {.column_count = 1000}};
  for (const auto& row : features) {
    examples.labels.columns.push_back(100 * (std::ranges::max_element(row) - row.begin()));
    examples.labels.values.push_back(1);
    examples.labels.offsets.push_back(std::ssize(examples.labels.columns));
  }
  return examples;
}

TEST_P(Imc, ClassifiesNewExamplesWithManyLabels) {
  // A wide margin makes the labels linearly separable.
  Rows others = normal_rows(50, 5, 9);
  for (Rows* rows : {&x, &others}) {
    for (auto& row : *rows) *std::ranges::max_element(row) += 4;
  }
  const MultilabelRows test = labelled(others);
  const auto [model, report] =
      fit_multilabel(context(), labelled(x), {.rank = 5, .iterations = 3, .l2 = 1}, &test);
  EXPECT_EQ(model.item_ids().size(), 5);
  EXPECT_TRUE(model.user_ids().empty());
  EXPECT_EQ(evaluate_multilabel(context(), model, test, {.count = 1}).precision, 1);
  EXPECT_NEAR(1 - evaluate_multilabel(context(), model, test).ndcg, *report.validation_error, 1e-6);
}

TEST_P(Imc, AnExampleOfWeightThreeIsThreeCopiesWithItsAbsentLabels) {
  std::vector<float> weights(kUsers, 1);
  weights[0] = 3;
  ImcOptions weighted = quick;
  weighted.weights = weights;
  const double objective = fit_multilabel(context(), labelled(x), weighted).report.objective;
  x.insert(x.end(), 2, x[0]);
  EXPECT_NEAR(fit_multilabel(context(), labelled(x), quick).report.objective, objective, 1e-3);
}

}  // namespace
}  // namespace tare
