// Density ratios and diagnostics give under several processes what they give in one.

#include <cmath>

#include "tare/diagnostics.hpp"
#include "tare/ratios.hpp"

#include "reference/gaussian.hpp"
#include "support/columns.hpp"
#include "support/processes.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using enum RatioMethod;
using Cuts = std::vector<std::int64_t>;

// A smooth column with a gap, one with many ties, and levels of which the last row has its own.
Table survey_table(int rows, std::uint64_t seed, double shift) {
  reference::Cloud cloud = reference::normal_cloud(rows, 3, seed, shift);
  std::vector<double> smooth(rows);
  std::vector<double> tied(rows);
  std::vector<std::string> levels(rows);
  for (int i = 0; i < rows; ++i) {
    smooth[i] = i == 3 ? NAN : 1e6 + cloud.at(i, 0);
    tied[i] = std::round(cloud.at(i, 1));
    levels[i] = i == rows - 1 ? "east" : cloud.at(i, 2) > 0 ? "north" : "south";
  }
  return {{numbers("smooth", smooth), numbers("tied", tied), text("region", levels)}};
}

Table cut_table(const Context& context, Table table, const Cuts& cuts) {
  for (Column& column : table.columns) {
    column.numbers = share_of(context, column.numbers, cuts);
    column.codes = share_of(context, column.codes, cuts);
  }
  return table;
}

// The first quarter is 0, so that a whole share can be.
std::vector<float> uneven_weights(int rows, int period) {
  std::vector<float> weights(rows);
  for (int i = rows / 4; i < rows; ++i) weights[i] = 0.5F + static_cast<float>(i % period) / 3;
  return weights;
}

std::vector<double> widen_all(const View<float>& values) {
  const std::vector<float> floats = values.to_vector();
  return {floats.begin(), floats.end()};
}

void expect_share(const Context& context, const Weighting& part, const Weighting& whole,
                  const Cuts& cuts, double tolerance) {
  EXPECT_TRUE(all_near(part.weights, share_of(context, widen_all(whole.weights), cuts), tolerance,
                       tolerance));
  EXPECT_TRUE(all_near(std::vector{part.effective_size, part.max_weight},
                       {whole.effective_size, whole.max_weight}, 0, tolerance));
  EXPECT_EQ(part.status, whole.status);
  EXPECT_EQ(part.warnings, whole.warnings);
}

void expect_same_fit(const RatioWeighting& part, const RatioWeighting& whole, double tolerance) {
  EXPECT_TRUE(all_near(std::vector{part.sigma, part.lambda, part.objective},
                       {whole.sigma, whole.lambda, whole.objective}, tolerance));
  ASSERT_EQ(part.trials.size(), whole.trials.size());
  for (std::size_t t = 0; t < whole.trials.size(); ++t) {
    const double score = whole.trials[t].score;
    EXPECT_NEAR(part.trials[t].score, score, 10 * tolerance * (1 + std::abs(score)));
  }
  ASSERT_EQ(part.ratio.has_value(), whole.ratio.has_value());
  if (!whole.ratio) return;
  EXPECT_TRUE(
      all_near(part.ratio->centers().values, widen_all(whole.ratio->centers().values), 1e-6));
}

void expect_same_balance(const Diagnostics& part, const Diagnostics& whole) {
  const auto figures = [](const Diagnostics& diagnostics) {
    const WeightSummary& w = diagnostics.weights;
    std::vector<double> all{static_cast<double>(w.rows), static_cast<double>(w.zeros), w.mean,
                            w.effective_size};
    for (const WeightQuantile& quantile : w.quantiles) all.push_back(quantile.weight);
    for (const auto& list : {w.edges, w.shares}) all.insert(all.end(), list.begin(), list.end());
    for (const ColumnBalance& c : diagnostics.balance) {
      all.insert(all.end(),
                 {c.smd_before, c.smd_after, c.distance_before, c.distance_after, c.unreachable});
      const Histograms& h = c.histograms;
      for (const auto& list : {h.edges, h.source, h.weighted, h.target}) {
        all.insert(all.end(), list.begin(), list.end());
      }
    }
    return all;
  };
  EXPECT_TRUE(all_near(figures(part), figures(whole), 1e-7));
  EXPECT_EQ(part.warnings, whole.warnings);
  ASSERT_EQ(part.balance.size(), whole.balance.size());
  for (std::size_t c = 0; c < whole.balance.size(); ++c) {
    EXPECT_EQ(part.balance[c].histograms.labels, whole.balance[c].histograms.labels);
  }
}

class RatioProcesses : public DeviceTest {
 protected:
  // Runs on 2 uneven shares, and on 3 with an empty one in each sample.
  void on_shares(const std::function<void(Context&, const Cuts& x, const Cuts& z)>& body) const {
    const std::pair<Cuts, Cuts> layouts[] = {
        {{0, rows / 5, rows}, {0, target_rows - 1, target_rows}},
        {{0, 0, rows / 2, rows}, {0, target_rows / 3, target_rows, target_rows}}};
    for (const auto& layout : std::span(layouts).last(emulated() ? 1 : 2)) {
      on_processes(static_cast<int>(layout.first.size()) - 1, options(),
                   [&](Context& process) { body(process, layout.first, layout.second); });
    }
  }

  void expect_as_one(RatioOptions chosen, bool weighted) {
    constexpr double kTolerance = 2e-5;
    const std::vector<float> p = weighted ? base : std::vector<float>();
    const std::vector<float> q = weighted ? target_weights : std::vector<float>();
    chosen.base_weights = p;
    chosen.target_weights = q;
    const RatioWeighting whole = estimate_ratio(context(), source, target, chosen);
    on_shares([&](Context& process, const Cuts& x, const Cuts& z) {
      SCOPED_TRACE(name_of(chosen.method));
      const std::vector<float> own_p = share_of(process, p, x);
      const std::vector<float> own_q = share_of(process, q, z);
      RatioOptions own = chosen;
      own.base_weights = own_p;
      own.target_weights = own_q;
      const RatioWeighting part = estimate_ratio(process, cut_table(process, source, x),
                                                 cut_table(process, target, z), own);
      expect_share(process, part, whole, x, kTolerance);
      expect_same_fit(part, whole, kTolerance);
      EXPECT_TRUE(all_near(part.multipliers, share_of(process, widen_all(whole.multipliers), x),
                           kTolerance, kTolerance));
    });
  }

  // More than the 256 rows that the median reads.
  int rows = emulated() ? 30 : 400;
  int target_rows = emulated() ? 21 : 301;
  Table source = survey_table(rows, 1, 0);
  Table target = survey_table(target_rows, 2, 0.4);
  std::vector<float> base = uneven_weights(rows, 5);
  std::vector<float> target_weights = uneven_weights(target_rows, 3);
};
TARE_ON_EVERY_DEVICE(RatioProcesses);

TEST_P(RatioProcesses, MethodsThatSumStatistics) {
  const int centers = emulated() ? 4 : 20;
  const auto sigma = emulated() ? std::optional(2.0) : std::nullopt;
  const auto lambda = emulated() ? std::optional(0.1) : std::nullopt;
  for (const bool weighted : {false, true}) {
    if (emulated() && weighted) break;
    expect_as_one({.method = kde}, weighted);
    expect_as_one({.method = logistic, .lambda = lambda}, weighted);
    expect_as_one({.method = kliep, .sigma = sigma, .centers = centers}, weighted);
    expect_as_one({.method = lsif, .centers = centers}, weighted);
    for (const RatioMethod method : {ulsif, rulsif}) {
      expect_as_one({.method = method, .sigma = sigma, .lambda = lambda, .centers = centers},
                    weighted);
    }
  }
  expect_as_one({.method = discrepancy, .max_passes = emulated() ? 4 : 40}, false);
}

// KMM magnifies a change in a feature's last bit a thousandfold, so this test takes matrices, whose
// features come out the same. Then so must every product.
TEST_P(RatioProcesses, KernelMeanMatching) {
  const reference::Cloud x = reference::normal_cloud(rows, 2, 1);
  const reference::Cloud z = reference::normal_cloud(target_rows, 2, 2, 0.4);
  const auto cut = [](const Context& process, const reference::Cloud& cloud, Cuts cuts) {
    for (std::int64_t& bound : cuts) bound *= cloud.columns;
    return reference::Cloud{share_of(process, cloud.values, cuts), cloud.columns};
  };
  const int passes = emulated() ? 4 : 40;
  for (const RatioOptions& chosen :
       {RatioOptions{.method = kmm, .max_passes = passes},
        RatioOptions{.method = kmm, .ridge = 0, .max_weight = 3, .max_passes = passes}}) {
    const RatioWeighting whole = estimate_ratio(context(), x, z, chosen);
    on_shares([&](Context& process, const Cuts& x_cuts, const Cuts& z_cuts) {
      const RatioWeighting part =
          estimate_ratio(process, cut(process, x, x_cuts), cut(process, z, z_cuts), chosen);
      expect_share(process, part, whole, x_cuts, 1e-6);
      expect_same_fit(part, whole, 1e-9);
      EXPECT_EQ(part.passes, whole.passes);
    });
  }
}

TEST_P(RatioProcesses, MoreProcessesThanRows) {
  const reference::Cloud x{{0, 1}};
  const reference::Cloud z{{0.75, 2}};
  for (const RatioMethod method : {kde, logistic, kmm, kliep, lsif, ulsif, rulsif, discrepancy}) {
    if (emulated() && method != kmm && method != kde && method != lsif) continue;
    const RatioOptions chosen{.method = method, .max_passes = 8};
    const RatioWeighting whole = estimate_ratio(context(), x, z, chosen);
    on_processes(3, options(), [&](Context& process) {
      SCOPED_TRACE(name_of(method));
      const Cuts cuts{0, 0, 1, 2};
      const reference::Cloud own_x{share_of(process, x.values, cuts)};
      const reference::Cloud own_z{share_of(process, z.values, cuts)};
      expect_share(process, estimate_ratio(process, own_x, own_z, chosen), whole, cuts, 1e-5);
    });
  }
}

TEST_P(RatioProcesses, AFittedRatioWeighsSharesAndCountsAllNewLevels) {
  const DensityRatio ratio = *estimate_ratio(context(), source, target, {.method = kde}).ratio;
  Column& region = source.columns[2];
  region.codes.front() = region.codes.back() = region.levels.add("west");
  const Weighting whole = ratio.apply(context(), source, base);
  ASSERT_TRUE(contains(whole.warnings.at(0), "has 2 cells"));
  on_shares([&](Context& process, const Cuts& x, const Cuts& /*z*/) {
    const Weighting part =
        ratio.apply(process, cut_table(process, source, x), share_of(process, base, x));
    expect_share(process, part, whole, x, 1e-5);
  });
}

TEST_P(RatioProcesses, AnEncoderTakesInEveryShare) {
  const FeatureOptions features{.categorical = {"tied"}};
  const FeatureEncoder whole = fit_encoder({source, target}, features);
  on_shares([&](Context& process, const Cuts& x, const Cuts& z) {
    const Table own_x = cut_table(process, source, x);
    const Table own_z = cut_table(process, target, z);
    const FeatureEncoder part = fit_encoder(process, {own_x, own_z}, features);
    EXPECT_EQ(part.names(), whole.names());
    EXPECT_NEAR(part.columns[0].mean, whole.columns[0].mean, 1e-8);
    EXPECT_NEAR(part.columns[0].deviation, whole.columns[0].deviation, 1e-8);
  });
}

TEST_P(RatioProcesses, AnErrorOnOneStopsAll) {
  source.columns[0].numbers.back() = HUGE_VAL;
  base.back() = -1;
  on_shares([&](Context& process, const Cuts& x, const Cuts& z) {
    const Table own_x = cut_table(process, source, x);
    const Table own_z = cut_table(process, target, z);
    const std::vector<float> own_base = share_of(process, base, x);
    EXPECT_ERROR(InvalidInput, "'smooth' is infinite", estimate_ratio(process, own_x, own_z));
    EXPECT_ERROR(InvalidInput, "is -1",
                 estimate_ratio(process, own_x, own_z,
                                {.base_weights = own_base, .features = {.columns = {"tied"}}}));
    EXPECT_ERROR(InvalidInput, "is -1", summarize_weights(process, own_base));
    EXPECT_ERROR(InvalidInput, "the target has no rows", estimate_ratio(process, own_x, Table{}));
  });
}

TEST_P(RatioProcesses, AdjustedWeightsAndMeans) {
  const AdjustOptions adjust{.flatten = 0.8, .clip_quantile = 0.7, .min_weight = 0.1};
  const Weighting whole = adjust_weights(context(), base, adjust);
  const Diagnostics summary{summarize_weights(context(), base)};
  const WeightedMean mean = weighted_mean(context(), source.columns[0].numbers, base);
  on_shares([&](Context& process, const Cuts& x, const Cuts& /*z*/) {
    const std::vector<float> own = share_of(process, base, x);
    expect_share(process, adjust_weights(process, own, adjust), whole, x, 1e-6);
    expect_same_balance({summarize_weights(process, own)}, summary);
    const WeightedMean part =
        weighted_mean(process, share_of(process, source.columns[0].numbers, x), own);
    EXPECT_NEAR(part.mean, mean.mean, 1e-8);
    EXPECT_NEAR(part.standard_error, mean.standard_error, 1e-8);
    EXPECT_EQ(part.missing, 1);
  });
}

TEST_P(RatioProcesses, BalanceOfTablesAndRatiosOfBins) {
  const Diagnostics whole =
      diagnose(context(), source, target, base, {.target_weights = target_weights});
  const RatioOptions chosen{.method = lsif, .centers = 4};
  const RatioWeighting binned =
      estimate_ratio(context(), table_coordinates(context(), source, target), chosen);
  on_shares([&](Context& process, const Cuts& x, const Cuts& z) {
    const Table own_x = cut_table(process, source, x);
    const Table own_z = cut_table(process, target, z);
    const std::vector<float> own_q = share_of(process, target_weights, z);
    expect_same_balance(
        diagnose(process, own_x, own_z, share_of(process, base, x), {.target_weights = own_q}),
        whole);
    expect_share(process, estimate_ratio(process, table_coordinates(process, own_x, own_z), chosen),
                 binned, x, 2e-5);
  });
}

}  // namespace
}  // namespace tare::test
