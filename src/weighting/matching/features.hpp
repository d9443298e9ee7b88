#pragma once

#include <span>
#include <string>
#include <vector>

#include "tare/features.hpp"

#include "runtime/reductions.hpp"
#include "weighting/binning/shares.hpp"

namespace tare::detail {

/// A share's encoded features, with a last one that is always 1. They are held in double, since
/// sums over all rows must be good to well below the tolerance. The indicators of bins may come
/// before them; those are never stored.
class DeviceFeatures {
 public:
  /// The bytes that `scores` and `add_sums` allocate for each row.
  static constexpr std::size_t kScratch = sizeof(double) + 2;

  /// Adds the encoder's warnings to `warnings`.
  DeviceFeatures(const RowStream& rows, const FeatureMatrix& encoded,
                 std::vector<std::string>& warnings, BinColumns bins = {});

  // These three leave out the bins.

  /// Row after row.
  const Array<double>& values() const { return values_; }
  /// Over all shares. Collective.
  kernels::Extent extent(int feature) const;
  /// The mean of each feature over all shares, under weights of any total; empty ones count each
  /// row once. Collective.
  std::vector<double> weighted_means(const Array<float>& weights) const;

  /// What a pass must list to call the three below.
  PassArrays arrays() const;
  /// duals . x for each row.
  HeldScores<kernels::StoredScores, double> scores(Queue& queue, const RowChunk& chunk,
                                                   Span<const double> duals) const;
  /// Adds the chunk's sum of weight x.
  void add_sums(const RowChunk& chunk, Span<const double> weights, Span<double> sums) const;
  /// Adds the chunk's sum of weight x y', where y is x without the bins.
  void add_products(const RowChunk& chunk, Span<const float> weights, Span<double> sums) const;

 private:
  /// Adds x y' for rows of the chunk from `first` on, whose y are the rows of `values`.
  void add_outer(const RowChunk& chunk, Index first, MatrixSpan<const double> values,
                 Span<double> sums) const;

  MatrixSpan<const double> matrix(const RowChunk& chunk) const {
    return as_matrix(chunk[values_], width_);
  }

  RowStream rows_;
  Index width_;
  BinColumns bins_;
  Array<double> values_;
};

}  // namespace tare::detail
