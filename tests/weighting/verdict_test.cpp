#include <algorithm>
#include <cmath>
#include <numeric>

#include "tare/candidates.hpp"
#include "tare/io.hpp"

#include "reference/ratings.hpp"
#include "runtime/random.hpp"
#include "support/files.hpp"
#include "support/testing.hpp"
#include "verdict/differences.hpp"

namespace tare::test {
namespace {

using kernels::Random;

TEST(PairedDifferences, AddTheVarianceOfClustersSeedsAndTheTargetSample) {
  // Shares .1, .3, .2, .4 and mean differences 1, 2, 3, 5 give D = 3.3.
  detail::ScoredRows rows{.ratios = {1, 3, 2, 4}, .clusters = {0, 0, 1, 2}, .halves = {0, 0, 1, 1}};
  const detail::Differences seeds{{0, 1, 2, 4}, {2, 3, 4, 6}};
  const double clusters = 0.62 * 0.62 + 0.06 * 0.06 + 0.68 * 0.68;
  EXPECT_NEAR(estimate(rows, seeds).mean, 3.3, 1e-12);
  EXPECT_NEAR(estimate(rows, seeds).standard_error, std::sqrt(clusters + 2), 1e-12);
  EXPECT_NEAR(estimate(rows, seeds, detail::Half::first).mean, 1.75, 1e-12);
  EXPECT_NEAR(effective_clusters(rows), 1 / 0.36, 1e-12);

  // The two bins have the means 1.75 and 13/3.
  rows.bins = {{0, 0, 1, 1}};
  rows.target_size = 10;
  const double explained = 0.4 * std::pow(1.75 - 3.3, 2) + 0.6 * std::pow(13.0 / 3 - 3.3, 2);
  EXPECT_NEAR(estimate(rows, seeds).standard_error, std::sqrt(clusters + 2 + explained / 10),
              1e-12);
}

// y = x^2 + noise, which a line cannot fit: the best line depends on where x lies.
Table curved_sample(int rows, double shift, Random random, bool labelled) {
  Table table{{{.name = "x"}, {.name = "y"}}};
  for (int row = 0; row < rows; ++row) {
    const double x = shift + random.normal(2 * row);
    table.columns[0].numbers.push_back(x);
    table.columns[1].numbers.push_back(x * x + 0.5 * random.normal(2 * row + 1));
  }
  if (!labelled) table.columns.pop_back();
  return table;
}

class Verdicts : public DeviceTest {
 protected:
  Verdict judge_curve(int source_rows, int target_rows, double shift, int seed, bool labelled,
                      const MatchingSearch& search = {}) {
    const Table source = curved_sample(source_rows, 0, Random(seed).stream(0), true);
    const Table target = curved_sample(target_rows, shift, Random(seed).stream(1), labelled);
    const Coordinates bins = table_coordinates(context(), source, target, {"x"});
    return validate(context(), bins, ridge_learner(context(), source, target, {.label = "y"}),
                    matching_candidates(context(), bins, search));
  }

  int helps_in_100(int source_rows, int target_rows, double shift, bool labelled) {
    int helps = 0;
    for (int seed = 0; seed < 100; ++seed) {
      helps +=
          judge_curve(source_rows, target_rows, shift, seed, labelled).finding == Finding::helps
              ? 1
              : 0;
    }
    RecordProperty("helps_" + std::to_string(target_rows) + (labelled ? "_labelled" : ""), helps);
    return helps;
  }

  Coordinates two_coordinates(int rows) {
    std::vector<std::int32_t> a(rows);
    std::vector<std::int32_t> b(rows);
    for (int row = 0; row < rows; ++row) {
      a[row] = row % 2;
      b[row] = row / 2 % 2;
    }
    return {make_coordinate(context(), "a", a, {0.8, 0.2}),
            make_coordinate(context(), "b", b, {0.7, 0.3})};
  }
};

TARE_ON_EVERY_DEVICE(Verdicts);

TEST_P(Verdicts, SeldomSayHelpsWithoutAShift) {
  if (TARE_EMULATED || emulated()) GTEST_SKIP() << "too slow under sanitizers";
  for (const bool labelled : {false, true}) {
    EXPECT_LE(helps_in_100(2000, 200, 0, labelled), 10);
    EXPECT_LE(helps_in_100(2000, 2000, 0, labelled), 10);
  }
}

TEST_P(Verdicts, UsuallySayHelpsUnderAShiftWithAMisspecifiedLearner) {
  if (TARE_EMULATED || emulated()) GTEST_SKIP() << "too slow under sanitizers";
  EXPECT_GE(helps_in_100(1000, 1000, 1, false), 80);
  EXPECT_GE(helps_in_100(1000, 1000, 1, true), 80);
}

TEST_P(Verdicts, ReturnTheBestCandidatesWeights) {
  const Verdict verdict = judge_curve(300, 300, 1, 0, true, {.strengths = {1, 100}});
  EXPECT_EQ(verdict.finding, Finding::helps);
  EXPECT_TRUE(verdict.scored_target);
  EXPECT_EQ(verdict.weights.size(), 300);
  const CandidateResult& best = verdict.candidates.at(0);
  EXPECT_EQ(best.label, (CandidateLabel{"soft", {"x"}, {{"lambda", {100}}}}));
  EXPECT_NEAR(best.gain, 1e4 * (1 - best.error / verdict.unweighted_error), 1e-6);
}

// A caller's learner on 40 rows: the loss is the distance of two shares from the target's.
Learner share_learner(double sign) {
  return {.losses =
              [sign](const LearnerTrial& trial) {
                double a = 0;
                double b = 0;
                for (int row = 0; row < 40; ++row) {
                  a += row % 2 * trial.weights[row] / 40.0;
                  b += row / 2 % 2 * trial.weights[row] / 40.0;
                }
                std::vector<double> losses(60, 1 + sign * (std::abs(a - 0.2) + std::abs(b - 0.3)));
                for (int row = 0; row < 60; ++row) losses[row] += 0.01 * a * (row % 3 - 1);
                return losses;
              },
          .scores_target = true};
}

TEST_P(Verdicts, CombineTheCoordinatesThatHelpAlone) {
  const Coordinates bins = two_coordinates(40);
  const Candidates candidates = matching_candidates(context(), bins, {.strengths = {1, 1000}});
  const Verdict verdict = validate(context(), bins, share_learner(1), candidates);
  EXPECT_EQ(verdict.finding, Finding::helps);
  EXPECT_EQ(verdict.candidates.size(), 5);
  EXPECT_EQ(verdict.candidates[0].label,
            (CandidateLabel{"soft", {"a", "b"}, {{"lambda", {1000, 1000}}}}));
  EXPECT_NEAR(verdict.unweighted_error, 1.5, 1e-6);
  EXPECT_NEAR(verdict.gain, 1e4 * 0.5 / 1.5, 20);

  const Verdict reversed = validate(context(), bins, share_learner(-1), candidates);
  EXPECT_EQ(reversed.finding, Finding::hurts);
  EXPECT_EQ(reversed.candidates.size(), 4);
  EXPECT_TRUE(reversed.weights.empty());
}

TEST_P(Verdicts, HoldEachRowOutOnceAndNeverTrainOnIt) {
  const Coordinates bins = two_coordinates(12);
  std::vector<int> times_held(12);
  const Learner learner{.losses = [&](const LearnerTrial& trial) {
    EXPECT_NEAR(std::accumulate(trial.weights.begin(), trial.weights.end(), 0.0), 8, 1e-5);
    for (int row = 0; row < 12; ++row) {
      times_held[row] += trial.held_out[row];
      EXPECT_EQ(trial.weights[row] == 0, trial.held_out[row] == 1);
    }
    return std::vector<double>(4, 1);
  }};
  const Verdict verdict =
      validate(context(), bins, learner,
               matching_candidates(context(), bins, {.match = {.lambda = {1}}}), {.folds = 3});
  EXPECT_EQ(times_held, std::vector<int>(12, 2));
  EXPECT_EQ(verdict.finding, Finding::cannot_tell);
  EXPECT_TRUE(contains(verdict.warnings.back(), "a verdict needs 20"));
}

TEST_P(Verdicts, LeaveOutInfeasibleCandidatesAndRefuseBadLearners) {
  const Coordinates bins = two_coordinates(40);
  const MatchingSearch capped{.strengths = {HUGE_VAL}, .match = {.max_weight = 1.5}};
  const Candidates candidates = matching_candidates(context(), bins, capped);
  const Verdict verdict = validate(context(), bins, share_learner(1), candidates);
  EXPECT_EQ(verdict.candidates.size(), 1);
  EXPECT_TRUE(contains(verdict.warnings.at(0), "left out soft a at lambda inf"));
  const Learner short_one{.losses = [](const LearnerTrial&) { return std::vector<double>(3); }};
  EXPECT_ERROR(InvalidInput, "3 losses for 8 held-out rows",
               validate(context(), bins, short_one, candidates));
}

TEST_P(Verdicts, ScoreTheRatingModelOnTheTargetOrOnHeldOutRows) {
  const RatingLog log = reference::planted_log(12, 10, 0.8, 0.3, 1);
  RatingLog recent = reference::planted_log(12, 10, 0.3, 0.3, 2);
  const MfOptions model{.rank = 2, .solver = Solver::cg, .iterations = 2};
  const Coordinates bins = rating_coordinates(context(), log, recent, {"us"});
  const Candidates one = matching_candidates(context(), bins, {.match = {.lambda = {100}}});
  const Verdict scored =
      validate(context(), bins, mf_learner(context(), log, recent, model), one, {.repeats = 1});
  EXPECT_NEAR(scored.unweighted_error,
              evaluate_ratings(context(), fit_mf(context(), log, model).model, recent).rmse, 1e-6);

  recent.values.clear();
  const Learner learner = mf_learner(context(), log, recent, model);
  const Verdict held_out = validate(context(), bins, learner, one, {.repeats = 1});
  EXPECT_FALSE(held_out.scored_target);
  EXPECT_EQ(held_out.scored_rows, std::ranges::count(learner.held_out, 1));
}

TEST_P(Verdicts, NeverScoreARatingUnderWeightsThatSawIt) {
  const RatingLog log = reference::log_of({{"a", "x", 1}, {"a", "y", 5}});
  RatingLog recent;
  for (int row = 0; row < 40; ++row) {
    recent.users.push_back(recent.user_ids.add(std::to_string(row)));
    recent.items.push_back(recent.item_ids.add("x"));
    recent.values.push_back(row == 0 ? 5 : 1);
  }
  // Only the first row has a loss, which is the weight of the high ratings: its own kind.
  const Learner learner{.losses =
                            [](const LearnerTrial& trial) {
                              std::vector<double> losses(40);
                              losses[0] = 40 * trial.weights[1];
                              return losses;
                            },
                        .scores_target = true};
  const Verdict verdict =
      validate(context(), rating_coordinates(context(), log, recent, {"us"}), learner,
               {value_candidates(context(), log, recent, {.strengths = {HUGE_VAL}})});
  EXPECT_NEAR(verdict.candidates.at(0).error, 0, 1e-4);
  EXPECT_TRUE(all_near(verdict.weights, {1.95, 0.05}, 1e-4));
  EXPECT_ERROR(InvalidInput, "this learner is none",
               validate(context(), rating_coordinates(context(), log, recent, {"us"}), learner,
                        {{decay_candidate({.users = {4}})}}));
}

TEST_P(Verdicts, HoldOutTheEndOfTheLogForATargetFromAfterIt) {
  const RatingLog log = reference::drifting_log(10, 12, 10, 0);
  RatingLog later = log;
  for (std::int64_t& time : later.times) time += 1000 * 86400;
  const Learner learner = mf_learner(context(), log, later);
  EXPECT_FALSE(learner.scores_target) << "all of its pairs are in the log";
  std::vector<std::int64_t> times = log.times;
  std::ranges::sort(times);
  EXPECT_EQ(learner.held_out, split_after(log, times[90]));
  EXPECT_EQ(mf_learner(context(), log, log).held_out, split_latest(log, 5));
}

TEST_P(Verdicts, FindThatHardMatchingOfUserActivityHurtsOnMovieLens) {
  TARE_SKIP_WITHOUT_DATA();
  if (TARE_EMULATED || emulated()) GTEST_SKIP() << "too slow under sanitizers";
  const RatingLog all = read_ratings(data_folder() / "ml-100k/u.data");
  const RowMask latest = split_latest(all, 5);
  const RatingLog log = select_rows(all, latest, Part::kept);
  const RatingLog recent = select_rows(all, latest, Part::held_out);
  const Coordinates bins = rating_coordinates(context(), log, recent, {"us"});
  const Verdict verdict =
      validate(context(), bins, mf_learner(context(), log, recent),
               matching_candidates(context(), bins, {.match = {.lambda = {1e4}}}));
  EXPECT_EQ(verdict.finding, Finding::hurts);
}

}  // namespace
}  // namespace tare::test
