#include "sgd/sgd.hpp"

#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "support/testing.hpp"

namespace tare::test {
namespace {

using namespace kernels;

using SgdKernel = DeviceTest;
TARE_ON_EVERY_DEVICE(SgdKernel);

/// Users and then items in one table, with the steps of sgd/sgd.hpp in double.
struct SerialSgd {
  static constexpr int kUsers = 5;
  static constexpr int kItems = 7;

  explicit SerialSgd(int rank) : stride(round_up(rank, 16)), table((kUsers + kItems) * stride) {
    for (Index i = 0; i < std::ssize(table); ++i) {
      if (i % stride < rank) table[i] = static_cast<float>(Random(1).normal(i) / std::sqrt(rank));
    }
    for (int row = 0; row < kUsers + kItems; ++row) {
      biases.push_back(row / 16.0);
      decays.push_back({0.1F * static_cast<float>(row), 0.3F / static_cast<float>(1 + row)});
    }
  }

  void visit(const SgdSweep& job, const Visit& visit) {
    const int user = visit.sample.user;
    const int item = kUsers + visit.sample.item;
    double* p = &table[user * stride];
    double* q = &table[item * stride];
    const double offset = job.biased() ? biases[user] + biases[item] : 0;
    const double slope =
        visit.sample.curvature * std::inner_product(p, p + stride, q, offset) - visit.sample.pull;
    const auto moved = [&](double own, double other, double step, double decay) {
      return own / (1 + step * visit.weight * decay) - step * slope * other;
    };
    for (Index k = 0; k < stride; ++k) {
      const double x = std::exchange(p[k], moved(p[k], q[k], job.step, decays[user].factor));
      q[k] = moved(q[k], x, job.step, decays[item].factor);
    }
    if (!job.biased()) return;
    for (const int row : {user, item}) {
      biases[row] = moved(biases[row], 1, job.bias_step, decays[row].bias);
    }
  }

  Index stride;
  std::vector<double> table;
  std::vector<double> biases;
  std::vector<kernels::Decay> decays;
};

void expect_serial_sweep(Queue& queue, int rank, int run_length, int cells) {
  constexpr int kUsers = SerialSgd::kUsers;
  constexpr int kItems = SerialSgd::kItems;
  SerialSgd exact(rank);
  std::vector<Sample> samples;
  for (int i = 0; i < 6 * run_length; ++i) {
    const auto item = static_cast<std::int32_t>(Random(2).below(i, kItems));
    const auto weight = static_cast<float>(i % 4) / 2;
    samples.push_back({i / run_length % kUsers, item, weight, weight * static_cast<float>(i % 3)});
  }
  const auto table = upload(queue, std::vector<float>(exact.table.begin(), exact.table.end()));
  const auto biases = upload(queue, std::vector<float>(exact.biases.begin(), exact.biases.end()));
  const auto decays = upload(queue, exact.decays);
  const auto side = [&](Index first, Index count) {
    return SgdSide{{table.data() + first * exact.stride, count, rank, exact.stride},
                   biases.subspan(first, cells > 0 ? 0 : count),
                   decays.subspan(first, count)};
  };
  const auto on_device = upload(queue, samples);
  const SgdSweep job{.samples = on_device,
                     .users = side(0, kUsers),
                     .items = side(kUsers, kItems),
                     .step = 0.05F,
                     .bias_step = 0.1F,
                     .cells_per_sample = cells,
                     .cell_weight = 0.5F,
                     .run_length = run_length};
  run(queue, job);
  for (Index i = 0; i < std::ssize(samples); ++i) {
    exact.visit(job, job.visit(samples[i]));
    for (int cell = 0; cell < cells; ++cell) exact.visit(job, job.random_visit(i, cell));
  }
  EXPECT_TRUE(all_near(download(queue, table), exact.table, 1e-5));
  EXPECT_TRUE(all_near(download(queue, biases), exact.biases, 1e-5));
}

TEST_P(SgdKernel, WithOneVisitInFlightMatchesTheSerialSteps) {
  for (const int rank : {1, 32, 37, 128, 301}) {
    SCOPED_TRACE(rank);
    for (const int run_length : {1, 3, SgdSweep::kLongestRun}) {
      expect_serial_sweep(queue(), rank, run_length, 0);
    }
    expect_serial_sweep(queue(), rank, 1, 2);
  }
}

TEST_P(SgdKernel, RunsHoldOneUserAndAllOfEachEntrysWeight) {
  constexpr int kLength = 3;
  const std::vector<float> weights = {1, 0, 9, 2, 0, 1, 1, 1, 1};
  const auto offsets = upload(queue(), std::vector<Index>{0, 4, 4, 5, 9});
  const auto items = upload(queue(), std::vector{0, 1, 2, 3, 4, 5, 6, 7, 8});
  const auto device_weights = upload(queue(), weights);
  const Buffer<Index> starts(queue(), 10);
  for_each(queue(), starts.size(), CountParts{device_weights, 1, starts});
  run(queue(), ExclusiveScan{starts});
  const Buffer<Index> runs(queue(), 5);
  for_each(queue(), runs.size(), CountRuns{{offsets, starts}, kLength, runs});
  run(queue(), ExclusiveScan{runs});
  ASSERT_EQ(download(queue(), runs), (std::vector<Index>{0, 3, 3, 3, 5}));

  const auto places = upload(queue(), std::vector<Position>{4, 0, 2, 1, 3});
  const Buffer<Sample> samples(queue(), 5 * kLength);
  for_each(
      queue(), 5,
      WriteSamples{
          {offsets, starts}, items, {}, device_weights, runs, places, kLength, 0, 0, 1, samples});
  std::vector<double> spent(weights.size());
  Index place = 0;
  for (const Sample& sample : download(queue(), samples)) {
    EXPECT_EQ(sample.user, place++ / kLength % 2 * 3);
    EXPECT_EQ(sample.user, sample.item < 4 ? 0 : 3);
    EXPECT_LE(sample.curvature, 2);
    spent[sample.item] += sample.curvature;
  }
  EXPECT_TRUE(all_near(weights, spent, 1e-6));
}

}  // namespace
}  // namespace tare::test
