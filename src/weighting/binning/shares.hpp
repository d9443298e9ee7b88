#pragma once

// Weighted histograms of the rows of all processes. Whatever reads the rows here is collective.

#include <span>
#include <string_view>
#include <vector>

#include "histogram/histogram.hpp"
#include "histogram/scores.hpp"
#include "weighting/row_stream.hpp"

namespace tare::detail {

using kernels::Bin;

/// Rows with base weights, and what their weights add up to.
struct WeightedRows : RowStream {
  /// `weights` is empty in every share for ones. Throws `InvalidInput`, which calls one of them
  /// `what`, unless there is one for each row and they are finite, not negative and not all 0.
  WeightedRows(const RowStream& rows, View<float> weights, std::string_view what);

  /// `bounded`, with the chunk's base weights. The pass must list `base`.
  kernels::WeightRule rule_in(const RowChunk& chunk, kernels::WeightRule bounded) const {
    bounded.base = chunk[base];
    return bounded;
  }

  bool weighted;  ///< Unlike `!base.empty()`, also true in an empty share.
  Array<float> base;
  kernels::WeightRule rule;  ///< With the scale of the base weights, and no bounds.
  double positive_rows;      ///< Those whose weight is not 0.
  double effective_size;
  double mean_weight = 1;
};

/// The rows' bins in several coordinates, which are numbered one coordinate after another.
struct BinColumns {
  /// `of_rows` must outlive this object.
  void add(const RowStream& rows, View<Bin> of_rows, int count);

  int bin_count() const { return layout.empty() ? 0 : layout.back().first + layout.back().count; }
  /// What a pass must list to call `in`.
  PassArrays arrays() const { return {bins.begin(), bins.end()}; }
  std::vector<kernels::BinColumn> in(const RowChunk& chunk) const;

  std::vector<Array<Bin>> bins;
  std::vector<kernels::BinColumn> layout;  ///< Without the bins' addresses.
};

/// `kernels::MatchingPass` over all chunks and processes, with its sums divided by the rows.
kernels::PassSums mean_pass(const WeightedRows& rows, const BinColumns& columns,
                            std::span<const double> duals, const kernels::WeightRule& rule,
                            bool coarse);

/// Each bin's share of the total weight. One pass.
std::vector<double> bin_shares(const WeightedRows& rows, const BinColumns& columns);
std::vector<double> bin_shares(const WeightedRows& rows, View<Bin> bins, int count);

}  // namespace tare::detail
