#include "tare/pu_linear.hpp"

#include <array>
#include <cmath>
#include <map>
#include <random>

#include "tare/io.hpp"
#include "tare/metrics.hpp"

#include "support/files.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using Floats = std::vector<float>;

std::vector<double> parameters_of(const LinearModel& model) {
  std::vector<double> parameters = model.coefficients().to_vector();
  parameters.push_back(model.intercept());
  return parameters;
}

/// Leaves out zeros, and puts dense column c at `spacing` c.
SparseMatrix sparse_of(const Floats& values, int columns, int spacing = 1) {
  SparseMatrix matrix{.column_count = (columns - 1) * spacing + 1};
  for (int i = 0; i < std::ssize(values); ++i) {
    if (values[i] != 0) {
      matrix.columns.push_back(i % columns * spacing);
      matrix.values.push_back(values[i]);
    }
    if (i % columns == columns - 1) matrix.offsets.push_back(std::ssize(matrix.values));
  }
  return matrix;
}

class PuLinear : public DeviceTest {
 protected:
  Fitted<LinearModel, PuLinearOptions> fit(PuLinearOptions options) {
    options.l2 = 0.1F;
    return fit_pu_linear(context(), MatrixView{points, std::ssize(points), 1}, labels, options);
  }

  Floats points = {2, 1, 1.5F, 0, -1, -2};
  Floats labels = {1, 1, 0, -1, 0, -1};
};

TEST_P(PuLinear, SolvesTheBiasedExamples) {
  const auto [logistic, report] = fit({});
  EXPECT_EQ(report.options.alpha, 0.5);
  EXPECT_TRUE(report.warnings.empty());
  EXPECT_TRUE(all_near(parameters_of(logistic), {1.294154, -0.932127}, 1e-5));
  double objective = 0.1 * 1.294154 * 1.294154;
  for (int i = 0; i < 6; ++i) {
    const double score = 1.294154 * points[i] - 0.932127;
    objective += i < 2 ? std::log1p(std::exp(-score)) : 0.5 * std::log1p(std::exp(score));
  }
  EXPECT_NEAR(report.objective, objective, 1e-7);
  const LinearModel hinge = fit({.loss = PuLoss::squared_hinge, .alpha = 0.5}).model;
  EXPECT_TRUE(all_near(parameters_of(hinge), {0.650407, -0.479675}, 1e-5));
}

TEST_P(PuLinear, DrawsAllSixBagsOfTheExample) {
  std::map<long, std::vector<double>> bags;
  for (std::uint64_t seed = 0; seed < 100 && bags.size() < 6; ++seed) {
    const auto bag =
        parameters_of(fit({.method = PuMethod::bagging, .bags = 1, .seed = seed}).model);
    bags[std::lround(bag[0] * 1e3)] = bag;
  }
  std::vector<double> mean(2);
  for (const auto& [key, bag] : bags) mean = {mean[0] + bag[0] / 6, mean[1] + bag[1] / 6};
  EXPECT_TRUE(all_near(mean, {1.450557, -0.792323}, 1e-5));
  if (emulated()) return;
  // A bag's parameters vary by about 1, so this is four standard errors.
  const LinearModel many = fit({.method = PuMethod::bagging, .bags = 1600}).model;
  EXPECT_TRUE(all_near(parameters_of(many), mean, 0.1));
}

TEST_P(PuLinear, ABagOfEveryRowIsTheUnbiasedFit) {
  const auto [bagged, report] = fit({.method = PuMethod::bagging, .bag_size = 99});
  EXPECT_EQ(report.options.bag_size, 4);
  EXPECT_TRUE(all_near(parameters_of(bagged), parameters_of(fit({.alpha = 1}).model), 1e-9));
}

TEST_P(PuLinear, WeightThreeEqualsThreeCopies) {
  const Floats weights = {1, 1, 3, 1, 0, 1};
  const LinearModel weighted = fit({.weights = weights}).model;
  points = {2, 1, 1.5F, 1.5F, 1.5F, 0, -2};
  labels = {1, 1, 0, 0, 0, 0, 0};
  EXPECT_TRUE(all_near(parameters_of(weighted), parameters_of(fit({}).model), 1e-6));
}

TEST_P(PuLinear, SparseAndDenseRowsAgreeHoweverHighTheColumns) {
  constexpr int kRows = 120;
  constexpr int kColumns = 3;
  std::mt19937 random(5);
  Floats values;
  Floats truth;
  labels.clear();
  for (int row = 0; row < kRows; ++row) {
    for (int c = 0; c < kColumns; ++c) values.push_back(static_cast<float>(random() % 5) - 2);
    truth.push_back(values.end()[-1] - values.end()[-2] > 0 ? 1 : 0);
    labels.push_back(row % 2 == 0 ? truth.back() : 0);
  }
  const MatrixView dense{values, kRows, kColumns};
  const SparseMatrix sparse = sparse_of(values, kColumns, 1'000'000'000);
  for (const PuMethod method : {PuMethod::biased, PuMethod::bagging}) {
    const PuLinearOptions chosen{.method = method, .bags = 3};
    const LinearModel model = fit_pu_linear(context(), sparse, labels, chosen).model;
    const LinearModel twin = fit_pu_linear(context(), dense, labels, chosen).model;
    EXPECT_TRUE(all_near(parameters_of(model), parameters_of(twin), 1e-6));
    const Floats scores = twin.predict(context(), dense).values.to_vector();
    EXPECT_TRUE(
        all_near(model.predict(context(), sparse).values, {scores.begin(), scores.end()}, 1e-5));
    EXPECT_GT(auc(context(), scores, truth), 0.95);
  }
  EXPECT_LT(context().peak_memory(), 1 << 20);
}

TEST_P(PuLinear, IgnoresAndCountsFeaturesThatTrainingNeverSaw) {
  const TemporaryFolder folder;
  fit_pu_linear(context(), sparse_of({1, 0, 2, -1, 0, 1, 0, 0, 0}, 3), Floats{1, 0, 0})
      .model.save(folder / "m.tare");
  const LinearModel model = LinearModel::load(folder / "m.tare");
  EXPECT_EQ(model.columns().to_vector(), (std::vector{0, 2}));
  const std::vector<double> p = parameters_of(model);
  const Predictions scores = model.predict(context(), sparse_of({3, 9, 1, 9, 0, 0, 0, 9}, 4));
  EXPECT_TRUE(all_near(scores.values, {3 * p[0] + p[1] + p[2], p[2]}, 1e-6));
  EXPECT_EQ(scores.unknown_features, 3);
  const Floats row = {3, 9, 1};
  EXPECT_TRUE(all_near(model.predict(context(), MatrixView{row, 1, 3}).values,
                       {3 * p[0] + p[1] + p[2]}, 1e-6));
  EXPECT_ERROR(InvalidInput, "trained on 3", model.predict(context(), MatrixView{row, 3, 1}));
}

TEST_P(PuLinear, TunesThePenaltyAndRefitsOnEveryRow) {
  // Every feature carries the same weak signal, so shrinking toward their mean effect helps.
  const int columns = emulated() ? 2 : 20;
  const int rows = emulated() ? 4 : 60;
  std::mt19937 random(2);
  std::normal_distribution<float> noise;
  points.clear();
  labels.clear();
  for (int row = 0; row < rows; ++row) {
    labels.push_back(static_cast<float>(row % 2));
    for (int c = 0; c < columns; ++c) points.push_back(10 * noise(random) + 4 * labels.back());
  }
  const MatrixView matrix{points, rows, columns};
  const auto [model, report] = fit_pu_linear(context(), matrix, labels, {.alpha = 1, .tune = true});
  EXPECT_EQ(report.tuning.names, std::vector<std::string>{"l2"});
  const LinearModel again =
      fit_pu_linear(context(), matrix, labels, {.alpha = 1, .l2 = report.options.l2}).model;
  EXPECT_EQ(parameters_of(model), parameters_of(again));
  EXPECT_ERROR(InvalidInput, "tuning needs",
               fit_pu_linear(context(), sparse_of({1, 2, 3}, 1), Floats{1, 0, 0}, {.tune = true}));
  if (emulated()) return;
  EXPECT_GT(report.options.l2, 1);
  EXPECT_LT(report.tuning.best.error, report.tuning.trials.at(0).error);
}

TEST_P(PuLinear, FitsRowsWithNoFeatures) {
  const SparseMatrix empty = sparse_of({0, 0, 0}, 1);
  const LinearModel model = fit_pu_linear(context(), empty, Floats{1, 0, 0}, {.alpha = 1}).model;
  EXPECT_TRUE(all_near(model.predict(context(), sparse_of({4}, 1)).values, {-std::log(2)}, 1e-6));
}

TEST_P(PuLinear, RefusesBadOptionsAndLabels) {
  EXPECT_ERROR(InvalidInput, "`alpha` is 1.5", fit({.alpha = 1.5}));
  EXPECT_ERROR(InvalidInput, "`bags` is 0", fit({.bags = 0}));
  const Floats no_positives = {0, 0, 1, 1, 1, 1};
  EXPECT_ERROR(InvalidInput, "of positive weight is positive", fit({.weights = no_positives}));
  EXPECT_TRUE(contains(fit({.iterations = 1}).report.warnings.at(0), "did not converge"));
  labels.assign(6, 1);
  EXPECT_ERROR(InvalidInput, "no row is unlabelled", fit({}));
  labels[2] = 2;
  EXPECT_ERROR(InvalidInput, "label of row 3 is 2", fit({}));
  points[4] = NAN;
  EXPECT_ERROR(InvalidInput, "row 5 has the value nan", fit({}));
}

TEST_P(PuLinear, RefusesAMalformedSparseMatrix) {
  const auto train = [&](const SparseMatrix& rows) {
    fit_pu_linear(context(), rows, Floats{1, 0});
  };
  EXPECT_ERROR(InvalidInput, "from 0 to its 2", train({{0, 1, 3}, {0, 0}, {1, 1}, 1}));
  EXPECT_ERROR(InvalidInput, "offsets fall", train({{0, 3, 2}, {0, 0}, {1, 1}, 1}));
  EXPECT_ERROR(InvalidInput, "row 2 has the column 1", train({{0, 1, 2}, {0, 1}, {1, 1}, 1}));
  EXPECT_ERROR(InvalidInput, "row 2 has the value inf", train({{0, 0, 1}, {0}, {INFINITY}, 1}));
  EXPECT_ERROR(InvalidInput, "2 labels for 1 rows", train({{0, 1}, {0}, {1}, 1}));
}

struct Census {
  SparseMatrix features;
  Floats high_earner;
};

/// The Adult training rows and then its test rows, with numbers standardised and text one-hot.
std::array<Census, 2> read_census() {
  const auto read = [](const std::string& name) {
    return read_table(data_folder() / "adult" / name, {.header = false});
  };
  const std::array tables = {read("adult-train.csv"), read("adult-test.csv")};
  std::vector<double> means(14);
  std::vector<double> squares(14);
  for (int c = 0; c < 14; ++c) {
    const auto rows = static_cast<double>(tables[0].rows());
    for (const double number : tables[0].columns[c].numbers) {
      means[c] += number / rows;
      squares[c] += number * number / rows;
    }
  }
  Ids features;
  std::array<Census, 2> parts;
  for (int part = 0; part < 2; ++part) {
    SparseMatrix& matrix = parts[part].features;
    const std::vector<Column>& columns = tables[part].columns;
    for (std::int64_t row = 0; row < tables[part].rows(); ++row) {
      const auto text = [&](int c) {
        const std::int32_t code = columns[c].codes[row];
        return code == kUnknown ? "?" : std::string(columns[c].levels.name(code));
      };
      for (int c = 0; c < 14; ++c) {
        const bool number = columns[c].type == ColumnType::number;
        matrix.columns.push_back(features.add(columns[c].name + "=" + (number ? "" : text(c))));
        const double deviation = std::sqrt(squares[c] - means[c] * means[c]);
        matrix.values.push_back(
            number ? static_cast<float>((columns[c].numbers[row] - means[c]) / deviation) : 1);
      }
      matrix.offsets.push_back(std::ssize(matrix.values));
      parts[part].high_earner.push_back(text(14).starts_with('>') ? 1 : 0);
    }
    matrix.column_count = features.size();
  }
  return parts;
}

TEST_P(PuLinear, FindsHighEarnersFromAFifthOfThem) {
  TARE_SKIP_WITHOUT_DATA();
  if (TARE_EMULATED) GTEST_SKIP() << "too slow under the sanitizers";
  auto [train, test] = read_census();
  for (std::size_t row = 0; row < train.high_earner.size(); ++row) {
    if (row % 5 != 0) train.high_earner[row] = 0;
  }
  for (const PuMethod method : {PuMethod::biased, PuMethod::bagging}) {
    const LinearModel model =
        fit_pu_linear(context(), train.features, train.high_earner, {.method = method}).model;
    EXPECT_GE(auc(context(), model.predict(context(), test.features).values, test.high_earner),
              0.88);
  }
}

TARE_ON_EVERY_DEVICE(PuLinear);

}  // namespace
}  // namespace tare::test
