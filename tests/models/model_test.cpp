#include "tare/model.hpp"

#include <cmath>
#include <numeric>

#include "tare/metrics.hpp"
#include "tare/pu.hpp"
#include "tare/update.hpp"

#include "models/factorization/factor_data.hpp"
#include "models/linear/linear_model.hpp"
#include "reference/ratings.hpp"
#include "support/files.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using IdList = std::vector<std::string>;

/// The users 0 to 3 score the items 0 to 3 by `scores`, and user 0 has seen item 0. The popular
/// items are 3, 2, 1 and 0, in that order.
FactorModel scoring_model(std::vector<float> scores, bool ratings = false, std::int32_t users = 4) {
  const auto side = [&](std::vector<float> factors) {
    const auto count = static_cast<std::int32_t>(factors.size());
    return detail::FactorSide{std::make_shared<const Ids>(Ids::numbered(count)),
                              Array(std::move(factors)),
                              Array(std::vector<float>(ratings ? count : 0))};
  };
  std::vector<std::int64_t> offsets(users + 1, 1);
  offsets.front() = 0;
  return FactorModel({.kind = ratings ? "mf" : "pu",
                      .rank = 1,
                      .objective = {.biased = ratings},
                      .users = side(std::vector<float>(users, 1)),
                      .items = side(std::move(scores)),
                      .seen_offsets = Array(std::move(offsets)),
                      .seen_items = Array(std::vector<std::int32_t>{0}),
                      .popularity = detail::Popularity({1, 2, 3, 4})});
}

double error_of_mean(const std::vector<double>& values) {
  const auto n = static_cast<double>(values.size());
  const double mean = std::reduce(values.begin(), values.end()) / n;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return std::sqrt(squares / (n - 1) / n);
}

class AnyModel : public DeviceTest {
 protected:
  const Model falling = scoring_model({4, 3, 2, 1});
  const RatingLog test = reference::log_of({{"3", "3", 1},
                                            {"eve", "0", 1},
                                            {"0", "1", 1},
                                            {"1", "0", 1},
                                            {"1", "2", 1},
                                            {"2", "3", 1},
                                            {"2", "0", 0}});
};

TEST_P(AnyModel, GivesErrorBarsABaselineAndCoverage) {
  const Evaluation found = falling.evaluate(context(), test, {.count = 1});
  const Metric& recall = found.at("recall");
  EXPECT_EQ(recall.value, 0.375);
  EXPECT_NEAR(recall.standard_error, error_of_mean({0, 1, 0.5, 0}), 1e-12);
  EXPECT_EQ(recall.baseline, 0.5);
  EXPECT_EQ(found.coverage, 0.5);
  EXPECT_EQ(found.users, 4);
  const std::vector<double>& each = found.by_user.at("recall").numbers;
  EXPECT_TRUE(std::isnan(each.at(1)));
  EXPECT_EQ(found.by_user.at("user").text(3), "1");
  EXPECT_EQ(each.at(3), 0.5);
}

TEST_P(AnyModel, WarnsThatColdItemsHaveNoBaseline) {
  detail::FactorData data = scoring_model({4, 3, 2, 1}).data();
  data.popularity = detail::Popularity({1, 2, 0, 0});
  const Model model = FactorModel(data);
  const auto warnings = [&](const IdList& allowed) {
    return model.evaluate(context(), test, {.filter = {.allow = allowed}}).warnings;
  };
  EXPECT_TRUE(contains(warnings(IdList{"2", "3"}).at(0), "no allowed item has a training row"));
  EXPECT_TRUE(warnings({"1", "2", "3"}).empty());
}

TEST_P(AnyModel, EvaluatesAmongWhatTheFiltersAllow) {
  const auto recall = [&](const Filter& filter, bool include_seen = false) {
    const Evaluation found = falling.evaluate(
        context(), test, {.count = 1, .filter = filter, .include_seen = include_seen});
    return std::pair(found.at("recall").value, found.users);
  };
  using Found = std::pair<double, std::int64_t>;
  EXPECT_EQ(recall({.allow = IdList{"2", "3"}}), Found(1.0 / 3, 3));
  EXPECT_EQ(recall({.deny = {"0", "2"}}), Found(1.0 / 3, 3));
  EXPECT_EQ(recall({.deny_pairs = reference::log_of({{"1", "0", 0}, {"1", "1", 0}})}),
            Found(0.5, 4));
  EXPECT_EQ(recall({}, true), Found(0.125, 4));
  // An allowed item that the model lacks is a miss, and any other is not relevant.
  const RatingLog cold = reference::log_of({{"1", "2", 1}, {"1", "new", 1}, {"1", "newer", 1}});
  EXPECT_EQ(falling.evaluate(context(), cold, {.filter = {.allow = IdList{"2", "new"}}})
                .at("recall")
                .value,
            0.5);
}

TEST_P(AnyModel, ComparesUserByUser) {
  const Model rising = scoring_model({1, 2, 3, 4}, false, 3);
  const MetricDifference recall =
      falling.compare(context(), rising, test, {.count = 1}).differences.at(1);
  EXPECT_EQ(recall.name, "recall");
  EXPECT_EQ(recall.pairs, 3);
  EXPECT_NEAR(recall.difference, 0.5 - 1.0 / 3, 1e-12);
  EXPECT_NEAR(recall.standard_error, error_of_mean({1, 0.5, -1}), 1e-12);
  EXPECT_EQ(falling.compare(context(), falling, test).differences.at(2).standard_error, 0);
}

TEST_P(AnyModel, TakesColumnsByTheirNames) {
  const auto named = [](const IdList& names) {
    Ids ids;
    for (const std::string& name : names) ids.add(name);
    return ids;
  };
  const auto linear = [&](const IdList& names, std::vector<double> parameters) {
    return Model(LinearModel({2, {0, 1}, std::move(parameters), named(names)}));
  };
  const Model own = linear({"a", "b"}, {1, -2, 0});
  const Model turned = linear({"b", "a"}, {-2, 1, 0});
  LibsvmRows rows{{{0, 1, 3}, {0, 0, 1}, {3, 1, 4}, 2}, {1, 0}};
  const std::vector<float> dense{3, 0, 1, 4};
  for (ModelInput input : {ModelInput(rows), ModelInput(MatrixView{dense, 2, 2}, rows.labels)}) {
    EXPECT_EQ(own.compare(context(), turned, input).differences.at(0).other, 1);
    EXPECT_ERROR(InvalidInput, "different columns",
                 own.compare(context(), linear({"a", "c"}, {1, 1, 0}), input));
    input.column_names = named({"b"});
    EXPECT_ERROR(InvalidInput, "only 1 have names", own.predict(context(), input));
  }
  rows.column_names = named({"a", "b"});
  EXPECT_EQ(turned.predict(context(), rows).values.to_vector(), (std::vector<float>{3, -7}));
  rows.features.offsets.back() = 9;
  EXPECT_ERROR(InvalidInput, "offsets", turned.predict(context(), rows));
}

TEST_P(AnyModel, KeepsItsNoteThroughAnUpdate) {
  const Model old = fit_pu(context(), test, {.rank = 1, .iterations = 1}).model;
  const RatingLog rows = reference::log_of({{"new", "3", 1}});
  EXPECT_EQ(update(context(), old.with_note("ids are numbers"), rows).model.note(),
            "ids are numbers");
  EXPECT_EQ(old.note(), "");
}

TEST_P(AnyModel, TakesAUsersRatingsAsOneDraw) {
  const Model model = scoring_model({4, 3, 2, 1}, true);
  const RatingLog rated = reference::log_of(
      {{"0", "0", 5}, {"0", "1", 4}, {"1", "2", 5}, {"1", "3", 4}, {"2", "0", 4}, {"2", "1", 3}});
  const Evaluation found = model.evaluate(context(), rated);
  EXPECT_EQ(found.metrics.size(), 2U);
  EXPECT_NEAR(found.at("mae").standard_error, error_of_mean({1, 3, 0}), 1e-7);
  EXPECT_NEAR(found.at("rmse").value, std::sqrt(10.0 / 3), 1e-7);
  EXPECT_NEAR(found.at("rmse").standard_error, error_of_mean({1, 9, 0}) / 2 / std::sqrt(10.0 / 3),
              1e-7);
}

TEST_P(AnyModel, GivesTheAucTheErrorOfDeLong) {
  const std::vector<float> x = {0, 1, 2, 2, 3, 4};
  const std::vector<float> labels = {0, 1, 0, 1, 0, 1};
  const MatrixView rows{x, 6, 1};
  const Model model = fit_pu_linear(context(), rows, labels).model;
  const Metric area = model.evaluate(context(), {rows, labels}).at("auc");
  // The share of the other class that each row is in order with.
  const double positives = error_of_mean({1.0 / 3, 0.5, 1});
  const double negatives = error_of_mean({1, 0.5, 1.0 / 3});
  EXPECT_NEAR(area.value, 11.0 / 18, 1e-12);
  // DeLong corrects each class by 3/2 where Tare corrects all rows by 6/5.
  EXPECT_NEAR(area.standard_error, std::hypot(positives, negatives) * std::sqrt(1.2 / 1.5), 1e-6);
  EXPECT_ERROR(InvalidInput, "no users and items",
               model.evaluate(context(), {rows, labels}, {.count = 3}));
  EXPECT_ERROR(InvalidInput, "takes rows of features", model.predict(context(), test));
}

TEST_P(AnyModel, AgreesWithValidationOnLogsOfZerosAndOnes) {
  const auto with_zeros = [](RatingLog log) {
    for (std::int64_t row = 0; row < log.size(); ++row) {
      log.values.push_back(row % 3 == 0 || log.users[row] % 5 == 0 ? 0 : 1);
    }
    return log;
  };
  const RatingLog train = with_zeros(reference::planted_clicks(12, 30, 1));
  RatingLog held_out = with_zeros(reference::planted_clicks(12, 30, 2));
  held_out.values.at(1) = 1;  // Of a user whose training rows are all 0.
  const auto [model, report] =
      fit_pu(context(), train, {.rank = 3, .iterations = 2, .training = {.validation = held_out}});
  EXPECT_NEAR(1 - evaluate_ranking(context(), model, held_out).ndcg,
              report.validation_error.value_or(-1), 1e-6);
  EXPECT_ERROR(
      InvalidInput, "no relevant row",
      evaluate_ranking(context(), model,
                       reference::log_of({{std::string(train.user_ids.name(1)), "z", 0}})));
}

TARE_ON_EVERY_DEVICE(AnyModel);

TEST(AnyStoredModel, GivesBackTheBytesOfItsFileOrIsRefused) {
  const TemporaryFolder folder;
  int opened = 0;
  for (const auto& file :
       std::filesystem::recursive_directory_iterator(source_folder() / "tests/fixtures")) {
    if (file.path().extension() != ".tare") continue;
    const std::string kind = model_kind(file.path());
    if (kind == "matching" || kind == "ratio" || kind == "checkpoint") {
      EXPECT_ERROR(InvalidInput, kind, load_model(file.path()));
      continue;
    }
    const Model model = load_model(file.path());
    EXPECT_EQ(model.kind(), kind);
    model.save(folder / "m.tare");
    const std::string saved = folder.read("m.tare");
    EXPECT_TRUE(std::ranges::equal(model.bytes(), std::as_bytes(std::span(saved)))) << file.path();
    EXPECT_EQ(load_model(model.with_note("mine").bytes()).note(), "mine");
    EXPECT_TRUE(is_model_file(file.path()) && is_model_file(model.bytes()));
    opened += 1;
  }
  EXPECT_GE(opened, 7);
  folder.write("words.vec", "1 2\nking 0.5 0.25\n");
  EXPECT_FALSE(is_model_file(folder / "words.vec") || is_model_file(std::vector<std::byte>()));
}

TEST(AnyStoredModel, ExportsNothingIfOneFileFails) {
  const TemporaryFolder folder;
  detail::FactorData data = scoring_model({1}).data();
  Ids broken;
  broken.add("two\nlines");
  data.items.ids = std::make_shared<const Ids>(broken);
  EXPECT_ERROR(InvalidInput, "line break", Model(FactorModel(data)).export_to(folder / "out"));
  EXPECT_TRUE(std::filesystem::is_empty((folder / "out").parent_path()));
}

TEST(AnyStoredModel, HandsOutViewsThatOutliveIt) {
  Context cpu({.device = Device::cpu, .threads = 1});
  const std::vector<float> x = {0, 1};
  const auto fit = [&] { return fit_pu_linear(cpu, MatrixView{x, 2, 1}, x).model; };
  const View<double> coefficients = fit().coefficients();
  const View<std::int32_t> columns = fit().columns();
  const MatrixView factors = scoring_model({4, 3, 2, 1}).item_factors();
  const LinearModel kept = fit();
  EXPECT_EQ(coefficients.to_vector(), kept.coefficients().to_vector());
  EXPECT_EQ(columns.to_vector(), std::vector{0});
  EXPECT_EQ(factors.values.to_vector(), (std::vector<float>{4, 3, 2, 1}));
}

}  // namespace
}  // namespace tare::test
