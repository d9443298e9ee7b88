#include "weighting/binning/quantiles.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "histogram/tally.hpp"
#include "weighting/binning/sorted.hpp"

namespace tare::detail {
namespace {

using TieAt = std::function<Tie(Index rank)>;

// A value that fills a bin gets one to itself. Each other bin takes an equal part of the other rows
// that are left, to the nearer end of a tie.
std::vector<double> cut_evenly(const TieAt& tie_at, Index rows, Index bins) {
  const auto fills_a_bin = [&](const Tie& tie) { return tie.size() * bins >= rows; };
  Index full_bins = 0;
  Index full_rows = 0;
  for (Index k = 0, seen = 0; k < bins; ++k) {
    const Tie tie = tie_at(k * rows / bins);
    if (tie.end == seen || !fills_a_bin(tie)) continue;
    seen = tie.end;
    ++full_bins;
    full_rows += tie.size();
  }

  std::vector<double> edges;
  for (Tie first = tie_at(0); std::ssize(edges) + 1 < bins; edges.push_back(first.value)) {
    Index end = first.end;
    if (fills_a_bin(first)) {
      --full_bins;
      full_rows -= first.size();
    } else {
      const Index parts = std::max<Index>(bins - std::ssize(edges) - full_bins, 1);
      const Index ideal = first.begin + (rows - first.begin - full_rows) / parts;
      const Tie tie = tie_at(std::clamp(ideal, first.begin, rows - 1));
      const bool cut_below =
          ideal - tie.begin <= tie.end - ideal || fills_a_bin(tie) || tie.end == rows;
      end = cut_below && tie.begin > first.begin ? tie.begin : tie.end;
    }
    if (end == rows) break;
    first = tie_at(end);
  }
  return edges;
}

// If the distinct values fit, each gets a bin, however rare.
std::vector<double> cut_ranks(const TieAt& tie_at, Index rows, Index bins) {
  std::vector<double> edges;
  Index begin = tie_at(0).end;
  while (begin < rows && std::ssize(edges) + 1 < bins) {
    const Tie tie = tie_at(begin);
    edges.push_back(tie.value);
    begin = tie.end;
  }
  return begin == rows ? edges : cut_evenly(tie_at, rows, bins);
}

// Whole numbers in [0, limit) are ranked by one histogram, without a sort.
std::vector<double> cut_counted(const RowStream& rows, const Array<std::int32_t>& values,
                                Index limit, int bins) {
  const auto counts = kernels::zeros<Index>(rows.queue, limit + 1);
  rows.in_chunks({values}, [&](const RowChunk& chunk) {
    run(rows.queue, kernels::Tally<kernels::Occurrences>{chunk.size(), {chunk[values]}, counts});
  });
  std::vector<Index> below = download(rows.queue, counts);
  rows.team.sum_each(below);
  std::exclusive_scan(below.begin(), below.end(), below.begin(), Index{0});
  const auto tie_at = [&](Index rank) {
    const Index value = std::ranges::upper_bound(below, rank) - below.begin() - 1;
    return Tie{static_cast<double>(value), below[value], below[value + 1]};
  };
  return cut_ranks(tie_at, rows.total(), bins);
}

}  // namespace

template <class T>
std::vector<double> quantile_edges(const RowStream& rows, const Array<T>& values,
                                   const kernels::ValueSummary& summary, int bins) {
  if constexpr (std::is_integral_v<T>) {
    const auto limit = static_cast<Index>(summary.extent.high) + 1;
    const std::size_t bytes = limit * sizeof(Index);
    const bool too_wide = limit > rows.total() || rows.queue.workspace_bytes(bytes) < bytes;
    if (!rows.team.any(too_wide)) return cut_counted(rows, values, limit, bins);
  }
  SortedValues<double> sorted(rows, values);
  const auto tie_at = [&](Index rank) { return sorted.tie_at(rank); };
  return cut_ranks(tie_at, rows.total() - summary.missing, bins);
}

template std::vector<double> quantile_edges(const RowStream&, const Array<double>&,
                                            const kernels::ValueSummary&, int);
template std::vector<double> quantile_edges(const RowStream&, const Array<std::int32_t>&,
                                            const kernels::ValueSummary&, int);

}  // namespace tare::detail
