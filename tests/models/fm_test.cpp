#include "tare/fm.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include <Eigen/Cholesky>

#include "reference/machine.hpp"
#include "support/files.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using reference::Machine;
using reference::MachineProblem;

constexpr int kFeatures = 6;

// Labels come from a planted machine of rank 2, with noise.
struct MachineSample : MachineProblem {
  MachineSample(int count, std::uint64_t seed, double noise = 0.1, bool classes = false) {
    rows = reference::random_rows(count, kFeatures, 0.6, seed);
    logistic = classes;
    const Machine planted = reference::random_machine(FmForm::standard, kFeatures, 2, 1);
    std::mt19937_64 random(seed);
    for (const auto& row : rows) {
      const double label = planted.score(row) + std::normal_distribution(0.0, noise)(random);
      labels.push_back(classes ? (label > 0 ? 1.0F : -1.0F) : static_cast<float>(label));
    }
    matrix = reference::as_sparse(rows);
  }

  SparseMatrix matrix;
};

Machine machine_of(const FmModel& model) {
  const FmParameters parameters = model.parameters();
  return {model.form(),
          model.rank(),
          {0, 0, 0, 1, 1, 1},
          parameters.bias,
          {parameters.linear.begin(), parameters.linear.end()},
          {parameters.factors.begin(), parameters.factors.end()}};
}

std::vector<double> widened(const std::vector<float>& values) {
  return {values.begin(), values.end()};
}

class Fm : public DeviceTest {
 protected:
  Fitted<FmModel, FmOptions> fit(const MachineSample& data, const FmOptions& options) {
    return fit_fm(context(), data.matrix, data.labels, options);
  }
  std::vector<float> predict(const FmModel& model, const SparseMatrix& rows) {
    return model.predict(context(), rows).values.to_vector();
  }
  FmMetrics evaluate(const FmModel& model, const MachineSample& data) {
    return evaluate_fm(context(), model, data.matrix, data.labels);
  }

  TemporaryFolder folder;
};
TARE_ON_EVERY_DEVICE(Fm);

TEST_P(Fm, AlsDescendsOnTheObjectiveThatItReports) {
  for (const FmForm form : {FmForm::standard, FmForm::diagonal, FmForm::fields}) {
    for (const bool classes : {false, true}) {
      MachineSample data(30, 2, 0.5, classes);
      data.l2 = 0.75;
      data.linear_l2 = 1.5;
      for (int row = 0; row < 30; ++row) data.weights.push_back(static_cast<float>(row % 3));
      FmOptions options{.rank = 2,
                        .form = form,
                        .weights = data.weights,
                        .l2 = 0.75F,
                        .linear_l2 = 1.5F,
                        .field_starts = {3}};
      double previous = INFINITY;
      for (const int sweeps : {1, 2, 3, emulated() ? 4 : 600}) {
        options.iterations = sweeps;
        const auto [model, report] = fit(data, options);
        Machine machine = machine_of(model);
        EXPECT_NEAR(report.objective, data.objective(machine), 1e-5 * report.objective);
        EXPECT_LT(report.objective, previous);
        previous = report.objective;
        if (sweeps < 600) continue;
        EXPECT_NEAR(data.derivative(machine, machine.bias), 0, 5e-3);
        for (double& weight : machine.linear)
          EXPECT_NEAR(data.derivative(machine, weight), 0, 5e-3);
        for (double& value : machine.factors) EXPECT_NEAR(data.derivative(machine, value), 0, 5e-3);
      }
    }
  }
}

TEST_P(Fm, EverySolverFindsThePlantedPairs) {
  const MachineSample train(150, 3);
  const MachineSample test(100, 4);
  const double linear =
      evaluate(fit(train, {.rank = 0, .iterations = 3, .linear_l2 = 1}).model, test).rmse;
  for (const FmOptions& options :
       {FmOptions{
            .rank = 3, .solver = Solver::als, .iterations = 15, .l2 = 0.1F, .linear_l2 = 0.1F},
        {.rank = 3, .iterations = 15, .l2 = 0.1F, .linear_l2 = 0.1F, .rate = 0.3F},
        {.rank = 3, .iterations = 24, .burn_in = 16},
        {.form = FmForm::polynomial, .iterations = 5, .l2 = 0.1F, .linear_l2 = 0.1F}}) {
    EXPECT_LT(evaluate(fit(train, options).model, test).rmse, linear / 3);
  }
}

TEST_P(Fm, ClassifiersGiveProbabilitiesThatBeatTheLinearModel) {
  const MachineSample train(200, 5, 0.1, true);
  const MachineSample test(200, 6, 0.1, true);
  const FmMetrics linear =
      evaluate(fit(train, {.rank = 0, .iterations = 5, .linear_l2 = 1}).model, test);
  for (const FmOptions& options :
       {FmOptions{.rank = 2, .solver = Solver::als, .iterations = 12, .l2 = 0.5F},
        {.rank = 2, .iterations = 12, .l2 = 0.5F, .rate = 0.5F},
        {.rank = 2, .iterations = 30, .burn_in = 20}}) {
    const FmModel model = fit(train, options).model;
    const FmMetrics metrics = evaluate(model, test);
    EXPECT_GT(metrics.auc.value(), linear.auc.value() + 0.03);
    double loss = 0;
    for (int row = 0; const float probability : predict(model, test.matrix)) {
      loss -= std::log(test.labels[row++] > 0 ? probability : 1 - probability) / 200;
    }
    EXPECT_NEAR(metrics.log_loss.value(), loss, 1e-5);
    EXPECT_LT(loss, linear.log_loss.value());
  }
}

TEST_P(Fm, TheBaselinesAreRidgeRegressions) {
  const MachineSample data(40, 7);
  for (const bool pairs : {false, true}) {
    Eigen::MatrixXd design(40, 1 + kFeatures + (pairs ? kFeatures * (kFeatures - 1) / 2 : 0));
    for (int row = 0; row < 40; ++row) {
      int column = 0;
      design(row, column++) = 1;
      for (const double x : data.rows[row]) design(row, column++) = x;
      for (int a = 0; a < kFeatures && pairs; ++a) {
        for (int b = a + 1; b < kFeatures; ++b)
          design(row, column++) = data.rows[row][a] * data.rows[row][b];
      }
    }
    Eigen::MatrixXd system = design.transpose().lazyProduct(design);
    for (int i = 1; i < system.rows(); ++i) system(i, i) += i <= kFeatures ? 4 : 9;
    const Eigen::VectorXd labels = Eigen::VectorXf::Map(data.labels.data(), 40).cast<double>();
    const Eigen::VectorXd best = system.llt().solve(design.transpose() * labels);

    const FmModel model = fit(data, {.rank = 0,
                                     .form = pairs ? FmForm::polynomial : FmForm::standard,
                                     .iterations = 15,
                                     .l2 = 9,
                                     .linear_l2 = 4})
                              .model;
    EXPECT_NEAR(model.parameters().bias, best[0], 1e-4);
    EXPECT_TRUE(all_near(model.parameters().linear, {best.begin() + 1, best.end()}, 1e-4));
    EXPECT_EQ(model.feature_names().back(), pairs ? "4*5" : "5");
  }
}

// With so many rows the priors hardly count: the posterior of a weight is normal around least
// squares, or around the log odds, with the variance of a mean.
TEST_P(Fm, GibbsSamplesHaveThePosteriorsMeanAndSpread) {
  if (emulated()) GTEST_SKIP() << "too many sweeps for the emulator";
  constexpr int kRows = 200;
  constexpr int kSamples = 1500;
  const SparseMatrix ones = reference::as_sparse(reference::DenseRows(kRows, {1.0}));
  std::vector<float> labels(kRows);
  std::fill_n(labels.begin(), kRows / 4, 1);
  for (const FmTask task : {FmTask::regression, FmTask::classification}) {
    const bool classes = task == FmTask::classification;
    const std::vector<float> weights(classes ? kRows : 0, 3);
    const FmModel model = fit_fm(context(), ones, labels,
                                 {.rank = 0,
                                  .task = task,
                                  .weights = weights,
                                  .iterations = kSamples + 20,
                                  .bias = false,
                                  .max_samples = kSamples})
                              .model;
    const double mean = classes ? std::log(1.0 / 3) : 0.25;
    const double variance = classes ? 16.0 / 3 / (3 * kRows) : 3.0 / 16 / kRows;
    double sum = 0;
    double squares = 0;
    for (int sample = 0; sample < model.samples(); ++sample) {
      const double deviation = model.parameters(sample).linear[0] - mean;
      sum += deviation;
      squares += deviation * deviation;
    }
    EXPECT_NEAR(sum / kSamples, 0, 0.2 * std::sqrt(variance));
    EXPECT_NEAR(squares / kSamples, variance, 0.15 * variance);
  }
}

TEST_P(Fm, AWeightOfThreeEqualsThreeCopies) {
  MachineSample data(20, 8);
  std::vector<float> weights(20, 1);
  weights[4] = 3;
  FmOptions options{.rank = 2, .weights = weights, .iterations = 4, .l2 = 1};
  const std::vector<float> weighted = predict(fit(data, options).model, data.matrix);
  MachineSample copies = data;
  copies.rows.resize(22, data.rows[4]);
  copies.labels.resize(22, data.labels[4]);
  copies.matrix = reference::as_sparse(copies.rows);
  options.weights = {};
  EXPECT_TRUE(all_near(predict(fit(copies, options).model, data.matrix), widened(weighted), 1e-4));
}

TEST_P(Fm, ASavedGibbsModelAveragesThePredictionsOfItsSamples) {
  const MachineSample data(30, 9);
  const FmModel model =
      fit(data, {.rank = 3, .iterations = 12, .clip = false, .burn_in = 2, .max_samples = 4}).model;
  ASSERT_EQ(model.samples(), 4);
  model.save(folder / "m.tare");
  const FmModel loaded = FmModel::load(folder / "m.tare").on_device(context());
  const MachineSample fresh(10, 10);
  EXPECT_EQ(predict(loaded, fresh.matrix), predict(model, fresh.matrix));

  std::vector<double> expected(10);
  for (int sample = 0; sample < 4; ++sample) {
    const FmParameters drawn = loaded.parameters(sample);
    const Machine machine{FmForm::standard,      3, {}, drawn.bias, widened(drawn.linear),
                          widened(drawn.factors)};
    for (int row = 0; row < 10; ++row) expected[row] += machine.score(fresh.rows[row]) / 4;
  }
  EXPECT_TRUE(all_near(predict(loaded, fresh.matrix), expected, 1e-5));
}

TEST_P(Fm, UnseenFeaturesAreIgnoredAndCountedAndHugeIndicesCostNothing) {
  constexpr std::int32_t kHuge = 2'000'000'000;
  const SparseMatrix train{{0, 2, 4, 5}, {3, kHuge, 3, 9, 9}, {1, 2, 1, 1, 1}, kHuge + 1};
  const SparseMatrix known{{0, 2, 2}, {9, kHuge}, {1, 1}, kHuge + 1};
  const SparseMatrix more{{0, 4, 5}, {1, 9, 10, kHuge, kHuge + 5}, {7, 1, 7, 1, 7}, kHuge + 6};
  for (const FmForm form : {FmForm::standard, FmForm::fields, FmForm::polynomial}) {
    const FmModel model = fit_fm(context(), train, std::vector{1.F, 4.F, 2.F},
                                 {.form = form, .iterations = 1, .l2 = 0.01F, .field_starts = {10}})
                              .model;
    EXPECT_EQ(model.feature_count(), form == FmForm::polynomial ? 5 : 3);
    const Predictions predictions = model.predict(context(), more);
    EXPECT_EQ(predictions.values.to_vector(), predict(model, known));
    EXPECT_EQ(predictions.unknown_features, 3);
    EXPECT_TRUE(contains(predictions.warnings.at(0),
                         "3 of 5 entries have a feature that training never saw, such as 1"));
  }
}

TEST_P(Fm, ExtremeInputGivesAFiniteModelOrNamesTheCause) {
  MachineSample data(30, 11);
  data.matrix.values[3] = 5000;
  for (const float rate : {0.1F, 1000.0F}) {
    EXPECT_TRUE(
        std::isfinite(evaluate(fit(data, {.iterations = 3, .rate = rate}).model, data).rmse));
  }
  EXPECT_ERROR(Diverged, "the rate", fit(data, {.iterations = 3, .rate = 1e30F}));
  std::ranges::fill(data.matrix.values, 1e30F);
  for (const Solver solver : {Solver::als, Solver::mcmc}) {
    for (const int rank : {0, 1}) {
      EXPECT_ERROR(Diverged, "the features", fit(data, {.rank = rank, .solver = solver}));
    }
  }
}

TEST_P(Fm, FeaturesInLargeUnitsAreLearned) {
  MachineSample train(150, 3);
  MachineSample test(100, 4);
  for (SparseMatrix* rows : {&train.matrix, &test.matrix}) {
    for (std::size_t e = 0; e < rows->values.size(); ++e) {
      rows->values[e] *= rows->columns[e] < 2 ? 1e6F : 1;
    }
  }
  const double linear =
      evaluate(fit(train, {.rank = 0, .iterations = 3, .linear_l2 = 1}).model, test).rmse;
  for (const FmOptions& options :
       {FmOptions{.rank = 3, .iterations = 15, .l2 = 0.1F, .linear_l2 = 0.1F},
        {.rank = 3, .iterations = 24, .burn_in = 16}}) {
    EXPECT_LT(evaluate(fit(train, options).model, test).rmse, linear / 2);
  }
  const FmOptions steps{.rank = 3, .iterations = 15, .l2 = 0.1F, .linear_l2 = 0.1F, .rate = 0.3F};
  EXPECT_LT(evaluate(fit(train, steps).model, test).rmse, linear / 2);
}

TEST_P(Fm, RanksAreAsAsked) {
  const MachineSample data(8, 12);
  for (const int rank : {1, 33, 100, 1025, 2048}) {
    const Solver solver = rank == 1 || !emulated() ? Solver::als : Solver::sgd;
    const FmModel model = fit(data, {.rank = rank, .solver = solver, .iterations = 1}).model;
    const Machine machine = machine_of(model);
    ASSERT_EQ(machine.factors.size(), kFeatures * rank);
    EXPECT_NE(machine.factors.back(), 0);
  }
}

TEST_P(Fm, ResultsDependOnNeitherThreadsNorDeviceNorTheLabelsUnits) {
  MachineSample data(emulated() ? 40 : 20000, 13);
  const FmOptions options{.rank = 2, .iterations = 2};
  const std::vector<float> here = predict(fit(data, options).model, data.matrix);
  std::vector<std::vector<float>> on_cpu;
  for (const int threads : {1, 3}) {
    Context cpu({.device = Device::cpu, .threads = threads});
    const FmModel model = fit_fm(cpu, data.matrix, data.labels, options).model;
    on_cpu.push_back(model.predict(cpu, data.matrix).values.to_vector());
  }
  EXPECT_EQ(on_cpu[0], on_cpu[1]);
  EXPECT_TRUE(all_near(here, widened(on_cpu[0]), 1e-3));

  for (float& label : data.labels) label = 1000 * label + 5000;
  std::vector<float> rescaled = predict(fit(data, options).model, data.matrix);
  for (float& value : rescaled) value = (value - 5000) / 1000;
  EXPECT_TRUE(all_near(rescaled, widened(here), 1e-3));
}

TEST_P(Fm, EarlyStoppingReturnsTheBestSweep) {
  const MachineSample train(25, 14, 2);
  const MachineSample held_out(60, 15, 2);
  const FmTraining training{
      .validation_rows = held_out.matrix, .validation_labels = held_out.labels, .patience = 2};
  for (FmOptions options : {FmOptions{.rank = 2, .iterations = 200, .l2 = 0.01F},
                            {.rank = 2, .iterations = 200, .burn_in = 4}}) {
    options.training = training;
    const auto [model, report] = fit(train, options);
    EXPECT_LT(report.iterations, 50);
    EXPECT_NEAR(report.validation_error.value(), evaluate(model, held_out).rmse, 1e-6);
    options.iterations = report.iterations;
    options.training = {};
    EXPECT_EQ(predict(fit(train, options).model, train.matrix), predict(model, train.matrix));
  }
}

TEST_P(Fm, TuningLowersAPenaltyThatIsTooHighAndKeepsTheGivenOne) {
  const MachineSample train(60, 16);
  const MachineSample test(60, 17);
  FmOptions options{.rank = 2, .iterations = emulated() ? 3 : 20, .linear_l2 = 0.5F};
  const double untuned = evaluate(fit(train, options).model, test).rmse;
  options.tune = true;
  const auto [model, report] = fit(train, options);
  EXPECT_EQ(report.tuning.names, std::vector<std::string>{"l2"});
  EXPECT_EQ(report.options.linear_l2, 0.5F);
  EXPECT_LT(evaluate(model, test).rmse, 0.8 * untuned);
}

TEST_P(Fm, CheckpointsAndWarmStartsContinueARun) {
  const MachineSample data(20, 18);
  FmOptions options{.rank = 2, .iterations = 6, .burn_in = 1};
  const std::vector<float> unbroken = predict(fit(data, options).model, data.matrix);
  options.training = {.checkpoint = folder / "state", .checkpoint_every = 1};
  context().set_monitor([](const Progress& progress) { return progress.done < 3; });
  EXPECT_THROW(fit(data, options), Cancelled);
  context().set_monitor({});
  const auto [resumed, report] = fit(data, options);
  EXPECT_EQ(report.resumed_iterations, 3);
  EXPECT_EQ(predict(resumed, data.matrix), unbroken);
  EXPECT_ERROR(InvalidInput, "other data", fit(MachineSample(20, 19), options));

  FmOptions als{.rank = 2, .iterations = 4, .l2 = 1};
  const std::vector<float> four_sweeps = predict(fit(data, als).model, data.matrix);
  als.iterations = 2;
  als.training.warm_start = fit(data, als).model;
  EXPECT_TRUE(all_near(predict(fit(data, als).model, data.matrix), widened(four_sweeps), 1e-4));
  als.rank = 3;
  EXPECT_ERROR(InvalidInput, "its rank is 2", fit(data, als));
}

TEST_P(Fm, BadInputIsNamed) {
  MachineSample data(10, 20);
  EXPECT_ERROR(InvalidInput, "`rank` is -1", fit(data, {.rank = -1}));
  EXPECT_ERROR(InvalidInput, "`l2` is 0", fit(data, {.l2 = 0}));
  EXPECT_ERROR(InvalidInput, "als, sgd, mcmc", fit(data, {.solver = Solver::cg}));
  EXPECT_ERROR(InvalidInput, "diagonal",
               fit(data, {.form = FmForm::diagonal, .solver = Solver::mcmc}));
  EXPECT_ERROR(InvalidInput, "`burn_in` is 5", fit(data, {.iterations = 5, .burn_in = 5}));
  EXPECT_ERROR(InvalidInput, "`max_samples` needs `solver=mcmc`",
               fit(data, {.solver = Solver::als, .max_samples = 3}));
  EXPECT_ERROR(InvalidInput, "two fields", fit(data, {.form = FmForm::fields}));
  EXPECT_ERROR(InvalidInput, "`field_starts` has 60", fit(data, {.field_starts = {60}}));
  EXPECT_ERROR(InvalidInput, "label of row 1", fit(data, {.task = FmTask::classification}));
  EXPECT_ERROR(InvalidInput, "validation: there are 0 labels",
               fit(data, {.training = {.validation_rows = data.matrix}}));
  std::ranges::fill(data.labels, 1);
  EXPECT_ERROR(InvalidInput, "one class", fit(data, {.task = FmTask::classification}));
  data.labels.pop_back();
  EXPECT_ERROR(InvalidInput, "9 labels for 10 rows", fit(data, {}));
  const SparseMatrix repeated{{0, 1, 3}, {0, 1, 1}, {1, 1, 1}, 2};
  EXPECT_ERROR(InvalidInput, "row 2 must ascend",
               fit_fm(context(), repeated, std::vector{1.F, 2.F}));
}

}  // namespace
}  // namespace tare::test
