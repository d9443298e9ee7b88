#include "models/metrics.hpp"

#include <cmath>
#include <random>

#include "support/testing.hpp"

namespace tare::test {
namespace {

using Floats = std::vector<float>;

/// Straight from the definition, over all pairs.
double pairwise_auc(const Floats& scores, const Floats& labels, const Floats& weights) {
  double ordered = 0;
  double total = 0;
  for (std::size_t p = 0; p < scores.size(); ++p) {
    for (std::size_t n = 0; n < scores.size(); ++n) {
      if (labels[p] <= 0 || labels[n] > 0) continue;
      const double weight = weights.empty() ? 1 : double{weights[p]} * weights[n];
      total += weight;
      ordered += weight * (scores[p] > scores[n] ? 1 : scores[p] == scores[n] ? 0.5 : 0);
    }
  }
  return ordered / total;
}

using Auc = DeviceTest;

TEST_P(Auc, CountsOrderedPairsAndHalvesTies) {
  EXPECT_NEAR(auc(context(), Floats{0.1F, 0.4F, 0.35F, 0.8F}, Floats{0, 0, 1, 1}), 0.75, 1e-12);
  EXPECT_EQ(auc(context(), Floats{-2, -1, 3}, Floats{-1, 1, 1}), 1);
  EXPECT_EQ(auc(context(), Floats{-2, -1, 3}, Floats{1, 0, 0}), 0);
  EXPECT_NEAR(auc(context(), Floats{0.0F, -0.0F, 0.0F}, Floats{0, 1, 0}), 0.5, 1e-12);
}

TEST_P(Auc, MatchesTheSumOverAllPairs) {
  std::mt19937 random(3);
  Floats scores;
  Floats labels;
  Floats weights;
  for (int i = 0; i < 400; ++i) {
    labels.push_back(static_cast<float>(random() % 3 == 0));
    scores.push_back(static_cast<float>(random() % 150) - 60 + 20 * labels.back());
    weights.push_back(static_cast<float>(random() % 10) * 1e-20F);
  }
  EXPECT_NEAR(auc(context(), scores, labels), pairwise_auc(scores, labels, {}), 1e-12);
  EXPECT_NEAR(auc(context(), scores, labels, weights), pairwise_auc(scores, labels, weights),
              1e-12);
}

TEST_P(Auc, RefusesBadInput) {
  const Floats two = {0, 1};
  EXPECT_ERROR(InvalidInput, "2 scores, but 1 labels", auc(context(), two, Floats{1}));
  EXPECT_ERROR(InvalidInput, "label of 0 or less", auc(context(), two, Floats{1, 1}));
  EXPECT_ERROR(InvalidInput, "label above 0", auc(context(), two, two, Floats{1, 0}));
  EXPECT_ERROR(InvalidInput, "both classes", auc(context(), Floats{}, Floats{}));
  EXPECT_ERROR(InvalidInput, "score", auc(context(), Floats{0, NAN}, two));
}

TARE_ON_EVERY_DEVICE(Auc);

/// Users a, b and c, who all rank the items 0 to 5 in that order.
class RankingScores : public DeviceTest {
 protected:
  struct Row {
    std::string user;
    std::string item;
    float value = 1;
  };

  RankingMetrics evaluate(const std::vector<Row>& rows, const RankingOptions& options,
                          const std::vector<std::int32_t>& seen_by_a = {}) {
    RatingLog test;
    for (const Row& row : rows) {
      test.users.push_back(test.user_ids.add(row.user));
      test.items.push_back(test.item_ids.add(row.item));
      test.values.push_back(row.value);
    }
    Ids users;
    for (const char* name : {"a", "b", "c"}) users.add(name);
    const Ids items = Ids::numbered(6);
    const auto user_factors = upload(queue(), Floats{1, 2, 3});
    const auto item_factors = upload(queue(), Floats{6, 5, 4, 3, 2, 1});
    const detail::UserItems seen(queue(),
                                 kernels::zeros<std::int32_t>(queue(), std::ssize(seen_by_a)),
                                 upload(queue(), seen_by_a), 3);
    const detail::TestRows joined(queue(), detail::Team(), test, detail::space_of(users),
                                  detail::space_of(items), options);
    const detail::UserItems relevant(queue(), joined.rows.users, joined.rows.items, users.size(),
                                     joined.weights, joined.rows.values, joined.min_value);
    const kernels::Search search{.queries = as_matrix(user_factors, 1),
                                 .items = as_matrix(item_factors, 1),
                                 .excluded = seen.sets()};
    return detail::sum_metrics(queue(), search, relevant, options.count).means();
  }

  static ::testing::AssertionResult are(const RankingMetrics& m,
                                        const std::vector<double>& wanted) {
    return all_near(std::vector{m.precision, m.recall, m.ndcg, m.map}, wanted, 1e-6);
  }
};

TEST_P(RankingScores, OneRelevantItemFoundAmongTen) {
  EXPECT_TRUE(are(evaluate({{"b", "0"}}, {.count = 10}), {0.1, 1, 1, 1}));
}

TEST_P(RankingScores, CapsTheIdealListAtK) {
  // Hits at places 1 and 3 of 3, with 4 relevant items.
  const RankingMetrics metrics =
      evaluate({{"a", "5"}, {"a", "2"}, {"a", "0"}, {"a", "4"}}, {.count = 3});
  const double ndcg = (1 + 0.5) / (1 + 1 / std::log2(3) + 0.5);
  EXPECT_TRUE(are(metrics, {2.0 / 3, 0.5, ndcg, (1 + 2.0 / 3) / 3}));
}

TEST_P(RankingScores, LeavesOutTrainingItems) {
  EXPECT_TRUE(
      are(evaluate({{"a", "3"}}, {.count = 2}, {2, 0, 2}), {0.5, 1, 1 / std::log2(3), 0.5}));
}

TEST_P(RankingScores, SkipsUnknownUsersAndCountsEachUnknownItemAsOneMiss) {
  const RankingMetrics metrics =
      evaluate({{"z", "0"}, {"c", "new"}, {"c", "0"}, {"c", "0"}, {"c", "new"}, {"c", "newer"}},
               {.count = 1});
  EXPECT_EQ(metrics.users, 1);
  EXPECT_TRUE(are(metrics, {1, 1.0 / 3, 1, 1}));
}

TEST_P(RankingScores, WeighsEachUserByTheMeanOfTheirRows) {
  const Floats weights = {1, 2, 4};
  const RankingMetrics metrics =
      evaluate({{"a", "5"}, {"c", "0"}, {"c", "1"}}, {.count = 2, .weights = weights});
  EXPECT_TRUE(are(metrics, {0.75, 0.75, 0.75, 0.75}));
}

TEST_P(RankingScores, DropsRowsUnderTheLeastValue) {
  const RankingMetrics metrics =
      evaluate({{"a", "0", 4}, {"a", "5", 3}, {"b", "0", 1}}, {.count = 1, .min_value = 4});
  EXPECT_EQ(metrics.users, 1);
  EXPECT_TRUE(are(metrics, {1, 1, 1, 1}));
}

TEST_P(RankingScores, RefusesWhatCannotBeAveraged) {
  EXPECT_ERROR(InvalidInput, "known from training", evaluate({{"z", "0"}}, {}));
  EXPECT_ERROR(InvalidInput, "at least 1", evaluate({{"a", "0"}}, {.count = 0}));
  const Floats weights = {0, 1};
  EXPECT_ERROR(InvalidInput, "weight 0", evaluate({{"a", "0"}, {"z", "0"}}, {.weights = weights}));
}

TARE_ON_EVERY_DEVICE(RankingScores);

}  // namespace
}  // namespace tare::test
