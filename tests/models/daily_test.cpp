// Warm starts, updates, and folding in with what a model stores.

#include <filesystem>
#include <functional>

#include "tare/fm.hpp"
#include "tare/imc.hpp"
#include "tare/mf.hpp"
#include "tare/pu.hpp"
#include "tare/recommend.hpp"
#include "tare/svdpp.hpp"
#include "tare/update.hpp"

#include "models/factorization/evidence.hpp"
#include "reference/ratings.hpp"
#include "support/files.hpp"
#include "support/processes.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using reference::log_of;
using reference::scores_of;

// The chosen rows, with only their own ids.
RatingLog rows_where(const RatingLog& log, const std::function<bool(std::int64_t)>& chosen) {
  RatingLog part;
  for (std::int64_t row = 0; row < log.size(); ++row) {
    if (!chosen(row)) continue;
    part.users.push_back(part.user_ids.add(log.user_ids.name(log.users[row])));
    part.items.push_back(part.item_ids.add(log.item_ids.name(log.items[row])));
    if (!log.values.empty()) part.values.push_back(log.values[row]);
    if (!log.times.empty()) part.times.push_back(log.times[row]);
  }
  return part;
}

// Node i follows nodes i + 1 and i + 3, in a ring.
Graph ring_over(const Ids& ids) {
  Graph graph{.edges = {.column_count = ids.size()}, .ids = ids};
  for (std::int32_t node = 0; node < ids.size(); ++node) {
    for (const int step : {1, 3}) {
      graph.edges.columns.push_back((node + step) % ids.size());
      graph.edges.values.push_back(static_cast<float>(step));
    }
    graph.edges.offsets.push_back(std::ssize(graph.edges.columns));
  }
  return graph;
}

SideFeatures features_over(const Ids& ids) {
  SideFeatures table{ids, {.rows = ids.size(), .columns = 3}};
  for (std::int32_t cell = 0; cell < 3 * ids.size(); ++cell) {
    table.matrix.values.push_back(static_cast<float>(cell * cell % 7) / 3 - 1);
  }
  return table;
}

class Daily : public DeviceTest {
 protected:
  Daily() {
    for (std::int64_t row = 0; row < whole.size(); ++row) {
      whole.values[row] = std::max(std::round(whole.values[row]), 1.0F);
    }
    // A user is new, and one new row repeats an old pair.
    const auto late = [&](std::int64_t row) { return whole.users[row] == 9 || row % 7 == 6; };
    before = rows_where(whole, std::not_fn(late));
    whole.users.push_back(0);
    whole.items.push_back(whole.items[0]);
    whole.values.push_back(2);
    whole.times.push_back(whole.times.back());
    today =
        rows_where(whole, [&](std::int64_t row) { return late(row) || row + 1 == whole.size(); });
  }

  template <class Trained>
  Trained reloaded(const Trained& model) const {
    model.save(folder / "m.tare");
    return Trained::load(folder / "m.tare");
  }

  static FactorModel as_old_file(const FactorModel& model) {
    detail::FactorData data = model.data();
    data.evidence = {};
    data.settings = {};
    return FactorModel(std::move(data));
  }

  // An update must be a warm start on all of the rows, which never reads the stored ones.
  template <class Options, class Fit>
  void expect_update_to_recall(const Fit& fit, Options options) {
    options.rank = 2;
    options.iterations = 2;
    options.weights = reference::cyclic_weights(before);
    const auto old = fit(context(), before, options).model;
    const auto [updated, report] = update(context(), reloaded(old), today, {.iterations = 1});
    EXPECT_EQ(report.new_users, 1);

    RatingLog all = before;
    for (std::int64_t row = 0; row < today.size(); ++row) {
      all.users.push_back(all.user_ids.add(today.user_ids.name(today.users[row])));
      all.items.push_back(all.item_ids.add(today.item_ids.name(today.items[row])));
      all.values.push_back(today.values[row]);
      all.times.push_back(today.times[row]);
    }
    std::vector<float> weights = reference::cyclic_weights(before);
    weights.resize(all.size(), 1);
    Options warm{.weights = weights, .iterations = 1};
    warm.training.warm_start = old;
    const std::vector<float> expected =
        fit(context(), all, warm).model.predict(context(), whole).values.to_vector();
    EXPECT_TRUE(all_near(reloaded(updated).predict(context(), whole).values,
                         {expected.begin(), expected.end()}, 2e-3));
  }

  RatingLog whole = reference::drifting_log(10, 9, 5, 1);
  RatingLog before;
  RatingLog today;
  TemporaryFolder folder;
};

TARE_ON_EVERY_DEVICE(Daily);

TEST_P(Daily, AWarmStartInheritsWhatIsNotGiven) {
  const FactorModel old =
      fit_pu(context(), whole,
             {.rank = 3, .iterations = 1, .alpha = 0.002F, .l2 = 0.02F, .confidence_scale = 2})
          .model;
  for (const FactorModel& start : {reloaded(old), as_old_file(old)}) {
    PuOptions options{.iterations = 1, .training = {.warm_start = start}};
    const PuOptions used = fit_pu(context(), whole, options).report.options;
    EXPECT_EQ(used.rank, 3);
    EXPECT_EQ(used.alpha, 0.002F);
    EXPECT_EQ(used.l2, 0.02F);
    EXPECT_EQ(used.confidence_scale, 2);

    options.alpha = 0.5F;
    options.training.given = {"confidence_scale"};
    const PuOptions changed = fit_pu(context(), whole, options).report.options;
    EXPECT_EQ(changed.alpha, 0.5F);
    EXPECT_EQ(changed.l2, 0.02F);
    EXPECT_EQ(changed.confidence_scale, 1);
  }
}

TEST_P(Daily, AWarmStartTrainsAbsentUsersOnTheirStoredRows) {
  const RatingLog active =
      rows_where(whole, [&](std::int64_t row) { return whole.users[row] < 2; });
  MfOptions options{.rank = 2, .iterations = 2};
  options.training.warm_start = reloaded(fit_mf(context(), whole, options).model);
  const auto [kept, report] = fit_mf(context(), active, options);
  EXPECT_TRUE(contains(report.warnings.at(0), "8 users"));
  const FactorModel from_all = fit_mf(context(), whole, options).model;
  EXPECT_TRUE(all_near(scores_of(kept, whole), scores_of(from_all, whole), 1e-3));
  EXPECT_EQ(recommend(context(), kept, whole.user_ids.name(5)).items.size(), 4);

  options.training.drop_absent = true;
  EXPECT_EQ(fit_mf(context(), active, options).model.user_ids(), active.user_ids);
}

TEST_P(Daily, AModelWithNoRowsKeepsFactorsAndRefusesUpdates) {
  MfOptions options{.rank = 2, .iterations = 6, .keep_seen = false};
  const FactorModel old = fit_mf(context(), whole, options).model;
  options.training.warm_start = old;
  const RatingLog most = rows_where(whole, [&](std::int64_t row) { return whole.users[row] != 4; });
  const FactorModel kept = reloaded(fit_mf(context(), most, options).model);
  EXPECT_TRUE(all_near(scores_of(kept, whole), scores_of(old, whole), 0.5));
  EXPECT_ERROR(InvalidInput, "holds none of its rows", update(context(), old, today));
}

TEST_P(Daily, UpdatesOfFactorizationsRecallEveryOldRow) {
  const Graph friends = ring_over(before.user_ids);
  expect_update_to_recall(fit_mf, MfOptions{.l2 = 0.3F, .graph = {.users = &friends}});
  expect_update_to_recall(fit_svdpp, SvdppOptions{.l2 = 0.3F});
  const LogWeighting by_value{.value_weights = {2, 0.5}, .value_edges = {3}};
  expect_update_to_recall(fit_mf, MfOptions{.l2 = 0.3F, .weighting = by_value});
  const LogWeighting decays{.users = {2, 0.1}, .items = {3, 0.1}};
  expect_update_to_recall(fit_mf, MfOptions{.l2 = 0.3F, .weighting = decays});
  expect_update_to_recall(fit_pu, PuOptions{.weighting = decays});
  for (const Confidence form : {Confidence::binary, Confidence::linear, Confidence::logarithmic}) {
    PuOptions options{.confidence = form, .confidence_base = 1, .confidence_scale = 3};
    options.item_power = -0.3F;
    expect_update_to_recall(fit_pu, options);
  }
}

TEST_P(Daily, UpdatesKeepTheFeatures) {
  const SideFeatures items = features_over(whole.item_ids);
  const auto imc = [&](Context& on, const RatingsView& log, const ImcOptions& options) {
    return fit_imc(on, log, {.items = items}, options);
  };
  expect_update_to_recall(imc, ImcOptions{.l2 = 0.5F, .items = {.identity = true}});
  const auto fm = [&](Context& on, const RatingsView& log, FmOptions options) {
    options.item_features = &items;
    return fit_fm(on, log, options);
  };
  expect_update_to_recall(fm, FmOptions{.l2 = 0.5F});
}

TEST_P(Daily, FeaturesOfAnyLayoutComeBackFromAFile) {
  const std::int32_t count = before.item_ids.size();
  SideFeatures one_hot{before.item_ids, {std::vector<float>(std::size_t{20} * count), count, 20}};
  SideFeatures sparse{.ids = before.item_ids, .sparse = {.column_count = 1000}};
  for (std::int32_t item = 0; item < count; ++item) {
    one_hot.matrix.values[std::size_t{21} * item] = 2;
    sparse.sparse.columns.push_back(100 * item);
    sparse.sparse.values.push_back(2);
    sparse.sparse.offsets.push_back(item + 1);
  }
  for (const SideFeatures* given : {&one_hot, &sparse}) {
    const FactorModel model =
        reloaded(fit_imc(context(), before, {.items = *given}, {.rank = 1, .iterations = 1}).model);
    const SideFeatures& kept = *model.data().items.features;
    EXPECT_EQ(kept.matrix.values, given->matrix.values);
    EXPECT_EQ(kept.sparse.columns, given->sparse.columns);
    EXPECT_EQ(update(context(), model, before, {.iterations = 1}).model.item_ids(), given->ids);
  }
}

TEST_P(Daily, OneNewRowLeavesAUsersPastEvenInAnOldFile) {
  const RatingLog log = reference::planted_log(14, 12, 0.8, 0.1);
  const FactorModel old = fit_mf(context(), log, {.rank = 2, .iterations = 8, .l2 = 0.5F}).model;
  const std::string user(log.user_ids.name(0));
  const RatingLog one = log_of({{user, "fresh", 3}});
  for (const FactorModel& start : {old, as_old_file(old)}) {
    const auto [model, report] = update(context(), start, one);
    EXPECT_TRUE(all_near(scores_of(model, log), scores_of(old, log),
                         start.data().evidence.known ? 0.15 : 0.3));
    EXPECT_EQ(report.new_items, 1);
    EXPECT_EQ(report.warnings.size(), start.data().evidence.known ? 0 : 1);
    EXPECT_EQ(model.data().seen_items.size(), log.size() + 1);
  }
}

TEST_P(Daily, AnOldFileShowsItsMeanCount) {
  RatingLog plays = reference::planted_clicks(12, 9);
  plays.values.assign(plays.size(), 20);
  const PuOptions options{
      .rank = 2, .iterations = 12, .l2 = 0.05F, .confidence = Confidence::linear};
  const FactorModel old = as_old_file(fit_pu(context(), plays, options).model);
  EXPECT_NEAR(detail::stored_rows(old.data(), {0, 12}).values.at(0), 20, 1);
}

TEST_P(Daily, ValuesTakeAByteOrNothingAndComeBackExactly) {
  if (GetParam().device != Device::cpu) GTEST_SKIP() << "files are written on the host";
  RatingLog log = reference::planted_log(300, 300, 0.8, 0.1);
  const std::vector<float> distinct = log.values;
  for (const auto& [levels, bytes] : {std::pair(1, 0), {5, 1}, {1000, 2}, {0, 4}}) {
    for (std::int64_t row = 0; row < log.size(); ++row) {
      log.values[row] = levels == 0 ? distinct[row] : static_cast<float>(row % levels);
    }
    const FactorModel model = fit_mf(context(), log, {.rank = 1, .iterations = 1}).model;
    as_old_file(model).save(folder / "bare.tare");
    EXPECT_EQ(reloaded(model).data().evidence.values.to_vector(),
              model.data().evidence.values.to_vector());
    EXPECT_LT(std::filesystem::file_size(folder / "m.tare") -
                  std::filesystem::file_size(folder / "bare.tare"),
              bytes * log.size() + 5000);
  }
}

TEST_P(Daily, ProcessesUpdateAsOne) {
  const FactorModel old = reloaded(fit_pu(context(), before, {.rank = 2, .iterations = 2}).model);
  const FactorModel alone = update(context(), old, today, {.iterations = 1}).model;
  on_processes(2, options(), [&](Context& process) {
    RatingLog share = today;
    const std::vector<std::int64_t> bounds{0, 3, today.size()};
    share.users = share_of(process, today.users, bounds);
    share.items = share_of(process, today.items, bounds);
    share.values = share_of(process, today.values, bounds);
    share.times = share_of(process, today.times, bounds);
    update(process, old, share, {.iterations = 1}).model.save(process, folder / "shared.tare");
  });
  const FactorModel shared = FactorModel::load(folder / "shared.tare");
  EXPECT_TRUE(all_near(scores_of(shared, whole), scores_of(alone, whole), 1e-3));
  EXPECT_EQ(detail::stored_rows(shared.data(), {0, 10}).values,
            detail::stored_rows(alone.data(), {0, 10}).values);
}

// A trained row is stationary, so folding in its own rows gives it back, if the terms are the same.
TEST_P(Daily, FoldingInUsesTheGraphAndTheFeatures) {
  if (emulated()) GTEST_SKIP() << "convergence takes too many sweeps";
  const RatingLog own = rows_where(whole, [&](std::int64_t row) { return whole.users[row] < 3; });
  const auto expect_stationary = [&](const FactorModel& trained) {
    const FactorModel model = reloaded(trained);
    EXPECT_TRUE(all_near(scores_of(fold_in_users(context(), model, own).model, own),
                         scores_of(model, own), 5e-3));
  };
  const Graph friends = ring_over(whole.user_ids);
  for (const GraphPenalty penalty : {GraphPenalty::individual, GraphPenalty::average}) {
    const GraphRegularization graph{.users = &friends, .penalty = penalty, .strength = 0.3F};
    expect_stationary(
        fit_mf(context(), whole, {.rank = 2, .iterations = 80, .l2 = 0.1F, .graph = graph}).model);
    expect_stationary(
        fit_pu(context(), whole, {.rank = 2, .iterations = 80, .graph = graph}).model);
  }
  const SideFeatures users = features_over(whole.user_ids);
  for (const bool positive_only : {false, true}) {
    ImcOptions options{.rank = 2, .iterations = 80, .l2 = 0.3F, .positive_only = positive_only};
    options.users = {.identity = true, .identity_l2 = 2};
    options.cg_tolerance = 1e-6F;
    expect_stationary(fit_imc(context(), whole, {.users = users}, options).model);
  }
}

TEST_P(Daily, AFoldedRowWithNoWeightStaysWithItsNeighbours) {
  Ids nodes = before.item_ids;
  nodes.add("cold");
  const Graph similar = ring_over(nodes);
  const GraphRegularization graph{.items = &similar, .strength = 1};
  const RatingLog faint = log_of({{std::string(before.user_ids.name(0)), "cold", 3}});
  const FoldInOptions hardly{.weights = std::vector{1e-6F}};
  for (const FactorModel& model :
       {fit_mf(context(), before, {.rank = 2, .iterations = 2, .l2 = 0.1F, .graph = graph}).model,
        fit_pu(context(), before, {.rank = 2, .iterations = 2, .alpha = 1e-3F, .graph = graph})
            .model}) {
    const FactorModel folded = fold_in_items(context(), model, faint, hardly).model;
    const std::vector<float> factors = model.item_factors().values.to_vector();
    EXPECT_GT(std::abs(factors.back()), 0.02);
    EXPECT_TRUE(all_near(folded.item_factors().values, {factors.begin(), factors.end()}, 0.01));
  }
}

TEST_P(Daily, APastCountsAsTheRowsThatItStandsFor) {
  const RatingLog old_rows = rows_where(whole, [](std::int64_t row) { return row < 5; });
  RatingLog all = old_rows;
  all.users.push_back(0);
  all.items.push_back(0);
  all.values.push_back(4);
  all.times.push_back(whole.times[4] + 1);
  const RatingLog fresh = rows_where(all, [](std::int64_t row) { return row == 5; });
  const RatingLog log = rows_where(whole, [&](std::int64_t row) { return row + 1 < whole.size(); });
  const LogWeighting decay{.users = {2, 0.1}};
  for (const FactorModel& model :
       {fit_mf(context(), log, {.rank = 2, .iterations = 2, .l2 = 0.3F, .weighting = decay}).model,
        fit_pu(context(), log, {.rank = 2, .iterations = 2}).model}) {
    const FactorModel both = fold_in_users(context(), model, fresh, {.keep_past = true}).model;
    const std::vector<float> expected =
        fold_in_users(context(), model, all).model.user_factors().values.to_vector();
    EXPECT_TRUE(all_near(both.user_factors().values, {expected.begin(), expected.end()}, 1e-4));
    EXPECT_EQ(recommend(context(), both, all.user_ids.name(0)).items.size(), 4);
  }
}

}  // namespace
}  // namespace tare::test
