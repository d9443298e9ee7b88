// The matching pass and the tallies against plain loops, in every layout of shared memory.

#include "histogram/histogram.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "histogram/tally.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using namespace kernels;

struct Shape {
  int rows;
  std::vector<int> counts;
  double spread = 0.3;  // Of the duals.
  int run = 1;          // Rows in a run of one bin.
  bool bounded = true;  // Whether the floor and the cap clip some rows.
};

class HistogramTest : public DeviceTest {
 protected:
  void check_pass(const Shape& shape, Link link, bool with_base) {
    std::mt19937 engine(shape.rows);
    std::uniform_real_distribution<double> uniform;
    std::vector<std::vector<Bin>> bins;
    std::vector<Buffer<Bin>> buffers;
    std::vector<BinColumn> columns;
    int total = 0;
    for (const int count : shape.counts) {
      auto& column = bins.emplace_back(round_up(shape.rows, kRowsPerLoad));
      for (int i = 0; i < shape.rows; ++i) {
        column[i] = i % shape.run == 0 ? count * std::pow(uniform(engine), 2) : column[i - 1];
      }
      columns.push_back({buffers.emplace_back(upload(queue(), column)).data(), total, count});
      total += count;
    }
    std::vector<double> duals(total + 1);
    for (double& dual : duals) dual = shape.spread * (2 * uniform(engine) - 1);
    // With an odd number of rows, the weights start at an odd address.
    const int skipped = shape.rows % 2;
    std::vector<float> base(shape.rows + skipped);
    for (float& weight : base) weight = with_base ? static_cast<float>(engine() % 4) : 1;
    const Buffer<float> device_base = upload(queue(), base);
    WeightRule rule{.link = link, .cap = 1 + shape.spread * 2};
    if (with_base)
      rule = {link, device_base.subspan(skipped, shape.rows), 1, 1, 3, .7, rule.cap * 2};
    if (!shape.bounded) rule = {link, rule.base, 1, 1, rule.largest_base, 0, 100};

    std::vector<double> expected(total);
    std::vector<double> row_weights(shape.rows);
    double dual = 0;
    for (int i = 0; i < shape.rows; ++i) {
      const double a = base[i + skipped];
      if (a == 0) continue;
      double s = duals.back();
      for (std::size_t c = 0; c < bins.size(); ++c) s += duals[columns[c].first + bins[c][i]];
      const double free = link == Link::linear ? 1 + s : std::exp(s);
      const double w = std::clamp(a * free, rule.floor, rule.cap) / a;
      row_weights[i] = 2 * a * w;
      for (std::size_t c = 0; c < bins.size(); ++c)
        expected[columns[c].first + bins[c][i]] += a * w;
      dual += a * (link == Link::linear ? w * (1 + s) - w * w / 2 : w * s - w * std::log(w) + w);
    }

    const PassSums exact = run(queue(), MatchingPass{columns, shape.rows, duals, rule});
    EXPECT_EQ(exact.error, 0);
    EXPECT_TRUE(all_near(exact.weights, expected, 1e-11, 1e-11));
    EXPECT_NEAR(exact.dual, dual, 1e-11 * std::abs(dual));
    const PassSums coarse = run(queue(), MatchingPass{columns, shape.rows, duals, rule, true});
    EXPECT_TRUE(
        all_near(coarse.weights, expected, 1e-11 + 10 * coarse.error, 1e-11 + 4 * coarse.error));
    EXPECT_NEAR(coarse.dual, dual, 1e-6 * std::abs(dual));

    const Buffer<float> written(queue(), shape.rows);
    run(queue(), WeighBins{{columns, shape.rows, duals, rule}, 2, written, {}});
    EXPECT_TRUE(all_near(download(queue(), written), row_weights, 1e-6, 1e-6));
  }

  void check_pass(const Shape& shape) {
    check_pass(shape, Link::linear, false);
    check_pass(shape, Link::exponential, true);
  }
};

TEST_P(HistogramTest, PassTakesAnyRowsAndCoordinates) {
  for (const int rows : {1, 7, 8, 9, 513}) check_pass({rows, {3, 1}});
  for (const int count : {1, 4, 6, 7, 11}) check_pass({300, std::vector(count, 5)});
  check_pass({100, std::vector(14, 9)});
  check_pass({1001, {4, 9}}, Link::linear, true);
  check_pass({1001, {4, 9}}, Link::exponential, false);
}

TEST_P(HistogramTest, PassTakesWeightsThatReachNoBound) {
  for (const bool with_base : {false, true}) {
    check_pass({.rows = 1001, .counts = {4, 9}, .bounded = false}, Link::exponential, with_base);
    for (const Link link : {Link::linear, Link::exponential}) {
      check_pass({.rows = 1001, .counts = {4, 9}, .spread = 0, .bounded = false}, link, with_base);
    }
  }
}

TEST_P(HistogramTest, PassCarriesOutOfCrowdedBinsAndRuns) {
  check_pass({40'003, {1, 2, 20}});
  check_pass({.rows = 20'001, .counts = {2, 3000}, .run = 50});
  check_pass({9000, {2, 2, 2, 2, 2, 2, 3, 2}});
}

TEST_P(HistogramTest, PassAdaptsItsScaleToLargeWeights) {
  check_pass({.rows = 2000, .counts = {30, 30}, .spread = 3000}, Link::linear, false);
  check_pass({.rows = 2000, .counts = {30, 30}, .spread = 60}, Link::exponential, false);
}

TEST_P(HistogramTest, PassTakesMoreBinsThanSharedMemoryHolds) {
  check_pass({3000, {2243, 2243, 3000, 4096, 2243, 2243}});
  check_pass({3000, {30'000, 2, 5000}});
  check_pass({3000, {65'535, 7}});
  // The crowded bins carry in one window, and the spare words wrap around in the others.
  check_pass({.rows = 9000, .counts = {2, 60'000}, .spread = 40}, Link::linear, false);
}

TEST_P(HistogramTest, TalliesInSharedAndInGlobalMemory) {
  for (const int count : {3, 300}) {
    const int rows = 20'005;
    std::mt19937 engine(count);
    std::vector<Bin> first(rows);
    std::vector<Bin> second(rows);
    std::vector<float> values(rows);
    std::vector<Index> expected(count * count);
    for (int i = 0; i < rows; ++i) {
      first[i] = i / 100 % count;
      second[i] = i % 3 == 0 ? engine() % count : second[i - 1];
      values[i] = static_cast<float>(engine() % 16);
      expected[first[i] * count + second[i]] += static_cast<Index>(values[i]) << 24;
    }
    const auto sums = zeros<Index>(queue(), count * count);
    run(queue(), Tally<BinPairs>{rows,
                                 {upload(queue(), first).data(), upload(queue(), second).data(),
                                  count, upload(queue(), values), 0x1p24F},
                                 sums});
    EXPECT_EQ(download(queue(), sums), expected);
  }
}

TARE_ON_EVERY_DEVICE(HistogramTest);

}  // namespace
}  // namespace tare::test
