// Histogram matching: one pass, a whole soft matching, and raking.

#include "tare/matching.hpp"

#include <algorithm>
#include <cmath>

#include "harness.hpp"
#include "histogram/histogram.hpp"
#include "runtime/random.hpp"
#include "synthetic.hpp"

namespace tare::bench {
namespace {

using kernels::Bin;

// The six coordinates of a Netflix-sized log.
const std::vector<int> log_bin_counts{2243, 2243, 3000, 4096, 2243, 2243};

enum class Spread { uniform, skewed, runs };

// Skewed bins crowd towards 0. With runs, as in a sorted log, half of the coordinates are also
// constant over 4,096 rows at a time.
template <class T>
std::vector<T> draw_bins(Index rows, int coordinate, int count, Spread spread) {
  const kernels::Random random(coordinate);
  const Index run = spread == Spread::runs && coordinate < 3 ? 4096 : 1;
  std::vector<T> bins(rows);
  kernels::parallel_ranges(context().threads(), rows, 1 << 16, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      const double x = random.uniform(i / run);
      bins[i] = static_cast<T>(count * (spread == Spread::uniform ? x : x * x * x * x));
    }
  });
  return bins;
}

void matching_pass(benchmark::State& state, Spread spread, bool coarse) {
  const Index rows = kernels::round_up(sized(100'000'000, 10'000'000), kernels::kRowsPerLoad);
  std::vector<std::vector<Bin>> bins;
  std::vector<kernels::Buffer<Bin>> buffers;
  std::vector<kernels::BinColumn> columns;
  int total = 0;
  for (const int count : log_bin_counts) {
    bins.push_back(draw_bins<Bin>(rows, static_cast<int>(bins.size()), count, spread));
    columns.push_back({buffers.emplace_back(upload(queue(), bins.back())).data(), total, count});
    total += count;
  }
  std::vector<double> duals(total + 1);
  for (int bin = 0; bin < total; ++bin) duals[bin] = 0.2 * kernels::Random(7).normal(bin);

  std::vector<double> expected(total);
  for (Index i = 0; i < rows; ++i) {
    double weight = 1;
    for (std::size_t c = 0; c < bins.size(); ++c) weight += duals[columns[c].first + bins[c][i]];
    for (std::size_t c = 0; c < bins.size(); ++c) {
      expected[columns[c].first + bins[c][i]] += std::max(weight, 0.0);
    }
  }
  const kernels::MatchingPass pass{columns, rows, duals, {}, coarse};
  const std::vector<double> sums = run(queue(), pass).weights;
  for (int bin = 0; bin < total; ++bin) {
    verify(std::abs(sums[bin] - expected[bin]) <= (coarse ? 1e-5 : 1e-8) * (1 + expected[bin]),
           "a bin's total weight is off");
  }
  measure(state, [&] { run(queue(), pass); },
          {.bytes = static_cast<double>(rows * bins.size() * sizeof(Bin))});
  report_rate(state, "rows", static_cast<double>(rows));
}

// Uniform bins, whose target shares rise threefold from the first to the last.
Coordinates tilted_coordinates(Index rows, const std::vector<int>& counts) {
  Coordinates coordinates;
  for (const int count : counts) {
    const auto c = static_cast<int>(coordinates.size());
    std::vector<double> shares(count);
    for (int bin = 0; bin < count; ++bin) shares[bin] = 1 + 2.0 * bin / count;
    coordinates.push_back(make_coordinate(context(), std::to_string(c),
                                          draw_bins<std::int32_t>(rows, c, count, Spread::uniform),
                                          shares));
  }
  return coordinates;
}

// Target minus weighted shares, counted on the host.
std::vector<double> missing_shares(const Coordinate& coordinate,
                                   const std::vector<float>& weights) {
  std::vector<double> missing = coordinate.target_shares();
  const std::vector<Bin> bins = coordinate.source_bins().to_vector();
  const double unit = 1 / static_cast<double>(bins.size());
  for (std::size_t i = 0; i < bins.size(); ++i) missing[bins[i]] -= weights[i] * unit;
  return missing;
}

void soft_matching(benchmark::State& state) {
  const Coordinates coordinates =
      tilted_coordinates(sized(100'000'000, 10'000'000), log_bin_counts);
  const Matching match = soft_match(context(), coordinates, {.raw = true});
  verify(match.status == Status::converged, "soft matching did not converge");

  // At the optimum a weight is 1 + lambda times the missing shares of its bins.
  const std::vector<float> weights = match.weights.to_vector();
  std::vector<double> expected(std::min<std::size_t>(weights.size(), 1000), 1);
  for (const Coordinate& coordinate : coordinates) {
    const std::vector<double> missing = missing_shares(coordinate, weights);
    const std::vector<Bin> bins = coordinate.source_bins().to_vector();
    for (std::size_t i = 0; i < expected.size(); ++i)
      expected[i] += kDefaultLambda * missing[bins[i]];
  }
  for (std::size_t i = 0; i < expected.size(); ++i) {
    verify(std::abs(weights[i] - std::max(expected[i], 0.0)) < 1e-5, "a weight is not optimal");
  }
  measure(state, [&] { soft_match(context(), coordinates); });
  state.counters["passes"] = match.passes;
}

// bench/peers/weights.py times NumPy on the same rows.
void raking(benchmark::State& state) {
  const Coordinates coordinates =
      tilted_coordinates(sized(10'000'000, 10'000'000), std::vector(6, 100));
  const Matching match = rake(context(), coordinates);
  const std::vector<float> weights = match.weights.to_vector();
  for (const Coordinate& coordinate : coordinates) {
    for (const double missing : missing_shares(coordinate, weights)) {
      verify(std::abs(missing) < 2e-8, "a margin is missed");
    }
  }
  measure(state, [&] { rake(context(), coordinates); });
  state.counters["passes"] = match.passes;
  state.counters["effective_size"] = match.effective_size;
}

// The default coordinates of a log: its times, and the activity of its users and items.
void binning(benchmark::State& state) {
  const SyntheticLog host = synthetic_log(netflix_shape());
  const SyntheticLog recent = synthetic_log(netflix_shape(), true);
  const ResidentRatings log(context(), host);
  const Coordinates coordinates = rating_coordinates(context(), log, recent);
  const std::vector<Bin> bins = coordinates.front().source_bins().to_vector();
  const auto [earliest, latest] = std::ranges::minmax_element(host.times);
  verify(bins[earliest - host.times.begin()] == 0 &&
             bins[latest - host.times.begin()] == std::ranges::max(bins),
         "the bins are not in order of time");
  measure(state, [&] { rating_coordinates(context(), log, recent); },
          {.bytes = static_cast<double>(bins.size()) * (16 + 3 * sizeof(Bin))});
}

Case pass_case(const std::string& name, Spread spread, bool coarse) {
  return {"matching/pass/" + name,
          [=](benchmark::State& state) { matching_pass(state, spread, coarse); }};
}

const Case uniform_case = pass_case("uniform", Spread::uniform, true);
const Case skewed_case = pass_case("skewed", Spread::skewed, true);
const Case runs_case = pass_case("runs", Spread::runs, true);
const Case exact_case = pass_case("uniform_exact", Spread::uniform, false);
const Case binning_case("matching/binning", binning);
const Case soft_case("matching/soft", soft_matching);
const Case raking_case("matching/rake", raking);

}  // namespace
}  // namespace tare::bench
