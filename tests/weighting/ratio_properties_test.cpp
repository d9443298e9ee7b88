// What every ratio method must do with its default options.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tare/ratios.hpp"

#include "core/model_file.hpp"
#include "reference/gaussian.hpp"
#include "support/columns.hpp"
#include "support/files.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using enum RatioMethod;
using reference::Cloud;
using reference::normal_cloud;

constexpr RatioMethod kAllMethods[] = {kde, logistic, kmm, kliep, lsif, ulsif, rulsif, discrepancy};

std::vector<double> doubles(const View<float>& values) {
  const std::vector<float> floats = values.to_vector();
  return {floats.begin(), floats.end()};
}

double mean_square_error(const std::vector<double>& a, const std::vector<double>& b) {
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += (a[i] - b[i]) * (a[i] - b[i]);
  return sum / static_cast<double>(a.size());
}

// Two numbers and a level a row.
Table mixed_table(int rows, std::uint64_t seed, double shift) {
  Cloud cloud = normal_cloud(rows, 3, seed, shift);
  std::vector<double> first;
  std::vector<double> second;
  std::vector<std::string> levels;
  for (int i = 0; i < rows; ++i) {
    first.push_back(std::round(1024 * cloud.at(i, 0)) / 1024);
    second.push_back(i == 3 ? NAN : cloud.at(i, 1));
    levels.emplace_back(cloud.at(i, 2) > 0 ? "north" : "south");
  }
  return {{numbers("a", first), numbers("b", second), text("region", levels)}};
}

Table rows_of(Table table, const std::vector<int>& rows) {
  for (Column& column : table.columns) {
    const Column all = std::exchange(column, {.name = column.name, .type = column.type});
    for (const int row : rows) {
      if (all.type == ColumnType::number) {
        column.numbers.push_back(all.numbers[row]);
      } else {
        column.codes.push_back(column.levels.add(all.levels.name(all.codes[row])));
      }
    }
  }
  return table;
}

class Ratios : public DeviceTest {
 protected:
  // The emulator gets fewer centers and passes, and a fixed bandwidth.
  static RatioOptions defaults(RatioMethod method) {
    RatioOptions chosen{.method = method};
    const bool mixture = method == kliep || method == lsif || method == ulsif || method == rulsif;
    if (emulated() && mixture) chosen.centers = 12;
    if (emulated() && mixture) chosen.sigma = 2;
    if (emulated() && method == discrepancy) chosen.max_passes = 10;
    return chosen;
  }

  template <class Rows>
  RatioWeighting fit(const Rows& source, const Rows& target, RatioMethod method) {
    return estimate_ratio(context(), source, target, defaults(method));
  }
};
TARE_ON_EVERY_DEVICE(Ratios);

TEST_P(Ratios, RecoverAKnownGaussianRatio) {
  const int rows = emulated() ? 200 : TARE_EMULATED ? 800 : 4000;
  Cloud source = normal_cloud(rows, 2, 1);
  const Cloud target = normal_cloud(rows, 2, 2, .4);
  std::vector<double> truth;
  truth.reserve(rows);
  for (int i = 0; i < rows; ++i) {
    truth.push_back(std::exp(.4 * (source.at(i, 0) + source.at(i, 1)) - .16));
  }
  const double unweighted = mean_square_error(std::vector<double>(rows, 1), truth);
  for (const RatioMethod method : kAllMethods) {
    SCOPED_TRACE(name_of(method));
    const RatioWeighting result = fit(source, target, method);
    const std::vector<double> weights = doubles(result.weights);
    EXPECT_NEAR(std::accumulate(weights.begin(), weights.end(), 0.0), rows, 1e-5 * rows);
    EXPECT_LT(mean_square_error(weights, truth), unweighted * (rows < 4000 ? .6 : .3));
    EXPECT_TRUE(emulated() || result.warnings.empty()) << result.warnings.front();
  }
}

TEST_P(Ratios, ASampleAgainstItselfGetsWeightsNearOne) {
  const Cloud rows = normal_cloud(300, 3, 5);
  for (const RatioMethod method : kAllMethods) {
    if (emulated() && (method == kliep || method == ulsif || method == rulsif || method == lsif))
      continue;
    SCOPED_TRACE(name_of(method));
    const RatioWeighting result = fit(rows, rows, method);
    EXPECT_EQ(result.status, Status::converged);
    EXPECT_GT(result.effective_size, 290);
    EXPECT_LT(result.max_weight, 1.3);
  }
}

TEST_P(Ratios, LogisticWeightsRiseTowardsTheTarget) {
  const auto weights = doubles(fit(Cloud{{0, 1, 2, 3}}, Cloud{{2, 3, 3, 4}}, logistic).weights);
  EXPECT_TRUE(std::ranges::is_sorted(weights));
  EXPECT_GT(weights[3], 2);
}

TEST_P(Ratios, UnitsConstantColumnsAndRowOrderChangeNothing) {
  const Table source = mixed_table(40, 1, 0);
  const Table target = mixed_table(30, 2, .4);
  std::vector<int> backwards(40);
  std::iota(backwards.rbegin(), backwards.rend(), 0);
  Table moved_source = rows_of(source, backwards);
  Table moved_target = rows_of(target, {backwards.begin() + 10, backwards.end()});
  for (Table* table : {&moved_source, &moved_target}) {
    for (double& value : table->columns[0].numbers) value += 1.7e9;
    for (double& value : table->columns[1].numbers) value *= 1000;
    table->columns.insert(table->columns.begin(),
                          numbers("constant", std::vector<double>(table->rows(), .1)));
  }
  for (const RatioMethod method : kAllMethods) {
    SCOPED_TRACE(name_of(method));
    std::vector<double> expected = doubles(fit(source, target, method).weights);
    std::ranges::reverse(expected);
    EXPECT_TRUE(all_near(fit(moved_source, moved_target, method).weights, expected, 1e-3));
  }
}

TEST_P(Ratios, MatricesAreStandardisedToo) {
  Cloud source = normal_cloud(40, 2, 1);
  Cloud target = normal_cloud(30, 2, 2, .4);
  const auto moved = [](Cloud& cloud) {
    Cloud wider{{}, 3};
    for (int i = 0; i < cloud.rows(); ++i) {
      wider.values.insert(wider.values.end(), {.1F, 1000 * cloud.at(i, 0), cloud.at(i, 1) + 10});
    }
    return wider;
  };
  for (const RatioMethod method : {kde, logistic, kmm, ulsif}) {
    SCOPED_TRACE(name_of(method));
    EXPECT_TRUE(all_near(fit(moved(source), moved(target), method).weights,
                         doubles(fit(source, target, method).weights), 1e-3));
  }
}

TEST_P(Ratios, DuplicateRowsShareAFiniteWeight) {
  Cloud source{std::vector<float>(30, 0)};
  Cloud target{std::vector<float>(30, 0)};
  std::fill_n(source.values.begin(), 3, 1);
  std::fill_n(target.values.begin(), 9, 1);
  for (const RatioMethod method : kAllMethods) {
    SCOPED_TRACE(name_of(method));
    const auto weights = doubles(fit(source, target, method).weights);
    EXPECT_NEAR(weights[0], weights[2], 1e-5);
    EXPECT_NEAR(weights[3], weights[29], 1e-5);
  }
}

TEST_P(Ratios, SamplesThatDoNotOverlapGetAWarning) {
  for (const RatioMethod method : kAllMethods) {
    SCOPED_TRACE(name_of(method));
    const auto result = fit(normal_cloud(40, 2, 1), normal_cloud(30, 2, 2, 50), method);
    EXPECT_TRUE(contains(result.warnings.at(0), "the samples overlap poorly"));
    EXPECT_TRUE(std::isfinite(result.max_weight));
  }
}

TEST_P(Ratios, SamplesThatOverlapOnlyColumnByColumnGetAWarning) {
  const auto result = fit(normal_cloud(100, 16, 1), normal_cloud(100, 16, 2, 1.2), logistic);
  EXPECT_TRUE(contains(result.warnings.at(0), "the samples overlap poorly"));
}

TEST_P(Ratios, ASavedRatioWeighsNewRows) {
  const TemporaryFolder folder;
  const Table source = mixed_table(emulated() ? 50 : 200, 1, 0);
  const Table target = mixed_table(50, 2, .4);
  for (const RatioMethod method : {kde, logistic, kliep, lsif, ulsif, rulsif}) {
    SCOPED_TRACE(name_of(method));
    const RatioWeighting result = fit(source, target, method);
    result.ratio->save(folder / "ratio.tare");
    const DensityRatio loaded = DensityRatio::load(folder / "ratio.tare");
    const std::vector<double> all = doubles(result.weights);
    EXPECT_EQ(loaded.method(), method);
    EXPECT_TRUE(all_near(loaded.apply(context(), rows_of(source, {7, 3, 40})).weights,
                         {all[7], all[3], all[40]}, 0, 1e-5));
    EXPECT_ERROR(InvalidInput, "takes a table", loaded.apply(context(), Cloud{{1}}));
    EXPECT_ERROR(InvalidInput, "no column 'b'",
                 loaded.apply(context(), Table{{source.columns[0]}}));
  }
  EXPECT_FALSE(fit(source, target, kmm).ratio);

  detail::ModelWriter wrong(folder / "wrong.tare", "ratio");
  wrong.put("method", std::string("kmm"));
  wrong.commit();
  EXPECT_ERROR(InvalidInput, "method", DensityRatio::load(folder / "wrong.tare"));
}

TEST_P(Ratios, KmmKeepsItsCapAfterScaling) {
  const auto result = estimate_ratio(context(), normal_cloud(50, 1, 1), normal_cloud(50, 1, 2, 1.5),
                                     {.method = kmm, .max_weight = 2});
  EXPECT_NEAR(result.max_weight, 2, 1e-6);
}

TEST_P(Ratios, BlocksOfRowsGiveTheSameAnswer) {
  const Cloud source = normal_cloud(500, 1, 1);
  const Cloud target = normal_cloud(400, 1, 2, .5);
  ContextOptions tight = options();
  tight.memory_limit = 120'000;
  Context limited(tight);
  for (const RatioMethod method : {kliep, ulsif, rulsif}) {
    SCOPED_TRACE(name_of(method));
    const RatioOptions chosen{.method = method, .sigma = 1, .centers = 10};
    EXPECT_TRUE(all_near(estimate_ratio(limited, source, target, chosen).weights,
                         doubles(estimate_ratio(context(), source, target, chosen).weights), 1e-3));
  }
}

TEST_P(Ratios, TuningOnManyRowsHoldsNoSquareMatrix) {
  if (TARE_EMULATED) GTEST_SKIP() << "too long for a build with sanitizers";
  const Cloud source = normal_cloud(100'000, 5, 1);
  const Cloud target = normal_cloud(100'000, 5, 2, .2);
  for (const RatioMethod method : {kliep, ulsif}) {
    EXPECT_GE(fit(source, target, method).trials.size(), 5);
  }
  EXPECT_LT(context().peak_memory(), 100 << 20);
}

}  // namespace
}  // namespace tare::test
