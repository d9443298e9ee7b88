#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tare/features.hpp"

#include "runtime/reductions.hpp"
#include "weighting/binning/shares.hpp"

namespace tare::detail {

/// The features f of a share's rows, and the passes over their scores s = duals . f. First come the
/// indicators of bins, which are never stored, then any encoded columns, and last a 1. Columns are
/// held in double, since sums over all rows must be good to well below the tolerance. Sums and
/// means are over all shares, and collective.
class MatchedFeatures {
 public:
  /// `rows` must outlive this object. Without `encoded` there must be bins.
  MatchedFeatures(const WeightedRows& rows, const kernels::WeightRule& rule, BinColumns bins,
                  const std::optional<FeatureMatrix>& encoded);

  const BinColumns& bins() const { return bins_; }
  /// Of an encoded column.
  kernels::Extent extent(int column) const;
  /// The means of the features that follow the bins, under weights of any total; empty for ones.
  std::vector<double> weighted_means(const Array<float>& weights) const;
  /// Those of this share, row after row.
  std::vector<double> to_vector() const;

  /// The moments m = E[w f], and the mean of the rows' terms of the dual objective.
  kernels::PassSums moments(std::span<const double> duals, bool coarse) const;
  /// dm/du, as a whole matrix.
  std::vector<double> jacobian(std::span<const double> duals) const;
  kernels::ScoreTotals score_totals(std::span<const double> duals) const;

  /// Each row's dw/ds, and the units in 1 of the integers that sum them.
  struct Curvatures {
    RowBuffer<float> values;
    float unit = 0;
  };
  Curvatures curvatures(std::span<const double> duals) const;

  /// Writes the weights times `factor` and, unless their buffer is empty, the multipliers. Only
  /// `new_rows` may have `kNoBin`.
  void write_weights(std::span<const double> duals, double factor, bool new_rows,
                     const RowBuffer<float>& weights, const RowBuffer<float>& multipliers) const;

 private:
  PassArrays arrays_with(PassArrays more) const;
  MatrixSpan<const double> matrix(const RowChunk& chunk) const {
    return as_matrix(chunk[values_], width_);
  }
  Buffer<double> scores(const RowChunk& chunk, Span<const double> duals) const;
  template <class Body>
  void with_scores(std::span<const double> duals, PassArrays arrays, const Body& body) const;
  void add_outer(const RowChunk& chunk, Index first, MatrixSpan<const double> values,
                 Span<double> sums) const;
  std::vector<double> means_of(Span<double> own_sums) const;
  std::vector<double> column_products(const Curvatures& at, Index size) const;
  std::vector<Index> pair_sums(const Curvatures& at) const;

  const WeightedRows& rows_;
  Queue& queue_;
  kernels::WeightRule rule_;
  BinColumns bins_;
  Index width_ = 0;  // Of the encoded columns and the 1; 0 if there are only bins.
  Array<double> values_;
};

}  // namespace tare::detail
