// What a fit decides beyond its model: settings with no effect, targets, and the rows held out.

#include <algorithm>

#include "tare/candidates.hpp"

#include "core/model_file.hpp"
#include "data/hold_out.hpp"
#include "reference/ratings.hpp"
#include "support/files.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

class FitJob : public DeviceTest {
 protected:
  const RatingLog log_ = reference::planted_log(8, 6, 0.8, 0.2);
  const RatingLog target_ = reference::planted_log(8, 6, 0.4, 0.2, 2);
};
TARE_ON_EVERY_DEVICE(FitJob);

TEST_P(FitJob, WarnsOfSettingsWithNoEffectAndLeavesThemOutOfTheReport) {
  const auto report = fit(context(), log_,
                          MfOptions{.rank = 1,
                                    .solver = Solver::als,
                                    .iterations = 1,
                                    .rate = 0.5F,
                                    .training = {.patience = 7}})
                          .report;
  EXPECT_EQ(report.warnings, (std::vector<std::string>{
                                 "`training.patience` has no effect without `training.validation`",
                                 "`rate` has no effect under the solver als"}));
  EXPECT_EQ(std::ranges::count(report.settings, "rate"), 0);
  EXPECT_EQ(std::ranges::count(report.settings, "l2"), 1);
}

TEST_P(FitJob, RefusesSettingsThatConflict) {
  const auto mf = [&](const MfOptions& options) { fit(context(), log_, options); };
  EXPECT_ERROR(InvalidInput, "`graph.cg_steps` needs `graph.users`",
               mf({.graph = {.cg_steps = 2}}));
  EXPECT_ERROR(InvalidInput, "`matching` needs `target`", mf({.matching = TargetMatching()}));
  EXPECT_ERROR(InvalidInput, "`users.floor` needs `users.half_life`",
               mf({.weighting = LogWeighting{.users = {.floor = 0.5}}}));
  EXPECT_ERROR(InvalidInput, "`adapt=none`",
               mf({.adapt = Serve::none, .weighting = LogWeighting{.users = {2}}}));
  EXPECT_ERROR(InvalidInput, "`batches` needs `solver=sgd`",
               fit(context(), log_, {}, ImcOptions{.batches = 2}));
}

TEST_P(FitJob, AMatchingTrainsAsItsWeightsDo) {
  const TargetMatching matching{
      .coordinates = {"value"}, .binning = {.bins = 2}, .match = {.lambda = {5}}};
  const std::vector<float> base = reference::cyclic_weights(log_);
  const Matching by_hand =
      soft_match(context(), rating_coordinates(context(), log_, target_, {"value"}, {.bins = 2}),
                 {.lambda = {5}, .base_weights = base});
  const auto expect_same = [&](auto options) {
    options.iterations = 1;
    options.weights = by_hand.weights;
    const double expected = fit(context(), log_, options).report.objective;
    options.weights = base;
    options.target = target_;
    options.matching = matching;
    const auto report = fit(context(), log_, options).report;
    EXPECT_EQ(report.objective, expected);
    EXPECT_EQ(report.matching->effective_size, by_hand.effective_size);
    EXPECT_FALSE(report.options.target);
  };
  expect_same(MfOptions{.rank = 1});
  expect_same(FmOptions{.rank = 1, .solver = Solver::als});
}

TEST_P(FitJob, RefusesACheckpointOfTheEarlierForm) {
  const TemporaryFolder folder;
  detail::ModelWriter file(folder / "old", "checkpoint");
  file.put("options", std::string("mf, rank 1"));
  file.commit();
  EXPECT_ERROR(InvalidInput, "an earlier version of Tare; remove it",
               fit_mf(context(), log_, {.rank = 1, .training = {.checkpoint = folder / "old"}}));
}

TEST_P(FitJob, ThePartsOfAHoldOutMakeTheWhole) {
  const detail::HoldOut choice(queue(), upload(queue(), RowMask{0, 1, 2, 1, 0}));
  const auto weights = upload(queue(), std::vector<float>{1, 2, 3, 4, 5});
  EXPECT_EQ(download(queue(), choice.weights(weights, Part::held_out)),
            (std::vector<float>{0, 2, 0, 4, 0}));
  EXPECT_EQ(download(queue(), choice.weights({}, Part::kept)), (std::vector<float>{1, 0, 0, 0, 1}));
  EXPECT_EQ(download(queue(), choice.rows(Part::kept)), (std::vector<kernels::Position>{0, 4}));

  std::vector<int> times_held(6);
  for (const RowMask& fold : detail::HoldOut::folds({0, 0, 1, 2, 3, 3}, 2, 1)) {
    EXPECT_EQ(fold[0], fold[1]);
    EXPECT_EQ(fold[1] + fold[2] + fold[3] + fold[4], 2);
    for (std::size_t row = 0; row < fold.size(); ++row) times_held[row] += fold[row];
  }
  EXPECT_EQ(times_held, std::vector<int>(6, 1));
}

}  // namespace
}  // namespace tare::test
