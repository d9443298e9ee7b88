// Weights for one side of a factorization, and the rules that give them.

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "tare/io.hpp"
#include "tare/metrics.hpp"
#include "tare/mf.hpp"
#include "tare/pu.hpp"
#include "tare/recommend.hpp"
#include "tare/svdpp.hpp"

#include "reference/ratings.hpp"
#include "reference/row_problem.hpp"
#include "support/files.hpp"
#include "support/processes.hpp"
#include "support/same_model.hpp"

namespace tare::test {
namespace {

using Doubles = std::vector<double>;

// Out of order, with ties in time and some pairs repeated.
RatingLog tangled_log() {
  const RatingLog plain = reference::drifting_log(9, 10, 6, 1);
  RatingLog log{.user_ids = plain.user_ids, .item_ids = plain.item_ids};
  for (std::int64_t i = 0; i < plain.size() + 8; ++i) {
    const std::int64_t row = i * 7919 % plain.size();
    log.users.push_back(plain.users[row]);
    log.items.push_back(plain.items[row]);
    log.values.push_back(std::max(plain.values[row], 0.5F));
    log.times.push_back(plain.times[row] / 200'000 * 200'000);
  }
  return log;
}

Doubles with_totals_of(const std::vector<float>& base, Doubles weights,
                       const std::vector<std::int32_t>& keys) {
  std::map<std::int32_t, double> wanted;
  std::map<std::int32_t, double> totals;
  for (std::size_t row = 0; row < keys.size(); ++row) {
    wanted[keys[row]] += base[row];
    totals[keys[row]] += weights[row];
  }
  for (std::size_t row = 0; row < keys.size(); ++row) {
    weights[row] *= wanted[keys[row]] / totals[keys[row]];
  }
  return weights;
}

Doubles naive_user_weights(const RatingLog& log, const std::vector<float>& base,
                           tare::Decay decay) {
  Doubles weights;
  for (std::int64_t row = 0; row < log.size(); ++row) {
    double place = 0;
    for (std::int64_t other = 0; other < log.size(); ++other) {
      if (other == row || log.users[other] != log.users[row]) continue;
      place += log.times[other] > log.times[row] ? 1 : log.times[other] == log.times[row] ? 0.5 : 0;
    }
    weights.push_back(base[row] * (decay.floor + std::pow(0.5, place / decay.half_life)));
  }
  return with_totals_of(base, weights, log.users);
}

Doubles naive_item_weights(const RatingLog& log, const std::vector<float>& base, tare::Decay decay,
                           bool positive_only) {
  Doubles weights;
  for (std::int64_t row = 0; row < log.size(); ++row) {
    const double days = static_cast<double>(std::ranges::max(log.times) - log.times[row]) / 86400;
    weights.push_back(base[row] * (decay.floor + std::pow(0.5, days / decay.half_life)));
  }
  return with_totals_of(base, weights,
                        positive_only ? std::vector<std::int32_t>(log.size()) : log.items);
}

// Each row is a factor and then a bias.
using SideRows = std::vector<Doubles>;

SideRows rows_of(const MatrixView& factors, View<float> biases) {
  const std::vector<float> values = factors.values.to_vector();
  const std::vector<float> shifts = biases.to_vector();
  SideRows rows;
  for (std::int64_t row = 0; row < factors.rows; ++row) {
    const auto first = values.begin() + row * factors.columns;
    rows.emplace_back(first, first + factors.columns).push_back(shifts.empty() ? 0 : shifts[row]);
  }
  return rows;
}

SideRows users_in(const FactorModel& m) { return rows_of(m.user_factors(), m.user_biases()); }
SideRows items_in(const FactorModel& m) { return rows_of(m.item_factors(), m.item_biases()); }

Doubles flat(const SideRows& rows) {
  Doubles all;
  for (const Doubles& row : rows) all.insert(all.end(), row.begin(), row.end());
  return all;
}

struct HalfStepTerms {
  double mean = 0;
  double alpha = 0;  // Positive-only data has one, and a linear confidence.
  double l2 = 0;
  double exponent = 0;
};

SideRows naive_half_step(const std::vector<std::int32_t>& keys,
                         const std::vector<std::int32_t>& others, const std::vector<float>& values,
                         const std::vector<float>& weights, int count, const SideRows& fixed,
                         const HalfStepTerms& terms) {
  const int rank = static_cast<int>(fixed.front().size()) - 1;
  SideRows solved;
  for (std::int32_t key = 0; key < count; ++key) {
    reference::RowProblem problem{
        .alpha = terms.alpha, .bias_penalty = 3, .biased = terms.alpha == 0};
    std::map<std::int32_t, double> confidences;
    const auto add = [&](std::int32_t other, double weight, double target) {
      problem.factors.emplace_back(fixed[other].begin(), fixed[other].end() - 1);
      problem.weights.push_back(weight);
      problem.targets.push_back(target);
    };
    for (std::size_t row = 0; row < keys.size(); ++row) {
      if (keys[row] != key) continue;
      const std::int32_t other = others[row];
      if (problem.biased) add(other, weights[row], values[row] - terms.mean - fixed[other].back());
      if (!problem.biased) confidences[other] += weights[row] * values[row];
    }
    for (const auto& [other, confidence] : confidences) add(other, confidence, 1);
    problem.background.assign(rank, Doubles(rank));
    for (const Doubles& y : fixed) {
      for (int i = 0; i < rank * rank; ++i) {
        problem.background[i / rank][i % rank] += terms.alpha * y[i / rank] * y[i % rank];
      }
    }
    const double total = std::reduce(problem.weights.begin(), problem.weights.end()) +
                         terms.alpha * static_cast<double>(fixed.size());
    problem.penalty = terms.l2 * std::pow(std::max(total, 1.0), terms.exponent);
    solved.push_back(problem.solve(rank));
    solved.back().resize(rank + 1);
  }
  return solved;
}

class SideWeights : public DeviceTest {
 protected:
  template <class Options, class Fit>
  void expect_closing_steps(Fit fit, Options settings, HalfStepTerms terms) {
    std::vector<float> for_users;
    std::vector<float> for_items;
    for (std::int64_t row = 0; row < log.size(); ++row) {
      for_users.push_back(0.5F + static_cast<float>(row % 4));
      for_items.push_back(0.25F * static_cast<float>(1 + row % 7));
    }
    settings.weights = base;
    const FactorModel plain = fit(context(), log, settings).model;
    settings.user_weights = for_users;
    settings.item_weights = for_items;
    const FactorModel sided = fit(context(), log, settings).model;
    terms.mean = plain.mean();
    const SideRows items = naive_half_step(log.items, log.users, log.values, for_items,
                                           log.item_ids.size(), users_in(plain), terms);
    const SideRows users = naive_half_step(log.users, log.items, log.values, for_users,
                                           log.user_ids.size(), items, terms);
    EXPECT_TRUE(all_near(flat(items_in(sided)), flat(items), 2e-4));
    EXPECT_TRUE(all_near(flat(users_in(sided)), flat(users), 2e-4));
    EXPECT_FALSE(all_near(flat(users_in(sided)), flat(users_in(plain)), 1e-2));
  }

  // The log's own users, folded in, must be what training made of them.
  template <class Options, class Fit>
  void expect_stored_rule(Fit fit, const Options& settings) {
    const TemporaryFolder folder;
    fit(context(), log, settings).model.save(folder / "m.tare");
    const FactorModel model = FactorModel::load(folder / "m.tare");
    EXPECT_EQ(model.weighting(), *settings.weighting);
    const FoldedIn folded = fold_in_users(context(), model, log);
    EXPECT_TRUE(all_near(flat(users_in(folded.model)), flat(users_in(model)), 2e-4));
    RatingLog undated = log;
    undated.times.clear();
    const FoldedIn alike = fold_in_users(context(), model, undated);
    EXPECT_TRUE(contains(alike.warnings.at(0), "has no times"));
    EXPECT_FALSE(all_near(flat(users_in(alike.model)), flat(users_in(model)), 1e-2));
  }

  const RatingLog log = tangled_log();
  const std::vector<float> base = reference::cyclic_weights(log);
  const LogWeighting decays{.users = {2, 0.1}, .items = {20, 0.05}};
  const LogWeighting rule{decays.users, decays.items, {3, 1, 0.5F}, {2.5F, 3.5F}};
};
TARE_ON_EVERY_DEVICE(SideWeights);

TEST_P(SideWeights, FollowTheRule) {
  std::vector<float> valued = base;
  for (std::int64_t row = 0; row < log.size(); ++row) {
    valued[row] *= log.values[row] < 2.5 ? 3 : log.values[row] < 3.5 ? 1 : 0.5F;
  }
  for (const bool positive_only : {false, true}) {
    const LogWeights weights = log_weights(context(), log, rule, {base, positive_only});
    EXPECT_EQ(weights.weights.to_vector(), valued);
    EXPECT_TRUE(
        all_near(weights.user_weights, naive_user_weights(log, valued, rule.users), 0, 1e-5));
    EXPECT_TRUE(all_near(weights.item_weights,
                         naive_item_weights(log, valued, rule.items, positive_only), 0, 1e-5));
  }
  const LogWeights none = log_weights(context(), log, {});
  EXPECT_EQ(none.weights.to_vector(), std::vector<float>(log.size(), 1));
  EXPECT_TRUE(none.user_weights.empty() && none.item_weights.empty());
}

TEST_P(SideWeights, TakeTimesThatSpanMoreThan32Bits) {
  RatingLog wide = log;
  for (std::int64_t& time : wide.times) time = (time - 1'605'000'000) * 4096;
  const LogWeights weights = log_weights(context(), wide, {decays.users, {20 * 4096}}, {base});
  EXPECT_TRUE(all_near(weights.user_weights, naive_user_weights(log, base, decays.users), 0, 1e-5));
  EXPECT_TRUE(
      all_near(weights.item_weights, naive_item_weights(log, base, decays.items, false), 0, 1e-5));
}

TEST_P(SideWeights, SolveTheItemsAndThenTheUsers) {
  for (const Solver solver : {Solver::als, Solver::cg}) {
    expect_closing_steps(fit_mf,
                         MfOptions{.rank = 2, .solver = solver, .iterations = 2, .l2 = 0.5F},
                         {.l2 = 0.5, .exponent = 0.25});
    expect_closing_steps(fit_pu,
                         PuOptions{.rank = 2,
                                   .solver = solver,
                                   .iterations = 2,
                                   .alpha = 0.5F,
                                   .l2 = 0.02F,
                                   .confidence = Confidence::linear},
                         {.alpha = 0.5, .l2 = 0.02, .exponent = 1});
  }
}

TEST_P(SideWeights, ScaleALogarithmicConfidence) {
  const std::vector<float> side =
      log_weights(context(), log, decays, {base}).user_weights.to_vector();
  std::map<std::pair<int, int>, std::pair<double, double>> counts;  // As trained, and on the side.
  for (std::int64_t row = 0; row < log.size(); ++row) {
    auto& [trained, sided] = counts[{log.users[row], log.items[row]}];
    trained += base[row] * log.values[row];
    sided += side[row] * log.values[row];
  }
  RatingLog pairs;
  for (const auto& [pair, count] : counts) {
    pairs.users.push_back(pair.first);
    pairs.items.push_back(pair.second);
    pairs.values.push_back(
        static_cast<float>(std::log2(1 + count.first) * count.second / count.first));
  }
  const auto [model, report] =
      fit_pu(context(), log, {.rank = 2, .weights = base, .iterations = 2, .user_weights = side});
  const SideRows expected =
      naive_half_step(pairs.users, pairs.items, pairs.values, std::vector<float>(pairs.size(), 1),
                      log.user_ids.size(), items_in(model),
                      {.alpha = *report.options.alpha, .l2 = *report.options.l2, .exponent = 1});
  EXPECT_TRUE(all_near(flat(users_in(model)), flat(expected), 2e-4));
}

TEST_P(SideWeights, SurviveAFile) {
  const TemporaryFolder folder;
  const MfOptions ruled{.rank = 2, .iterations = 2, .l2 = 0.5F, .weighting = rule};
  write_log_weights(folder / "w.csv", log_weights(context(), log, rule));
  EXPECT_TRUE(folder.read("w.csv").starts_with("weight,user_weight,item_weight\n"));
  const LogWeights read = read_log_weights(folder / "w.csv");
  const MfOptions given{.rank = 2,
                        .weights = read.weights,
                        .iterations = 2,
                        .l2 = 0.5F,
                        .user_weights = read.user_weights,
                        .item_weights = read.item_weights};
  EXPECT_EQ(users_in(fit_mf(context(), log, given).model),
            users_in(fit_mf(context(), log, ruled).model));

  write_log_weights(folder / "w.csv", log_weights(context(), log, {.users = rule.users}));
  EXPECT_TRUE(read_log_weights(folder / "w.csv").item_weights.empty());
  EXPECT_EQ(read_weights(folder / "w.csv"), std::vector<float>(log.size(), 1));
}

TEST_P(SideWeights, WeighAFoldedInUserAlike) {
  expect_stored_rule(fit_mf, MfOptions{.rank = 2, .iterations = 2, .l2 = 0.5F, .weighting = rule});
  expect_stored_rule(fit_svdpp,
                     SvdppOptions{.rank = 2, .iterations = 2, .l2 = 0.5F, .weighting = rule});
  expect_stored_rule(
      fit_pu, PuOptions{.rank = 2, .iterations = 2, .item_power = -0.5F, .weighting = decays});
}

TEST_P(SideWeights, WeighAFoldedInItemAlike) {
  const auto [model, report] =
      fit_pu(context(), log,
             {.rank = 2, .iterations = 2, .confidence = Confidence::linear, .weighting = decays});
  RatingLog twins = log;
  twins.item_ids = {};
  for (int item = 0; item < log.item_ids.size(); ++item) {
    twins.item_ids.add("twin " + std::to_string(item));
  }
  const Doubles weights =
      naive_item_weights(log, std::vector<float>(log.size(), 1), decays.items, true);
  const SideRows expected = naive_half_step(
      log.items, log.users, log.values, {weights.begin(), weights.end()}, log.item_ids.size(),
      users_in(model), {.alpha = *report.options.alpha, .l2 = *report.options.l2, .exponent = 1});
  SideRows added = items_in(fold_in_items(context(), model, twins).model);
  added.erase(added.begin(), added.begin() + log.item_ids.size());
  EXPECT_TRUE(all_near(flat(added), flat(expected), 2e-4));
}

TEST_P(SideWeights, PassToAWarmStart) {
  MfOptions settings{.rank = 2, .iterations = 1, .l2 = 0.5F, .weighting = rule};
  settings.training.warm_start = fit_mf(context(), log, settings).model;
  const FactorModel spelled = fit_mf(context(), log, settings).model;
  settings.weighting.reset();
  const FactorModel inherited = fit_mf(context(), log, settings).model;
  EXPECT_EQ(inherited.weighting(), rule);
  EXPECT_EQ(users_in(inherited), users_in(spelled));
  settings.weighting.emplace();
  EXPECT_FALSE(fit_mf(context(), log, settings).model.weighting().any());
}

TEST_P(SideWeights, AreScoredByTheValidationRows) {
  const RatingLog held = reference::drifting_log(9, 10, 3, 1, 2);
  const auto [model, report] =
      fit_mf(context(), log,
             {.rank = 2, .iterations = 2, .training = {.validation = held}, .weighting = decays});
  EXPECT_NEAR(*report.validation_error, evaluate_ratings(context(), model, held).rmse, 1e-9);
}

TEST_P(SideWeights, KeepAGraphsPull) {
  const TemporaryFolder folder;
  folder.write("friends.csv", "from,to\n0,1\n");
  const Graph friends = read_graph(folder / "friends.csv");
  const auto gap = [&](float strength) {
    const SideRows users = users_in(fit_mf(context(), log,
                                           {.rank = 2,
                                            .iterations = 2,
                                            .l2 = 0.5F,
                                            .graph = {.users = &friends, .strength = strength},
                                            .weighting = decays})
                                        .model);
    return std::hypot(users[0][0] - users[1][0], users[0][1] - users[1][1]);
  };
  EXPECT_LT(gap(500), 0.05 * gap(0));
}

TEST_P(SideWeights, AreTheSameOnSeveralProcesses) {
  const PuOptions settings{.rank = 2, .iterations = 1, .weighting = decays};
  const TemporaryFolder folder;
  fit_pu(context(), log, settings).model.save(folder / "whole");
  on_processes(3, options(), [&](Context& process) {
    const std::vector<std::int64_t> bounds{0, 0, 25, log.size()};
    RatingLog own = log;
    own.users = share_of(process, log.users, bounds);
    own.items = share_of(process, log.items, bounds);
    own.values = share_of(process, log.values, bounds);
    own.times = share_of(process, log.times, bounds);
    fit_pu(process, own, settings).model.save(process, folder / "shared");
  });
  expect_same_model(folder / "shared", folder / "whole");
}

TEST_P(SideWeights, RefuseWhatCannotBeDone) {
  const auto fit = [&](const RatingLog& rows, MfOptions settings) {
    settings.rank = 1;
    settings.iterations = 1;
    fit_mf(context(), rows, settings);
  };
  RatingLog undated = log;
  undated.times.clear();
  EXPECT_ERROR(InvalidInput, "the log has no times", fit(undated, {.weighting = decays}));
  EXPECT_ERROR(InvalidInput, "`users.half_life` is -1", fit(log, {.weighting = {{.users = {-1}}}}));
  EXPECT_ERROR(InvalidInput, "`items.floor` is 0", fit(log, {.weighting = {{.items = {1, 0}}}}));
  EXPECT_ERROR(InvalidInput, "an edge lies", fit(log, {.weighting = {{.value_weights = {1, 2}}}}));
  EXPECT_ERROR(InvalidInput, "`value_edges` must ascend",
               fit(log, {.weighting = {{.value_weights = {1, 2, 3}, .value_edges = {2, 2}}}}));
  const std::vector<float> few{1, 2};
  EXPECT_ERROR(InvalidInput, "side weight", fit(log, {.item_weights = few}));
  EXPECT_ERROR(InvalidInput, "none are left",
               fit(log, {.adapt = Serve::next, .user_weights = base}));
  EXPECT_ERROR(InvalidInput, "`value_weights` are for ratings",
               fit_pu(context(), log, {.weighting = rule}));
  EXPECT_ERROR(InvalidInput, "sampled_zeros",
               fit_pu(context(), log, {.sampled_zeros = 1, .weighting = decays}));
}

}  // namespace
}  // namespace tare::test
