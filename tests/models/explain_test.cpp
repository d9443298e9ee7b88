#include <cmath>
#include <map>

#include "tare/mf.hpp"
#include "tare/pu.hpp"
#include "tare/recommend.hpp"
#include "tare/svdpp.hpp"

#include "models/factorization/factor_data.hpp"
#include "reference/ratings.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

double sum_of_parts(const Explanation& found) {
  double total = 0;
  for (const Scored& own : found.parts) total += own.score;
  return total;
}

class Explain : public DeviceTest {
 protected:
  float score_for(const FactorModel& model, const UserHistory& history, const std::string& item) {
    const RecommendOptions only{.filter = {.allow = std::vector{item}}, .include_seen = true};
    return recommend(context(), model, history, only).items.at(0).score;
  }
};

TEST_P(Explain, SplitsThePuExampleByHand) {
  const auto side = [](std::vector<float> factors) {
    const auto count = static_cast<std::int32_t>(factors.size());
    return detail::FactorSide{std::make_shared<const Ids>(Ids::numbered(count)),
                              Array(std::move(factors))};
  };
  const FactorModel model({.kind = "pu",
                           .rank = 1,
                           .objective = {.biased = false, .alpha = 0.25F, .l2 = 0.1F},
                           .users = side({1}),
                           .items = side({1, 2, -1})});
  // A = 0.25 x 6 + 0.1 + 2.75 x 1 + 0.75 x 4
  const Explanation found = explain(context(), model, {.items = {"0", "1"}, .values = {3, 1}}, "2");
  EXPECT_EQ(found.parts.at(0).id, "1");
  EXPECT_NEAR(found.parts.at(0).score, -2 / 7.35, 1e-6);
  EXPECT_NEAR(found.parts.at(1).score, -3 / 7.35, 1e-6);
  EXPECT_NEAR(found.score, -5 / 7.35, 1e-6);
  EXPECT_EQ(found.base, 0);
  EXPECT_ERROR(InvalidInput, "no item 'x'", explain(context(), model, {"0"}, "x"));
  EXPECT_ERROR(InvalidInput, "no history of the user 'eve'",
               explain(context(), model, {"eve"}, "0"));
  EXPECT_ERROR(InvalidInput, "did not keep", explain(context(), model, {"0"}, "0"));
}

// A score is linear in each rating, so a part is its slope times what the rating says.
TEST_P(Explain, GivesARatingThePartThatChangingItShows) {
  const RatingLog log = reference::planted_log(10, 8, 0.7, 0.3);
  detail::FactorData data =
      fit_mf(context(), log, {.rank = 3, .iterations = 2, .l2 = 0.5F}).model.data();
  data.low = -INFINITY;
  data.high = INFINITY;
  const FactorModel model(data);
  const auto name = [&](int item) { return std::string(log.item_ids.name(item)); };
  const UserHistory history{.items = {name(0), name(1), name(2)}, .values = {5, 1, 4}};
  const Explanation found = explain(context(), model, history, name(5));
  const std::vector<float> biases = model.item_biases().to_vector();
  for (const Scored& own : found.parts) {
    UserHistory neutral = history;
    neutral.values.at(own.index) = model.mean() + biases[own.index];
    EXPECT_NEAR(own.score, found.score - score_for(model, neutral, name(5)), 1e-5);
  }
  EXPECT_NEAR(found.base, model.mean() + biases[5], 1e-5);
}

TEST_P(Explain, AddsUpToTheScoreOfAKnownUser) {
  const RatingLog log = reference::planted_log(10, 8, 0.7, 0.3);
  const std::string user(log.user_ids.name(0));
  const std::string item(log.item_ids.name(7));
  const auto rows = static_cast<std::size_t>(std::ranges::count(log.users, 0));
  RatingLog counts = log;
  for (float& value : counts.values) value = 1 + std::abs(value);
  for (const FactorModel& model : {fit_pu(context(), counts, {.rank = 3, .iterations = 2}).model,
                                   fit_svdpp(context(), log, {.rank = 3, .iterations = 2}).model}) {
    const Explanation found = explain(context(), model, {user}, item);
    EXPECT_EQ(found.parts.size(), rows);
    EXPECT_NEAR(found.score, score_for(model, {user}, item), 1e-5);
    EXPECT_NEAR(found.base + sum_of_parts(found), found.score, 1e-5);
    EXPECT_NEAR(found.base,
                model.predicts_ratings() ? model.mean() + model.item_biases().to_vector()[7] : 0,
                1e-5);
  }
}

// With two items in a rank of one, the parts are in the ratio of confidence times factor.
TEST_P(Explain, CountsThePastAndTheItemPower) {
  const RatingLog log = reference::log_of(
      {{"a", "x", 1}, {"b", "x", 1}, {"b", "y", 1}, {"c", "x", 1}, {"d", "x", 1}, {"d", "z", 1}});
  const FactorModel model =
      fit_pu(context(), log, {.rank = 1, .iterations = 2, .item_power = -0.5F}).model;
  const std::vector<float> factors = model.item_factors().values.to_vector();
  const UserHistory today{.user = "a", .items = {"y"}};
  const Explanation found = explain(context(), model, today, "z");
  std::map<std::string, double> parts;
  for (const Scored& own : found.parts) parts[own.id] = own.score;
  EXPECT_NEAR(parts.at("x") / parts.at("y"), 0.5 * factors[0] / factors[1], 1e-4);
  EXPECT_NEAR(sum_of_parts(found), score_for(model, today, "z"), 1e-6);
  EXPECT_EQ(recommend(context(), model, today).items.size(), 1U);
}

TARE_ON_EVERY_DEVICE(Explain);

}  // namespace
}  // namespace tare::test
