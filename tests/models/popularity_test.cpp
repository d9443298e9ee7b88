#include "models/popularity.hpp"

#include <cmath>

#include "tare/fm.hpp"
#include "tare/imc.hpp"
#include "tare/mf.hpp"
#include "tare/model.hpp"
#include "tare/pu.hpp"

#include "models/factorization/factor_data.hpp"
#include "reference/ratings.hpp"
#include "support/files.hpp"
#include "support/processes.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using detail::count_popularity;
using detail::space_of;

std::string joined_ids(const Ranking& ranking) {
  std::string ids;
  for (const Scored& item : ranking.items) ids += item.id;
  return ids;
}

/// The item o has four rows at time 0, and m one at 30. The item n has two at 40, and z a count of
/// 0.
RatingLog dated_rows() {
  RatingLog log = reference::log_of({{"a", "z", 0},
                                     {"a", "m", 1},
                                     {"a", "o", 1},
                                     {"b", "o", 9},
                                     {"c", "o", 1},
                                     {"d", "o", 1},
                                     {"b", "n", 1},
                                     {"c", "n", 1}});
  log.times = {0, 30, 0, 0, 0, 0, 40, 40};
  return log;
}

using PopularItems = DeviceTest;

TEST_P(PopularItems, HalveWithAgeAndSkipRowsOfNoValueOrWeight) {
  const RatingLog log = dated_rows();
  const auto counts = [&](const RatingsView& rows, View<float> weights = {}) {
    return count_popularity(context(), rows, weights, space_of(log.item_ids)).counts;
  };
  EXPECT_TRUE(all_near(counts(log), {0, 0.5, 0.25, 2}, 1e-6));
  EXPECT_TRUE(all_near(counts(ResidentRatings(context(), log)), {0, 0.5, 0.25, 2}, 1e-6));
  EXPECT_TRUE(
      all_near(counts(log, std::vector<float>{1, 7, 1, 1, 1, 1, 0, 1}), {0, 0.5, 0.25, 1}, 1e-6));
  RatingLog undated = log;
  undated.times.clear();
  EXPECT_TRUE(all_near(counts(undated), {0, 1, 4, 2}, 0));
}

TEST_P(PopularItems, AreNotUpsetByOneTimeFarAhead) {
  RatingLog log;
  for (int row = 0; row < 400; ++row) {
    log.users.push_back(log.user_ids.add("u"));
    log.items.push_back(log.item_ids.add(row == 0 ? "slip" : row < 300 ? "old" : "new"));
    log.times.push_back(row == 0 ? 4'000'000'000 : row);
  }
  EXPECT_EQ(count_popularity(context(), log, {}, space_of(log.item_ids)).order.to_vector(),
            (std::vector{2, 1, 0}));
}

TEST_P(PopularItems, AgeWhenLaterRowsAreAdded) {
  const RatingLog log = dated_rows();
  const auto earlier = count_popularity(context(), log, {}, space_of(log.item_ids));
  RatingLog today = reference::log_of({{"a", "fresh", 1}, {"b", "m", 1}});
  today.times = {60, 50};
  Ids items = log.item_ids;
  items.add("fresh");
  EXPECT_TRUE(all_near(count_popularity(context(), today, {}, space_of(items), earlier).counts,
                       {0, 0.125 + 0.5, 0.0625, 0.5, 1}, 1e-6));
}

TEST_P(PopularItems, OutliveAddedRowsWithWrongTimes) {
  const RatingLog log = dated_rows();
  const auto earlier = count_popularity(context(), log, {}, space_of(log.item_ids));
  const auto added = [&](const std::vector<std::int64_t>& times, const detail::Popularity& to) {
    RatingLog rows;
    for (const std::int64_t time : times) {
      rows.users.push_back(rows.user_ids.add("a"));
      rows.items.push_back(rows.item_ids.add(time > 40 ? "z" : "m"));
    }
    rows.times = times;
    return count_popularity(context(), rows, {}, space_of(log.item_ids), to);
  };
  // One slip moves the clock by a half-life.
  EXPECT_TRUE(all_near(added({40, 40, 40, 9000}, earlier).counts, {1, 1.75, 0.125, 1}, 1e-6));
  // After an update of nothing else, right rows count again.
  EXPECT_TRUE(all_near(added({40, 40}, added({9000}, earlier)).counts, {1, 2, 0, 0}, 1e-5));
}

TEST_P(PopularItems, GoToUnknownUsersOfEveryKindOfModel) {
  const RatingLog log = dated_rows();
  const std::vector<float> features = {1, 0, 0, 1, 1, 1, 2, 0};
  const std::vector<Model> models = {
      fit_pu(context(), log, {.rank = 2, .iterations = 1, .keep_seen = false}).model,
      fit_mf(context(), log, {.rank = 2, .iterations = 1}).model,
      fit_fm(context(), log, {.rank = 2, .iterations = 1}).model,
      fit_imc(context(), log, {.items = MatrixView{features, 4, 2}},
              {.rank = 2, .iterations = 1, .l2 = 1})
          .model};
  for (const Model& model : models) {
    const Ranking top = load_model(model.bytes()).recommend(context(), "nobody");
    EXPECT_TRUE(top.popular);
    EXPECT_EQ(joined_ids(top), "nmoz") << model.kind();
    EXPECT_NEAR(top.items.at(0).score, 2 / 2.75, 1e-6);
    EXPECT_FALSE(model.recommend(context(), "b").popular);
  }
}

TEST_P(PopularItems, GoToAUserWhoseRowsAllHaveTheCountZero) {
  const RatingLog log =
      reference::log_of({{"c", "z", 0}, {"b", "z", 1}, {"a", "x", 1}, {"b", "x", 1}});
  for (const Solver solver : {Solver::als, Solver::cg, Solver::cd, Solver::sgd}) {
    const Model model =
        fit_pu(context(), log, {.rank = 5, .solver = solver, .iterations = 2}).model;
    const Ranking top = model.recommend(context(), "c");
    EXPECT_TRUE(top.popular) << name_of(solver);
    EXPECT_EQ(joined_ids(top), "xz");
    EXPECT_TRUE(model.recommend(context(), UserHistory{.items = {"unheard"}}).popular);
  }
}

TEST_P(PopularItems, AreGuessedForAFileThatLacksThem) {
  RatingLog log = dated_rows();
  for (const bool keep_seen : {true, false}) {
    detail::FactorData data =
        fit_pu(context(), log, {.rank = 4, .iterations = 3, .keep_seen = keep_seen}).model.data();
    data.popularity = {};
    const std::vector<std::byte> old = FactorModel(data).bytes();
    const Model model = load_model(old);
    EXPECT_EQ(joined_ids(model.recommend(context(), "nobody")), "onmz");
    EXPECT_EQ(model.bytes(), old);
  }
}

TEST_P(PopularItems, AreTheSameFromSeveralProcessesWhoWriteTheSameLists) {
  const RatingLog log = dated_rows();
  const TemporaryFolder folder;
  const PuOptions plain{.rank = 2, .iterations = 1};
  const FactorModel alone = fit_pu(context(), log, plain).model;
  on_processes(3, options(), [&](Context& own) {
    const std::vector<std::int64_t> bounds = {0, 3, 3, 8};
    const RatingLog share{share_of(own, log.users, bounds),
                          share_of(own, log.items, bounds),
                          share_of(own, log.values, bounds),
                          share_of(own, log.times, bounds),
                          log.user_ids,
                          log.item_ids};
    const FactorModel shared = fit_pu(own, share, plain).model;
    EXPECT_EQ(shared.data().popularity.counts.to_vector(),
              alone.data().popularity.counts.to_vector());
    EXPECT_EQ(write_recommendations(own, folder / "held.csv", shared).rows, 9);
    write_recommendations(own, folder / "whole.csv", alone);
    shared.save(own, folder / "shared.tare");
  });
  write_recommendations(context(), folder / "alone.csv", alone);
  EXPECT_EQ(folder.read("whole.csv"), folder.read("alone.csv"));
  write_recommendations(context(), folder / "loaded.csv",
                        FactorModel::load(folder / "shared.tare"));
  EXPECT_EQ(folder.read("held.csv"), folder.read("loaded.csv"));
}

TARE_ON_EVERY_DEVICE(PopularItems);

}  // namespace
}  // namespace tare::test
