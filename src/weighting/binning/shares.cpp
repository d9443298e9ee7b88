#include "weighting/binning/shares.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/checks.hpp"

namespace tare::detail {

WeightedRows::WeightedRows(const RowStream& rows, View<float> weights, std::string_view what)
    : RowStream(rows),
      weighted(team.any(!weights.empty())),
      positive_rows(static_cast<double>(total())),
      effective_size(positive_rows) {
  if (!weighted) return;
  require(weights.size() == size(), "there are {} {}s for {} rows", weights.size(), what, size());
  base = pin(weights);
  const auto bad = find_outside(base, 0.0F, std::numeric_limits<float>::max());
  if (bad.row.found()) {
    refuse("the {} of row {} is {}; it must be finite and not negative", what, bad.row.index + 1,
           bad.value);
  }
  const kernels::BaseTotals totals =
      sum({base}, [&](const RowChunk& chunk) { return kernels::SumBaseWeights{chunk[base]}; });
  require(totals.sums[0] > 0, "every {} is 0", what);
  const double scale = static_cast<double>(total()) / totals.sums[1];
  rule = {.base_scale = scale,
          .least_base = totals.positive.low * scale,
          .largest_base = totals.positive.high * scale};
  mean_weight = totals.sums[1] / static_cast<double>(total());
  positive_rows = totals.sums[0];
  effective_size = totals.sums[1] * totals.sums[1] / totals.sums[2];
}

void BinColumns::add(const RowStream& rows, View<Bin> of_rows, int count) {
  bins.push_back(rows.place(of_rows));
  layout.push_back({nullptr, bin_count(), count});
}

std::vector<kernels::BinColumn> BinColumns::in(const RowChunk& chunk) const {
  std::vector<kernels::BinColumn> columns = layout;
  for (std::size_t c = 0; c < columns.size(); ++c) columns[c].bins = chunk[bins[c]].data();
  return columns;
}

kernels::PassSums mean_pass(const WeightedRows& rows, const BinColumns& columns,
                            std::span<const double> duals, const kernels::WeightRule& rule,
                            bool coarse) {
  // One message holds each bin's weight, the dual, and each process's error in a place of its own.
  const int bins = columns.bin_count();
  std::vector<double> sums(bins + 1 + rows.team.count());
  PassArrays arrays = columns.arrays();
  arrays.emplace_back(rows.base);
  rows.in_chunks(arrays, [&](const RowChunk& chunk) {
    const std::vector<kernels::BinColumn> parts = columns.in(chunk);
    const kernels::PassSums some =
        run(rows.queue,
            kernels::MatchingPass{parts, chunk.size(), duals, rows.rule_in(chunk, rule), coarse});
    for (int bin = 0; bin < bins; ++bin) sums[bin] += some.weights[bin];
    sums[bins] += some.dual;
    sums[bins + 1 + rows.team.index()] = some.error;  // The same in every chunk.
  });
  rows.team.sum_each(sums);

  const auto count = static_cast<double>(rows.total());
  const double dual = sums[bins] / count;
  const double error = *std::max_element(sums.begin() + bins + 1, sums.end());
  sums.resize(bins);
  for (double& sum : sums) sum /= count;
  return {std::move(sums), dual, error};
}

std::vector<double> bin_shares(const WeightedRows& rows, const BinColumns& columns) {
  // With all duals 0, each row has its base weight.
  const std::vector<double> duals(columns.bin_count() + 1);
  return mean_pass(rows, columns, duals, rows.rule, /*coarse=*/false).weights;
}

std::vector<double> bin_shares(const WeightedRows& rows, View<Bin> bins, int count) {
  BinColumns columns;
  columns.add(rows, bins, count);
  return bin_shares(rows, columns);
}

}  // namespace tare::detail
