// Choosing a weighting, on logs whose drift is planted and on public ones.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include <fmt/core.h>
#include <zlib.h>

#include "tare/io.hpp"
#include "tare/metrics.hpp"
#include "tare/mf.hpp"
#include "tare/pu.hpp"
#include "tare/split.hpp"
#include "tare/svdpp.hpp"

#include "reference/ratings.hpp"
#include "support/files.hpp"
#include "support/processes.hpp"
#include "support/testing.hpp"
#include "verdict/adapt/home_log.hpp"
#include "verdict/adapt/trial_split.hpp"

namespace tare::test {
namespace {

struct PastAndNext {
  PastAndNext(const RatingLog& log, const RowMask& held)
      : past(select_rows(log, held, Part::kept)), next(select_rows(log, held, Part::held_out)) {}

  RatingLog past;
  RatingLog next;
};

// Clicks over 100 days, in each third of which another fifth of the items is in fashion.
RatingLog fashion_log(int users, int items, int length) {
  std::mt19937_64 random(1);
  RatingLog log{.user_ids = Ids::numbered(users), .item_ids = Ids::numbered(items)};
  for (int row = 0; row < users * length; ++row) {
    const auto day = static_cast<int>(random() % 100);
    const auto offset = static_cast<int>(random() % (items / 5));
    log.users.push_back(row / length);
    log.items.push_back(random() % 4 == 0 ? static_cast<int>(random() % items)
                                          : day / 34 * items / 3 + offset);
    log.times.push_back(day * 86400);
  }
  return log;
}

class Adapting : public DeviceTest {
 protected:
  // The emulator has time for one small search in a test.
  static PastAndNext drifting(double drift, std::uint64_t seed = 1) {
    const RatingLog log = reference::drifting_log(emulated() ? 60 : 300, 30, 24, drift, seed);
    return {log, split_latest(log, 2)};
  }

  double rmse(const FactorModel& model, const RatingLog& test) {
    return evaluate_ratings(context(), model, test).rmse;
  }

  MfOptions small{.rank = 2, .iterations = emulated() ? 1 : 4, .l2 = 0.5F};
};
TARE_ON_EVERY_DEVICE(Adapting);

#define TARE_SKIP_IF_EMULATED() \
  if (emulated()) GTEST_SKIP() << "too slow in the emulator"

TEST_P(Adapting, FindsDriftingTastes) {
  const auto [past, next] = drifting(4);
  small.iterations = 3;  // Fewer would not learn the tastes that drift.
  const double plain = rmse(fit_mf(context(), past, small).model, next);
  small.adapt = Serve::next;
  const auto [model, report] = fit_mf(context(), past, small);
  const Adaptation& choice = *report.adaptation;
  EXPECT_EQ(choice.finding, Finding::helps);
  EXPECT_EQ(choice.held_out, Serve::next);
  EXPECT_EQ(choice.scored_rows, 5 * past.user_ids.size());
  EXPECT_TRUE(choice.weighting.users.any());
  EXPECT_EQ(model.weighting(), choice.weighting);
  EXPECT_EQ(choice.candidates.front().weighting, choice.weighting);
  EXPECT_LT(rmse(model, next), 0.85 * plain);
  // The report's options give the same model without the search.
  const auto again = fit_mf(context(), past, report.options);
  EXPECT_FALSE(again.report.adaptation);
  EXPECT_EQ(again.model.user_biases().to_vector(), model.user_biases().to_vector());
}

// A candidate's score must be what a fit under it gives, on the same rows.
TEST_P(Adapting, ScoresACandidateAsAFitWould) {
  TARE_SKIP_IF_EMULATED();
  const RatingLog log = reference::drifting_log(450, 30, 16, 2);
  const PastAndNext rows(log, split_latest(log, 5));
  const auto expect_same = [&](auto fit, auto settings, const auto& error) {
    settings.target = rows.next;
    const Adaptation choice = choose_weighting(context(), rows.past, settings);
    EXPECT_FALSE(choice.held_out);
    int compared = 0;
    for (const TriedWeighting& tried : choice.candidates) {
      if (!tried.weighting.items.any() || !tried.weighting.value_weights.empty()) continue;
      settings.weighting = tried.weighting;
      EXPECT_NEAR(tried.error, error(fit(context(), rows.past, settings).model), 2e-4);
      ++compared;
    }
    EXPECT_GE(compared, 4);
  };
  const auto by_rmse = [&](const FactorModel& model) { return rmse(model, rows.next); };
  expect_same(fit_mf, small, by_rmse);
  expect_same(fit_svdpp, SvdppOptions{.rank = 2, .iterations = 3, .l2 = 0.5F}, by_rmse);

  RatingLog clicks = fashion_log(450, 300, 30);
  const PastAndNext late(clicks, split_after(clicks, 80 * 86400));
  PuOptions settings{.rank = 3, .iterations = 3, .target = late.next};
  const Adaptation choice = choose_weighting(context(), late.past, settings);
  ASSERT_TRUE(choice.weighting.items.any());
  settings.weighting = choice.weighting;
  const FactorModel model = fit_pu(context(), late.past, settings).model;
  EXPECT_NEAR(choice.candidates.front().error,
              1 - evaluate_ranking(context(), model, late.next).ndcg, 1e-3);
}

TEST_P(Adapting, FindsWhatIsInFashion) {
  const RatingLog log = fashion_log(emulated() ? 30 : 300, 90, 30);
  const auto [past, next] = PastAndNext(log, split_after(log, 88 * 86400));
  PuOptions settings{.rank = 2, .iterations = emulated() ? 1 : 4, .alpha = 0.5F};
  const FactorModel plain = fit_pu(context(), past, settings).model;
  settings.adapt = Serve::future;
  const auto [model, report] = fit_pu(context(), past, settings);
  EXPECT_EQ(report.adaptation->finding, Finding::helps);
  EXPECT_TRUE(model.weighting().items.any());
  EXPECT_GT(evaluate_ranking(context(), model, next).ndcg,
            1.5 * evaluate_ranking(context(), plain, next).ndcg);
}

TEST_P(Adapting, ReturnsThePlainModelWhenTimesAreShuffled) {
  if (TARE_EMULATED || emulated()) GTEST_SKIP() << "too slow under sanitizers";
  int helped = 0;
  int weighted = 0;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    RatingLog log = drifting(3, seed).past;
    std::ranges::shuffle(log.times, std::mt19937_64(seed));
    MfOptions settings = small;
    settings.seed = seed;
    const FactorModel plain = fit_mf(context(), log, settings).model;
    settings.adapt = seed % 2 == 0 ? Serve::next : Serve::future;
    const auto [model, report] = fit_mf(context(), log, settings);
    helped += report.adaptation->finding == Finding::helps ? 1 : 0;
    weighted += model.weighting().any() ? 1 : 0;
    if (model.weighting().any()) continue;
    EXPECT_EQ(model.user_factors().values.to_vector(), plain.user_factors().values.to_vector());
  }
  EXPECT_LE(helped, 1);
  EXPECT_LE(weighted, 3);
}

TEST_P(Adapting, MatchesRatingsThatAreMissingNotAtRandom) {
  const RatingLog all = reference::drifting_log(emulated() ? 40 : 200, 30, 30, 0);
  RatingLog chosen{.user_ids = all.user_ids, .item_ids = all.item_ids};
  RatingLog random = chosen;
  for (std::int64_t row = 0; row < all.size(); ++row) {
    const bool sampled = row % 6 == 0;
    if (!sampled && row % (all.values[row] > 3 ? 2 : 11) != 1) continue;
    RatingLog& part = sampled ? random : chosen;
    part.users.push_back(all.users[row]);
    part.items.push_back(all.items[row]);
    part.values.push_back(all.values[row]);
  }
  small.l2.reset();
  const double plain = rmse(fit_mf(context(), chosen, small).model, all);
  small.target = random;
  const auto [model, report] = fit_mf(context(), chosen, small);
  const std::vector<float>& weights = report.adaptation->weighting.value_weights;
  ASSERT_FALSE(weights.empty());
  EXPECT_GT(weights.front(), 1.5 * weights.back());
  EXPECT_LT(rmse(model, all), 0.98 * plain);
}

TEST_P(Adapting, CutsTheLogAsATargetWithoutRatingsLooks) {
  TARE_SKIP_IF_EMULATED();
  const RatingLog log = reference::drifting_log(100, 30, 24, 2);
  const auto cut_for = [&](const RowMask& held) {
    PastAndNext rows(log, held);
    rows.next.values.clear();
    small.target = rows.next;
    return choose_weighting(context(), rows.past, small).held_out;
  };
  EXPECT_EQ(cut_for(split_latest(log, 2)), Serve::next);
  EXPECT_EQ(cut_for(split_after(log, std::ranges::max(log.times) - 20 * 86400)), Serve::future);
}

TEST_P(Adapting, DoesNotScoreATargetThatIsPartOfTheLog) {
  TARE_SKIP_IF_EMULATED();
  const RatingLog log = reference::drifting_log(450, 30, 16, 0);
  const RatingLog latest = select_rows(log, split_latest(log, 5), Part::held_out);
  small.target = latest;
  const Adaptation choice = choose_weighting(context(), log, small);
  EXPECT_EQ(choice.held_out, Serve::next);
  EXPECT_NE(choice.finding, Finding::helps);
  EXPECT_TRUE(contains(choice.warnings.at(0), "100% of the target's pairs"));
}

TEST_P(Adapting, DoesNotLearnADuplicateRowByHeart) {
  TARE_SKIP_IF_EMULATED();
  const RatingLog once = reference::drifting_log(450, 30, 16, 0);
  RatingLog twice = reference::repeat_rows(once, std::vector<float>(once.size(), 2));
  twice.times.insert(twice.times.end(), once.times.begin(), once.times.end());
  small.adapt = Serve::next;
  // The fifth latest row of each user has its twin among the rows that are trained on.
  EXPECT_EQ(choose_weighting(context(), twice, small).scored_rows, 4 * 450);
}

TEST_P(Adapting, HoldsOutTheLatestRowsWithinASecond) {
  // Item i comes i % 8 nanoseconds into second i / 8.
  RatingLog log{.user_ids = Ids::numbered(1), .item_ids = Ids::numbered(12)};
  for (const int item : {3, 11, 7, 0, 9, 5, 1, 10, 6, 2, 8, 4}) {
    log.users.push_back(0);
    log.items.push_back(item);
    log.values.push_back(1);
    log.times.push_back(item / 8);
    log.nanoseconds.push_back(item % 8);
  }
  const detail::Placement placement(queue());
  const detail::HomeLog home(placement, log, {}, true);
  for (const std::uint64_t seed : {0, 1, 2}) {
    const detail::TrialSplit split(queue(), detail::Team(), home.rows(), {.seed = seed});
    std::vector<std::int32_t> held = download(queue(), split.held.items);
    std::ranges::sort(held);
    EXPECT_EQ(held, (std::vector<std::int32_t>{7, 8, 9, 10, 11}));
  }
}

TEST_P(Adapting, TunesOnTheTarget) {
  TARE_SKIP_IF_EMULATED();
  const RatingLog log = reference::drifting_log(450, 30, 16, 2);
  const auto [past, next] = PastAndNext(log, split_latest(log, 5));
  small.tune = true;
  small.l2_exponent = 0;
  small.target = next;
  small.weighting = {.users = {4}, .items = {50}};
  const auto [model, report] = fit_mf(context(), past, small);
  EXPECT_NEAR(report.tuning.best.error, rmse(model, next), 1e-4);
}

TEST_P(Adapting, ChoosesAlikeOnSeveralProcessesAndUnderAMemoryLimit) {
  TARE_SKIP_IF_EMULATED();
  const PastAndNext rows = drifting(4);
  small.adapt = Serve::next;
  const auto whole = fit_mf(context(), rows.past, small);
  const std::vector<float> biases = whole.model.user_biases().to_vector();
  const TemporaryFolder folder;
  const auto expect_same = [&](Context& process, const RatingLog& log) {
    const auto [model, report] = fit_mf(process, log, small);
    EXPECT_EQ(model.weighting(), whole.model.weighting());
    EXPECT_NEAR(report.adaptation->gain, whole.report.adaptation->gain, 1);
    model.save(process, folder / "model");
    EXPECT_TRUE(all_near(FactorModel::load(folder / "model").user_biases(),
                         {biases.begin(), biases.end()}, 1e-3));
  };
  on_processes(3, options(), [&](Context& process) {
    const std::vector<std::int64_t> bounds{0, 1000, 1000, rows.past.size()};
    RatingLog own = rows.past;
    own.users = share_of(process, own.users, bounds);
    own.items = share_of(process, own.items, bounds);
    own.values = share_of(process, own.values, bounds);
    own.times = share_of(process, own.times, bounds);
    expect_same(process, own);
  });
  ContextOptions limited = options();
  limited.threads = 1;
  limited.memory_limit = limited.device == Device::cpu ? 100'000 : 700'000;
  Context starved(limited);
  expect_same(starved, rows.past);
}

TEST_P(Adapting, SaysWhatItCannotDo) {
  RatingLog log = reference::drifting_log(4, 6, 4, 1);
  const RatingLog target = log;
  const auto choose = [&](const MfOptions& settings) {
    return choose_weighting(context(), log, settings);
  };
  EXPECT_ERROR(InvalidInput, "not both", choose({.adapt = Serve::next, .target = target}));
  EXPECT_ERROR(InvalidInput, "needs `adapt` or `target`", choose({}));
  EXPECT_ERROR(InvalidInput, "the target has no rows", choose({.target = RatingsView()}));
  std::ranges::fill(log.times, 5);
  EXPECT_TRUE(contains(choose({.adapt = Serve::future}).warnings.at(0), "too few times"));
  log.times.clear();
  EXPECT_ERROR(InvalidInput, "give as `target`", choose({.adapt = Serve::next}));
  RatingsView unrated = target;
  unrated.values = {};
  const Adaptation idle = choose({.target = unrated});
  EXPECT_FALSE(idle.weighting.any());
  EXPECT_TRUE(contains(idle.warnings.at(0), "no weighting to try"));
}

class AdaptingAccuracy : public DeviceTest {
 protected:
  void SetUp() override {
    TARE_SKIP_WITHOUT_DATA();
    if (TARE_EMULATED) GTEST_SKIP() << "too slow under sanitizers";
    DeviceTest::SetUp();
  }
};
TARE_ON_EVERY_DEVICE(AdaptingAccuracy);

TEST_P(AdaptingAccuracy, MovieLensNextRatings) {
  const RatingLog log = read_ratings(data_folder() / "ml-100k/u.data");
  PastAndNext rows(log, split_latest(log, 5));
  const auto rmse = [&](const MfOptions& settings) {
    return evaluate_ratings(context(), fit_mf(context(), rows.past, settings).model, rows.next)
        .rmse;
  };
  EXPECT_LE(rmse({.adapt = Serve::next}), 0.98 * rmse({}));
  rows.past.values.clear();
  const auto ndcg = [&](const PuOptions& settings) {
    return evaluate_ranking(context(), fit_pu(context(), rows.past, settings).model, rows.next)
        .ndcg;
  };
  EXPECT_GE(ndcg({.adapt = Serve::next}), 1.2 * ndcg({}));
}

TEST_P(AdaptingAccuracy, CoatsChosenAtRandom) {
  RatingLog parts[3];  // The training rows, the target and the test.
  for (const bool random : {false, true}) {
    const Table stars = read_table(data_folder() / "coat" / (random ? "test.ascii" : "train.ascii"),
                                   {.header = false});
    for (std::int64_t cell = 0; cell < stars.rows() * std::ssize(stars.columns); ++cell) {
      const auto [user, item] = std::div(cell, std::ssize(stars.columns));
      const double rating = stars.columns[item].numbers[user];
      if (rating == 0) continue;
      const std::string pair = fmt::format("{},{}", user, item);
      const auto hash = crc32_z(0, reinterpret_cast<const Bytef*>(pair.data()), pair.size());
      RatingLog& part = parts[!random ? 0 : hash % 20 == 0 ? 1 : 2];
      part.users.push_back(part.user_ids.add(std::to_string(user)));
      part.items.push_back(part.item_ids.add(std::to_string(item)));
      part.values.push_back(static_cast<float>(rating));
    }
  }
  const FactorModel model = fit_mf(context(), parts[0], {.target = parts[1]}).model;
  EXPECT_LE(std::pow(evaluate_ratings(context(), model, parts[2]).rmse, 2), 1.14);
}

}  // namespace
}  // namespace tare::test
