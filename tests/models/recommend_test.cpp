#include "tare/recommend.hpp"

#include <algorithm>
#include <cmath>
#include <future>
#include <set>

#include "tare/io.hpp"
#include "tare/metrics.hpp"
#include "tare/mf.hpp"

#include "models/factorization/factor_data.hpp"
#include "reference/ratings.hpp"
#include "support/files.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using reference::log_of;
using Floats = std::vector<float>;
using Names = std::vector<std::string>;

detail::FactorSide side_of(const Names& names, Floats factors, Floats biases = {}) {
  Ids ids;
  for (const std::string& name : names) ids.add(name);
  return {std::make_shared<const Ids>(ids), Array(std::move(factors)), Array(std::move(biases))};
}

/// Ann scores a to e as 5, 4, 3, 2.5 and 7 before clipping, and has seen a, d and e. Bob has no
/// factor, and has seen nothing.
FactorModel small_model() {
  return FactorModel({.kind = "mf",
                      .rank = 2,
                      .objective = {.mean = 3, .l2 = 1, .bias_l2 = 1},
                      .low = 1,
                      .high = 5,
                      .users = side_of({"ann", "bob"}, {1, 0, 0, 0}, {1, -1}),
                      .items = side_of({"a", "b", "c", "d", "e"}, {1, 0, 0, 1, -1, 0, -1, 1, 3, 4},
                                       {0, 0, 0, -0.5F, 0}),
                      .seen_offsets = Array(std::vector<std::int64_t>{0, 4, 4}),
                      .seen_items = Array(std::vector<std::int32_t>{0, 3, 3, 4}),
                      .popularity = detail::Popularity({1, 4, 0, 3})});
}

Names ids_in(const Ranking& ranking) {
  Names ids;
  for (const Scored& item : ranking.items) ids.push_back(item.id);
  return ids;
}

Floats scores_in(const Ranking& ranking) {
  Floats scores;
  for (const Scored& item : ranking.items) scores.push_back(item.score);
  return scores;
}

class Recommend : public DeviceTest {
 protected:
  const FactorModel model = small_model();
};

TEST_P(Recommend, FiveItemsWithThreeSeenGiveExactlyTwo) {
  const Ranking top = recommend(context(), model, "ann", {.count = 10});
  EXPECT_EQ(ids_in(top), (Names{"b", "c"}));
  EXPECT_EQ(scores_in(top), (Floats{4, 3}));
  EXPECT_EQ(top.items[1].index, 2);
  EXPECT_TRUE(top.warnings.empty());
}

TEST_P(Recommend, OrdersBeforeItClips) {
  const Ranking top = recommend(context(), model, "ann", {.count = 3, .include_seen = true});
  EXPECT_EQ(ids_in(top), (Names{"e", "a", "b"}));
  EXPECT_EQ(scores_in(top), (Floats{5, 5, 4}));
}

TEST_P(Recommend, AllowsAndDenies) {
  const auto top = [&](const Filter& filter) {
    return recommend(context(), model, "bob", {.filter = filter});
  };
  EXPECT_EQ(ids_in(top({.deny = {"b", "a"}})), (Names{"c", "e", "d"}));
  EXPECT_EQ(ids_in(top({.allow = Names{"d", "e", "a"}, .deny = {"a"}})), (Names{"e", "d"}));
  EXPECT_TRUE(top({.allow = Names{}}).items.empty());
  const Ranking mistyped = top({.allow = Names{"A", "c"}});
  EXPECT_EQ(ids_in(mistyped), Names{"c"});
  EXPECT_TRUE(contains(mistyped.warnings.at(0), "1 of the ids to allow, such as 'A'"));
}

TEST_P(Recommend, GivesUnknownUsersThePopularItemsThatTheyMayHave) {
  const RatingLog hidden = log_of({{"eve", "d", 1}, {"ann", "b", 1}, {"eve", "unheard", 1}});
  const Rankings lists =
      recommend_to(context(), model, {"ann", "eve", "joe"},
                   {.count = 4, .filter = {.deny = {"a"}, .deny_pairs = hidden}});
  EXPECT_EQ(lists.items.to_vector(), (std::vector{2, -1, -1, -1, 1, 2, 4, -1, 1, 3, 2, 4}));
  EXPECT_EQ(lists.popular, (std::vector{false, true, true}));
  EXPECT_EQ(lists.row(2, model.item_ids()).at(1).score, 0.375F);
  EXPECT_TRUE(contains(lists.warnings.at(0), "1 of the 3 pairs"));
  EXPECT_TRUE(contains(lists.warnings.at(1), "'eve' or of 1 more"));
  EXPECT_EQ(recommend_many(context(), model, std::vector{kUnknown}).popular, std::vector{true});
}

TEST_P(Recommend, AppliesAPreparedFilterBesideTheRequestsOwn) {
  const PreparedFilter stock(
      model, {.allow = Names{"a", "b", "c", "d", "f"}, .deny_pairs = log_of({{"bob", "c", 1}})});
  EXPECT_TRUE(contains(stock.warnings().at(0), "such as 'f'"));
  EXPECT_EQ(ids_in(recommend(context(), model, "bob", {.prepared = stock})),
            (Names{"a", "b", "d"}));
  const RecommendOptions both{.filter = {.deny = {"a"}}, .prepared = stock};
  EXPECT_EQ(ids_in(recommend(context(), small_model(), "bob", both)), (Names{"b", "d"}));
  const FactorModel grown = fold_in_items(context(), model, log_of({{"ann", "f", 5}})).model;
  EXPECT_ERROR(InvalidInput, "prepare it again", recommend(context(), grown, "bob", both));
}

TEST_P(Recommend, RanksForAnyFactor) {
  const Ranking top = recommend(context(), model, Floats{0, 1}, {.count = 3});
  EXPECT_EQ(ids_in(top), (Names{"e", "b", "d"}));
  EXPECT_EQ(scores_in(top), (Floats{5, 4, 3.5F}));
}

TEST_P(Recommend, ListsEveryItemsNeighbours) {
  const Rankings all = similar_all(context(), model, {.count = 2});
  for (std::int32_t item = 0; item < 5; ++item) {
    const Ranking one = similar_items(context(), model, model.item_ids().name(item), {.count = 2});
    EXPECT_EQ(ids_in({all.row(item, model.item_ids())}), ids_in(one));
    EXPECT_EQ(scores_in({all.row(item, model.item_ids())}), scores_in(one));
  }
}

TEST_P(Recommend, FillsRowsForManyUsers) {
  const Rankings some = recommend_many(context(), model, std::vector{1, 0, 1}, {.count = 3});
  EXPECT_EQ(some.items.to_vector(), (std::vector{0, 1, 2, 1, 2, kUnknown, 0, 1, 2}));
  EXPECT_EQ(some.scores.to_vector(), (Floats{2, 2, 2, 4, 3, -INFINITY, 2, 2, 2}));
  const Rankings all = recommend_all(context(), model.on_device(context()), {.count = 1 << 30});
  EXPECT_EQ(all.count, 5);
  EXPECT_EQ(all.items.to_vector(), (std::vector{1, 2, -1, -1, -1, 0, 1, 2, 4, 3}));
  EXPECT_TRUE(recommend_many(context(), model, {}).items.empty());
}

TEST_P(Recommend, RefusesWhatTheModelLacks) {
  EXPECT_ERROR(InvalidInput, "rank is 2", recommend(context(), model, Floats{1}));
  EXPECT_ERROR(InvalidInput, "finite", recommend(context(), model, Floats{1, NAN}));
  EXPECT_ERROR(InvalidInput, "no item 'ann'", similar_items(context(), model, "ann"));
  EXPECT_ERROR(InvalidInput, "at least 1", recommend(context(), model, "ann", {.count = 0}));
  EXPECT_ERROR(InvalidInput, "index 2 is out", recommend_many(context(), model, std::vector{0, 2}));
}

TEST_P(Recommend, FindsSimilarRowsByCosine) {
  const Ranking near = similar_items(context(), model, "e");
  EXPECT_EQ(ids_in(near), (Names{"b", "a", "d", "c"}));
  EXPECT_TRUE(all_near(scores_in(near), {0.8, 0.6, 0.2 / std::sqrt(2), -0.6}, 1e-6));
  EXPECT_EQ(ids_in(similar_items(context(), model, "e", {1, {.deny = {"b"}}})), Names{"a"});
  EXPECT_EQ(scores_in(similar_users(context(), model, "ann")), Floats{0});
  EXPECT_TRUE(contains(similar_users(context(), model, "bob").warnings.at(0), "zero factor"));
}

TEST_P(Recommend, AgreesWithPredictOnATrainedModel) {
  const RatingLog log = reference::planted_log(12, 150, 0.2, 0.3);
  const FactorModel trained = fit_mf(context(), log, {.rank = 17, .iterations = 1, .l2 = 1}).model;
  const Rankings all = recommend_all(context(), trained, {.count = 4});
  const std::vector<std::int32_t> items = all.items.to_vector();
  const Floats scores = all.scores.to_vector();
  for (std::int32_t user = 0; user < log.user_ids.size(); ++user) {
    std::set<std::int32_t> seen;
    for (std::int64_t i = 0; i < log.size(); ++i) {
      if (log.users[i] == user) seen.insert(log.items[i]);
    }
    RatingLog unseen{.user_ids = log.user_ids, .item_ids = log.item_ids};
    for (std::int32_t item = 0; item < log.item_ids.size(); ++item) {
      if (!seen.contains(item)) unseen.items.push_back(item);
    }
    unseen.users.resize(unseen.items.size(), user);
    std::vector<double> exact = reference::scores_of(trained, unseen);
    const Floats predicted = trained.predict(context(), unseen).values.to_vector();
    for (int place = 0; place < 4; ++place) {
      const auto best = std::ranges::max_element(exact) - exact.begin();
      EXPECT_EQ(items[user * 4 + place], unseen.items[best]);
      EXPECT_NEAR(scores[user * 4 + place], predicted[best], 1e-5);
      exact[best] = -INFINITY;
    }
  }
}

TEST_P(Recommend, EvaluatesItsOwnLists) {
  const RatingLog test = log_of({{"ann", "c", 1}, {"ann", "a", 1}, {"eve", "a", 1}});
  const RankingMetrics metrics = evaluate_ranking(context(), model, test, {.count = 2});
  EXPECT_EQ(metrics.users, 1);
  EXPECT_EQ(metrics.recall, 0.5);
  EXPECT_EQ(metrics.map, 0.25);
  EXPECT_TRUE(contains(metrics.warnings.at(0), "1 test rows are also training rows"));
}

TARE_ON_EVERY_DEVICE(Recommend);

/// Three items with the factors 1, 2 and -1, or, if `transposed`, three such users.
FactorModel pu_model(bool transposed = false) {
  detail::FactorData data{.kind = "pu",
                          .rank = 1,
                          .objective = {.biased = false, .alpha = 0.25F, .l2 = 0.1F},
                          .users = side_of({"old"}, {1}),
                          .items = side_of({"x", "y", "z"}, {1, 2, -1})};
  if (transposed) std::swap(data.users, data.items);
  data.seen_offsets = Array(std::vector<std::int64_t>(data.users.ids->size() + 1));
  return FactorModel(std::move(data));
}

using FoldIn = DeviceTest;

TEST_P(FoldIn, SolvesTheWeightedRatingExample) {
  const FactorModel model({.kind = "mf",
                           .rank = 1,
                           .objective = {.mean = 3, .l2 = 0.5F, .bias_l2 = 0.5F},
                           .users = side_of({"old"}, {1}, {0}),
                           .items = side_of({"x", "y", "z"}, {1, 7, -1}, {0, 7, 0})});
  const Floats weights = {3, 9, 1};
  const RatingLog history = log_of({{"u", "z", 2}, {"u", "unheard", 1}, {"u", "x", 5}});
  const FoldedIn folded = fold_in_users(context(), model, history, {.weights = weights});
  EXPECT_TRUE(all_near(folded.model.user_biases(), {0.338462}, 1e-5));
  EXPECT_TRUE(all_near(folded.model.user_factors().values, {1.261538}, 1e-5));
  EXPECT_EQ(folded.rows, 2);
  EXPECT_TRUE(contains(folded.warnings.at(0), "1 of the history's 3 rows"));
  EXPECT_EQ(ids_in(recommend(context(), folded.model, "u")), Names{"y"});
  EXPECT_EQ(folded.model.item_factors().values.data(), model.item_factors().values.data());
}

TEST_P(FoldIn, SolvesThePuExampleForUsersAndForItems) {
  RatingLog history = log_of({{"u", "x", 1}, {"u", "y", 1}, {"v", "y", 1}});
  history.values.clear();
  const FactorModel model = pu_model();
  for (int pass = 0; pass < 2; ++pass) {  // The second finds the Gram matrix kept.
    const FactorModel users = fold_in_users(context(), model, history).model;
    EXPECT_TRUE(all_near(users.user_factors().values, {0.560748, 0.434783}, 1e-5));
  }
  std::swap(history.users, history.items);
  std::swap(history.user_ids, history.item_ids);
  const FactorModel items = fold_in_items(context(), pu_model(true), history).model;
  EXPECT_TRUE(all_near(items.item_factors().values, {1, 0.560748, 0.434783}, 1e-5));
  EXPECT_EQ(ids_in(recommend(context(), items, "x")), (Names{"old", "v"}));
  EXPECT_EQ(ids_in(recommend(context(), items, "z")), (Names{"v", "u", "old"}));
}

TEST_P(FoldIn, RepeatsTheLastHalfSweepOfTraining) {
  RatingLog log = reference::planted_log(15, 10, 0.6, 0.3);
  const FactorModel model =
      fit_mf(context(), log, {.rank = 5, .solver = Solver::als, .iterations = 2}).model;
  Ids renamed;
  for (std::int32_t i = 0; i < log.item_ids.size(); ++i) renamed.add("copy " + std::to_string(i));
  log.item_ids = renamed;
  const FactorModel doubled = fold_in_items(context(), model.on_device(context()), log).model;
  const auto twice = [](View<float> values) {
    const Floats once = values.to_vector();
    std::vector<double> both(once.begin(), once.end());
    both.insert(both.end(), once.begin(), once.end());
    return both;
  };
  EXPECT_TRUE(all_near(doubled.item_factors().values, twice(model.item_factors().values), 1e-5));
  EXPECT_TRUE(all_near(doubled.item_biases(), twice(model.item_biases()), 1e-5));
  const std::string_view user = log.user_ids.name(0);
  EXPECT_EQ(recommend(context(), doubled, user, {.count = 99}).items.size(),
            2 * recommend(context(), model, user, {.count = 99}).items.size());
}

TEST_P(FoldIn, TakesItemsWithoutRatingsAsTheHighest) {
  RatingLog history = log_of({{"u", "a", 5}, {"u", "d", 5}});
  const FactorModel rated = fold_in_users(context(), small_model(), history).model;
  history.values.clear();
  const FoldedIn liked = fold_in_users(context(), small_model(), history);
  EXPECT_EQ(liked.model.user_factors().values.to_vector(), rated.user_factors().values.to_vector());
  EXPECT_TRUE(contains(liked.warnings.at(0), "highest, 5"));
}

TEST_P(FoldIn, JoinsALogWithoutIdsByIndex) {
  const std::vector users = {0, 1, 1, 2};
  const std::vector items = {1, 1, 2, 0};
  const FoldedIn folded = fold_in_items(context(), pu_model(true), {users, items, {}, {}, 3, 3});
  EXPECT_EQ(folded.rows, 3);
  EXPECT_TRUE(all_near(folded.model.item_factors().values, {1, 0.560748, 0.434783}, 1e-5));
}

TEST_P(FoldIn, ServesOrRefusesAHistoryOfNothingUsable) {
  const FactorModel model = small_model();
  const FoldedIn blank = fold_in_users(context(), model, log_of({{"u", "unheard", 1}}));
  EXPECT_TRUE(recommend(context(), blank.model, "u").popular);
  const FoldedIn idle = fold_in_users(context(), pu_model(), log_of({{"u", "x", 0}}));
  EXPECT_TRUE(recommend(context(), idle.model, "u").popular);
  EXPECT_ERROR(InvalidInput, "no row with a new item",
               fold_in_items(context(), model, log_of({{"ann", "b", 1}, {"eve", "new", 1}})));
  const Floats huge = {3e38F};
  EXPECT_ERROR(Diverged, "too large",
               fold_in_users(context(), model, log_of({{"u", "e", 3e38F}}), {.weights = huge}));
}

TARE_ON_EVERY_DEVICE(FoldIn);

TEST(Serving, RequestsOnALargeModelRepeatOnceItHasASketch) {
  constexpr int kRank = 32;
  constexpr int kManyItems = 4200;
  const auto wavy = [](int rows, float pace) {
    Floats factors(static_cast<std::size_t>(rows) * kRank);
    for (std::size_t i = 0; i < factors.size(); ++i)
      factors[i] = std::sin(pace * static_cast<float>(i));
    return Array(std::move(factors));
  };
  detail::FactorData data{.kind = "pu",
                          .rank = kRank,
                          .objective = {.biased = false},
                          .users = {std::make_shared<const Ids>(Ids::numbered(1)), wavy(1, 1)},
                          .items = {std::make_shared<const Ids>(Ids::numbered(kManyItems))}};
  Context cpu({.device = Device::cpu, .threads = 1});
  for (const float pace : {1.01F, 0.97F}) {  // Both models have the same cache.
    data.items.factors = wavy(kManyItems, pace);
    const FactorModel model(data);
    const Ranking first = recommend(cpu, model, "0");
    EXPECT_EQ(data.items.sketched->sketch, nullptr);
    const Ranking second = recommend(cpu, model, "0");
    EXPECT_NE(data.items.sketched->sketch, nullptr);
    EXPECT_EQ(ids_in(second), ids_in(first));
    EXPECT_EQ(scores_in(second), scores_in(first));
  }
}

TEST(Serving, WritesTheSameListsInBatchesOfAFewUsers) {
  Context roomy({.device = Device::cpu, .threads = 1});
  Context tight({.device = Device::cpu, .threads = 1, .memory_limit = 8 << 10});
  const FactorModel model =
      fit_mf(roomy, reference::planted_log(300, 20, 0.3, 0.3), {.rank = 2, .iterations = 1}).model;
  int batches = 0;
  tight.set_monitor([&](const Progress& /*progress*/) { return ++batches > 0; });
  const TemporaryFolder folder;
  const WrittenLists written =
      write_recommendations(tight, folder / "top.csv", model, {}, {.count = 3});
  EXPECT_GT(batches, 3);
  EXPECT_EQ(written.rows, 900);
  const Column items = read_table(folder / "top.csv", {.text_columns = {"item"}}).at("item");
  const std::vector<std::int32_t> wanted =
      recommend_all(roomy, model, {.count = 3}).items.to_vector();
  for (int row = 0; row < 900; ++row)
    ASSERT_EQ(items.text(row), model.item_ids().name(wanted[row]));

  std::vector<std::int32_t> taken;
  const auto take = [&](const OwnedList& list) {
    EXPECT_EQ(list.owner, model.user_ids().name(static_cast<std::int32_t>(taken.size() / 3)));
    for (const Scored& item : list.items) taken.push_back(item.index);
  };
  EXPECT_EQ(for_each_recommendation(tight, model, take, {}, {.count = 3}).rows, 900);
  EXPECT_EQ(taken, wanted);
}

TEST(Serving, OneModelAnswersManyThreadsWithoutAGpu) {
  const RatingLog history = log_of({{"u", "x", 1}});
  const auto serve = [&](const FactorModel& ratings, const FactorModel& pu) {
    Context cpu({.device = Device::cpu, .threads = 1});
    std::vector<Floats> answers;
    for (int request = 0; request < 30; ++request) {
      answers.push_back(scores_in(recommend(cpu, fold_in_users(cpu, pu, history).model, "u")));
      answers.push_back(scores_in(recommend(cpu, ratings, request % 2 == 0 ? "ann" : "bob")));
      answers.push_back(scores_in(similar_items(cpu, ratings, "e")));
    }
    return answers;
  };
  const FactorModel ratings = small_model();
  const FactorModel pu = pu_model();
  std::vector<std::future<std::vector<Floats>>> threads(8);
  for (auto& thread : threads) thread = std::async(std::launch::async, serve, ratings, pu);
  const std::vector<Floats> alone = serve(small_model(), pu_model());
  for (auto& thread : threads) EXPECT_EQ(thread.get(), alone);
}

}  // namespace
}  // namespace tare::test
