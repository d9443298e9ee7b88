// The small kernel families, which read an array once or sort it: one operation of each.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tare/diagnostics.hpp"
#include "tare/metrics.hpp"

#include "dense/dense.hpp"
#include "fingerprint/fingerprint.hpp"
#include "harness.hpp"
#include "models/factorization/factorization.hpp"
#include "models/factorization/positives.hpp"
#include "points/points.hpp"
#include "synthetic.hpp"
#include "vector/vector.hpp"
#include "weights/weights.hpp"

namespace tare::bench {
namespace {

using namespace detail;

// Uniform on (0, 1).
struct Draws {
  explicit Draws(Index count = sized(100'000'000, 10'000'000), std::uint64_t seed = 1)
      : host(uniform_values(count, seed, 0.5)), values(upload(queue(), host)) {}

  Demand read(double times) const { return {.bytes = times * static_cast<double>(values.bytes())}; }
  double sum() const { return std::accumulate(host.begin(), host.end(), 0.0); }

  std::vector<float> host;
  Buffer<float> values;
};

void gather_reversed(benchmark::State& state) {
  const Draws draws;
  std::vector<kernels::Position> places(draws.host.size());
  std::iota(places.rbegin(), places.rend(), 0);
  const auto order = upload(queue(), places);
  const Buffer<float> out(queue(), order.size());
  const kernels::Gather<float> job{draws.values, order, out};
  for_each(queue(), out.size(), job);
  verify(download_one(queue(), out) == draws.host.back(), "the last value did not come first");
  measure(state, [&] { for_each(queue(), out.size(), job); }, draws.read(3));
}

void sum_weights(benchmark::State& state) {
  const Draws draws;
  const auto work = [&] {
    return reduce(queue(), draws.values.size(), kernels::SumWeights{draws.values}).sum;
  };
  verify(std::abs(work() / draws.sum() - 1) < 1e-9, "the sum is off");
  measure(state, work, draws.read(1));
}

void hash_values(benchmark::State& state) {
  const Draws draws;
  const auto work = [&] { return kernels::fingerprint<float>(queue(), draws.values, 0); };
  const std::uint64_t before = work();
  zero(queue(), draws.values.subspan(draws.values.size() - 1, 1));
  verify(work() != before, "a changed value went unnoticed");
  measure(state, work, draws.read(1));
}

void matrix_times_vector(benchmark::State& state) {
  constexpr Index kColumns = 128;
  const Index rows = sized(4'000'000, 400'000);
  const Draws draws(rows * kColumns);
  const auto ones = upload(queue(), std::vector(kColumns, 1.0));
  const Buffer<double> out(queue(), rows);
  const kernels::MatrixVector job{as_matrix(draws.values, kColumns), ones, out};
  run(queue(), job);
  const double last = std::accumulate(draws.host.end() - kColumns, draws.host.end(), 0.0);
  verify(std::abs(download_one(queue(), out, rows - 1) - last) < 1e-9, "a row's sum is off");
  measure(state, [&] { run(queue(), job); }, draws.read(1));
}

void standardize(benchmark::State& state) {
  constexpr Index kColumns = 16;
  const Draws draws(sized(6'000'000, 600'000) * kColumns);
  const auto mean = upload(queue(), std::vector(kColumns, 0.5));
  const auto scale = upload(queue(), std::vector(kColumns, 2.0));
  const Buffer<float> out(queue(), draws.values.size());
  const kernels::Standardize job{
      as_matrix(draws.values, kColumns), {}, mean, scale, as_matrix(out, kColumns)};
  for_each(queue(), out.size(), job);
  const float last = download_one(queue(), out, out.size() - 1);
  verify(std::abs(last - (2 * draws.host.back() - 1)) < 1e-6, "the last value is off");
  measure(state, [&] { for_each(queue(), out.size(), job); }, draws.read(2));
}

void weight_quantiles(benchmark::State& state) {
  const Draws draws;
  const auto work = [&] { return summarize_weights(context(), view_of(queue(), draws.values)); };
  for (const WeightQuantile& quantile : work().quantiles) {
    verify(std::abs(quantile.weight - quantile.level) < 0.01, "a quantile is off");
  }
  measure(state, work, draws.read(1));
}

// A row is positive with the probability of its score, which makes the AUC 5 / 6.
void area_under_curve(benchmark::State& state) {
  const Draws scores;
  std::vector<float> signs = uniform_values(scores.values.size(), 2, 0.5);
  for (std::size_t i = 0; i < signs.size(); ++i) signs[i] = signs[i] < scores.host[i] ? 1 : -1;
  const Buffer<float> labels = upload(queue(), signs);
  const auto work = [&] {
    return auc(context(), view_of(queue(), scores.values), view_of(queue(), labels));
  };
  verify(std::abs(work() - 5.0 / 6) < 0.01, "the AUC is off");
  measure(state, work, scores.read(2));
}

// With every factor at 1 / 8, every score is 1.
void score_entries(benchmark::State& state) {
  constexpr Index kWidth = 64;
  const SyntheticLog host = synthetic_log(netflix_shape());
  const DeviceRatings log(queue(), host);
  const Entries entries{log.users, log.items, log.values, {}, log.user_count, log.item_count};
  const auto users = upload(queue(), std::vector(log.user_count * kWidth, 0.125F));
  const auto items = upload(queue(), std::vector(log.item_count * kWidth, 0.125F));
  const auto work = [&] {
    return squared_loss(queue(), entries, {as_matrix(users, kWidth)}, {as_matrix(items, kWidth)}, 0,
                        0);
  };
  double expected = 0;
  for (const double value : host.values) expected += (value - 1) * (value - 1);
  verify(std::abs(work() / expected - 1) < 1e-5, "the loss is off");
  measure(state, work, {.bytes = static_cast<double>(entries.size()) * (12 + 8 * kWidth)});
}

void merge_pairs(benchmark::State& state) {
  const SyntheticLog host = synthetic_log(netflix_shape());
  const DeviceRatings log(queue(), host);
  const Entries rows{log.users, log.items, {}, {}, log.user_count, log.item_count};
  const auto work = [&] { return merge_positives(queue(), rows, {Confidence::binary}); };
  std::vector<Index> cells(rows.size());
  for (Index i = 0; i < rows.size(); ++i) cells[i] = Index{host.users[i]} << 32 | host.items[i];
  std::ranges::sort(cells);
  const Index distinct = rows.size() - std::ssize(std::ranges::unique(cells));
  verify(work().entries().size() == distinct, "the number of distinct pairs is off");
  measure(state, work, {.bytes = static_cast<double>(rows.size() + distinct) * 8});
}

const Case stream_cases[] = {
    {"points/standardize", standardize},
    {"vector/gather", gather_reversed},
    {"weights/sum", sum_weights},
    {"fingerprint/floats", hash_values},
    {"dense/matrix_vector", matrix_times_vector},
    {"diagnostics/summary", weight_quantiles},
    {"ranking/auc", area_under_curve},
    {"factors/loss/64", score_entries},
    {"positives/merge", merge_pairs},
};

}  // namespace
}  // namespace tare::bench
