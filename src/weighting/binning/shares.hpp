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

/// A chunk's scores, and the array that they read.
template <class Scores, class T>
struct HeldScores {
  Buffer<T> storage;
  Scores scores;
};

/// The rows' bins in several coordinates, which are numbered one coordinate after another.
class BinColumns {
 public:
  /// The bytes that `scores` allocates for each row.
  static constexpr std::size_t kScratch = 0;

  /// `bins` must outlive this object.
  void add(const RowStream& rows, View<Bin> bins, int count);

  int bin_count() const { return bin_count_; }
  /// What a pass must list to call the two below.
  PassArrays arrays() const { return {bins_.begin(), bins_.end()}; }
  std::vector<kernels::BinColumn> in(const RowChunk& chunk) const;
  HeldScores<kernels::BinScores, kernels::BinColumn> scores(Queue& queue, const RowChunk& chunk,
                                                            Span<const double> duals) const;

 private:
  std::vector<Array<Bin>> bins_;
  std::vector<kernels::BinColumn> columns_;
  int bin_count_ = 0;
};

/// `kernels::MatchingPass` over all chunks and processes, with its sums divided by the rows.
kernels::PassSums mean_pass(const WeightedRows& rows, const BinColumns& columns,
                            std::span<const double> duals, const kernels::WeightRule& rule,
                            bool coarse);

/// Each bin's share of the total weight. One pass.
std::vector<double> bin_shares(const WeightedRows& rows, const BinColumns& columns);
std::vector<double> bin_shares(const WeightedRows& rows, View<Bin> bins, int count);

}  // namespace tare::detail
