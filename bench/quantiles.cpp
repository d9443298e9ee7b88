// Quantile edges of a column of numbers that is on the device.

#include "weighting/binning/quantiles.hpp"

#include <algorithm>
#include <cmath>

#include "harness.hpp"
#include "runtime/random.hpp"

namespace tare::bench {
namespace {

void find_quantiles(benchmark::State& state, int bins) {
  const detail::RowStream rows(context(), sized(100'000'000, 2'000'000));
  std::vector<double> host(rows.size());
  kernels::parallel_ranges(context().threads(), rows.size(), 1 << 16, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) host[i] = kernels::Random(1).uniform(i);
  });
  const Array<double> values = rows.place<double>(host);
  const auto find = [&] { return detail::quantile_edges(rows, values, {{0, 1}}, bins); };
  const double median = find().at(bins / 2 - 1);
  const Index below = std::ranges::count_if(host, [&](double value) { return value < median; });
  verify(std::abs(below - rows.size() / 2) <= bins, "the middle edge is not the median");
  measure(state, find, {.bytes = static_cast<double>(rows.size()) * sizeof(double)});
}

const Case quantile_cases[] = {
    {"quantiles/100", [](benchmark::State& state) { find_quantiles(state, 100); }},
    {"quantiles/4096", [](benchmark::State& state) { find_quantiles(state, 4096); }}};

}  // namespace
}  // namespace tare::bench
