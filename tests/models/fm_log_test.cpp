// Factorization machines on logs with feature tables, and on public data.

#include <cmath>

#include "tare/fm.hpp"
#include "tare/io.hpp"
#include "tare/recommend.hpp"

#include "reference/machine.hpp"
#include "support/files.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

constexpr int kUsers = 12;
constexpr int kItems = 10;

SideFeatures random_features(int count, int width, std::uint64_t seed) {
  SideFeatures features{Ids::numbered(count), {.rows = count, .columns = width}};
  for (const auto& row : reference::random_rows(count, width, 0.8, seed)) {
    features.matrix.values.insert(features.matrix.values.end(), row.begin(), row.end());
  }
  return features;
}

class FmOnLog : public DeviceTest {
 protected:
  // Ratings are x'M y, for an M of rank 2. The last item and a third of the cells are held out.
  FmOnLog() {
    for (int user = 0; user < kUsers; ++user) {
      for (int item = 0; item < kItems; ++item) {
        const float* x = &users.matrix.values[3 * std::size_t(user)];
        const float* y = &items.matrix.values[2 * std::size_t(item)];
        const float rating = (x[0] - x[1]) * (y[0] + 2 * y[1]) + (x[1] + x[2]) * (y[0] - y[1]);
        add(all, user, item, rating);
        if (item < kItems - 1 && (user + item) % 3 != 0) add(train, user, item, rating);
      }
    }
  }

  static void add(RatingLog& log, int user, int item, float rating) {
    log.users.push_back(log.user_ids.add(std::to_string(user)));
    log.items.push_back(log.item_ids.add(std::to_string(item)));
    log.values.push_back(rating);
  }

  Fitted<FmModel, FmOptions> fit(FmOptions options) {
    options.user_features = &users;
    options.item_features = &items;
    return fit_fm(context(), train, options);
  }

  SideFeatures users = random_features(kUsers, 3, 1);
  SideFeatures items = random_features(kItems, 2, 2);
  RatingLog train;
  RatingLog all;
};
TARE_ON_EVERY_DEVICE(FmOnLog);

TEST_P(FmOnLog, TheFieldMaskIsInductiveCompletion) {
  const auto [model, report] = fit({.rank = 2,
                                    .form = FmForm::fields,
                                    .iterations = 60,
                                    .l2 = 0.01F,
                                    .bias = false,
                                    .linear = false,
                                    .clip = false,
                                    .identity = false});
  ASSERT_EQ(model.feature_names(),
            (std::vector<std::string>{"user.0", "user.1", "user.2", "item.0", "item.1"}));
  const std::vector<float> factors = model.parameters().factors;  // U, and then V.
  const auto bilinear = [&](const RatingLog& log, std::int64_t row) {
    const int user = users.ids.find(log.user_ids.name(log.users[row]));
    const int item = items.ids.find(log.item_ids.name(log.items[row]));
    double total = 0;
    for (int a = 0; a < 3; ++a) {
      for (int b = 0; b < 2; ++b) {
        for (int t = 0; t < 2; ++t) {
          total += users.matrix.values[3 * user + a] * factors[2 * a + t] *
                   factors[2 * (3 + b) + t] * items.matrix.values[2 * item + b];
        }
      }
    }
    return total;
  };
  std::vector<double> expected(all.size());
  for (std::int64_t row = 0; row < all.size(); ++row) expected[row] = bilinear(all, row);
  EXPECT_TRUE(all_near(model.predict(context(), all).values, expected, 1e-5));
  EXPECT_TRUE(all_near(all.values, expected, 0.02));

  double objective = 0;
  for (const float element : factors) objective += 0.01 * element * element;
  for (std::int64_t row = 0; row < train.size(); ++row) {
    objective += std::pow(bilinear(train, row) - train.values[row], 2);
  }
  EXPECT_NEAR(report.objective, objective, 1e-4 * objective);
}

TEST_P(FmOnLog, TheFactorModelHasTheSameScoresAndLeavesOutSeenItems) {
  const TemporaryFolder folder;
  for (const FmOptions& options : {FmOptions{.rank = 3, .iterations = 3},
                                   {.rank = 2, .form = FmForm::diagonal, .iterations = 1},
                                   {.rank = 2, .form = FmForm::fields, .iterations = 2},
                                   {.rank = 0, .iterations = 2}}) {
    fit(options).model.save(folder / "m.tare");
    const FmModel model = FmModel::load(folder / "m.tare");
    const FactorModel factors = model.as_factor_model(context());
    const std::vector<float> expected = model.predict(context(), all).values.to_vector();
    EXPECT_TRUE(
        all_near(factors.predict(context(), all).values, {expected.begin(), expected.end()}, 1e-4));
    const Ranking ranking = recommend(context(), factors, "0");
    EXPECT_EQ(ranking.items.size(), 4);
    for (const Scored& item : ranking.items) EXPECT_EQ(std::stoi(item.id) % 3, 0);
  }
}

TEST_P(FmOnLog, NewIdsAreScoredFromTheirFeaturesAndMissingOnesAreCounted) {
  users.ids = Ids::numbered(kUsers - 1);
  users.matrix.values.resize(3 * --users.matrix.rows);
  const auto [model, report] = fit({.rank = 2, .iterations = 3, .l2 = 0.1F});
  EXPECT_TRUE(contains(report.warnings.at(0), "no row for 1 of the 12 users, such as '11'"));

  // Item 9 has features and no ratings, so a new item with the same features scores the same.
  RatingLog rows;
  add(rows, 0, 9, 0);
  add(rows, 0, 77, 0);
  const Predictions before = model.predict(context(), rows);
  EXPECT_TRUE(contains(before.warnings.at(0), "0 have a user and 1 an item"));
  SideFeatures twin{{}, {{items.matrix.values.end() - 2, items.matrix.values.end()}, 1, 2}};
  twin.ids.add("77");
  const Predictions after = model.with_item_features(twin).predict(context(), rows);
  const std::vector<float> scores = before.values.to_vector();
  EXPECT_NE(scores[0], scores[1]);
  EXPECT_EQ(after.values.to_vector(), std::vector(2, scores[0]));
  EXPECT_TRUE(after.warnings.empty());

  EXPECT_ERROR(InvalidInput, "width 2, but the model was trained on width 3",
               model.with_user_features(twin));
  EXPECT_ERROR(InvalidInput, "trained on a log", model.predict(context(), SparseMatrix()));
  items = twin;
  EXPECT_ERROR(InvalidInput, "no item of the log", fit({}));
}

class FmOnMovieLens : public DeviceTest {};
TARE_ON_EVERY_DEVICE(FmOnMovieLens);

SparseMatrix one_hot(const RatingLog& log) {
  SparseMatrix rows{.column_count = 943 + 1682};
  for (std::int64_t row = 0; row < log.size(); ++row) {
    rows.columns.push_back(std::stoi(std::string(log.user_ids.name(log.users[row]))) - 1);
    rows.columns.push_back(942 + std::stoi(std::string(log.item_ids.name(log.items[row]))));
    rows.offsets.push_back(2 * (row + 1));
  }
  rows.values.assign(rows.columns.size(), 1);
  return rows;
}

TEST_P(FmOnMovieLens, GibbsSamplingMatchesLibFmAndGainsFromFeatures) {
  TARE_SKIP_WITHOUT_DATA();
  if (TARE_EMULATED) GTEST_SKIP() << "runs in the release build";
  const std::filesystem::path folder = data_folder() / "ml-100k";
  const RatingLog train = read_ratings(folder / "u1.base");
  const RatingLog test = read_ratings(folder / "u1.test");
  FmOptions options{.rank = 8, .solver = Solver::mcmc, .iterations = 200};
  const FmModel plain = fit_fm(context(), one_hot(train), train.values, options).model;
  const double rmse = evaluate_fm(context(), plain, one_hot(test), test.values).rmse;
  EXPECT_LE(rmse, 0.914);

  const ReadOptions bars{
      .separator = "|", .header = false, .text_columns = {"1", "2", "5"}, .encoding = "latin1"};
  const SideFeatures users = fit_side_features(
      read_table(folder / "u.user", {.separator = "|", .header = false, .text_columns = {"5"}}),
      {.features = {.columns = {"2", "3", "4"}}});
  SideFeatureOptions date_and_genres{.features = {.columns = {"3"}}};
  for (int column = 6; column <= 24; ++column) {
    date_and_genres.features.columns.push_back(std::to_string(column));
  }
  const SideFeatures items =
      fit_side_features(read_table(folder / "u.item", bars), date_and_genres);
  options.user_features = &users;
  options.item_features = &items;
  EXPECT_LT(evaluate_fm(context(), fit_fm(context(), train, options).model, test).rmse,
            rmse - 0.005);
}

}  // namespace
}  // namespace tare::test
