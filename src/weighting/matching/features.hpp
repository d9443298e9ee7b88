#pragma once

#include <span>
#include <string>
#include <vector>

#include "tare/features.hpp"

#include "runtime/reductions.hpp"
#include "weighting/binning/shares.hpp"

namespace tare::detail {

/// A share's encoded features, with a last one that is always 1. They are held in double, since
/// sums over all rows must be good to well below the tolerance.
class DeviceFeatures {
 public:
  /// The bytes that `scores` allocates for each row.
  static constexpr std::size_t kScratch = sizeof(double);

  /// Adds the encoder's warnings to `warnings`.
  DeviceFeatures(const RowStream& rows, const FeatureMatrix& encoded,
                 std::vector<std::string>& warnings);

  /// Over all shares. Collective.
  kernels::Extent extent(int feature) const;
  /// The mean of each feature over all shares, under weights of any total; empty ones count each
  /// row once. Collective.
  std::vector<double> weighted_means(const Array<float>& weights) const;

  /// What a pass must list to call the three below.
  PassArrays arrays() const { return {values_}; }
  /// duals . x for each row.
  HeldScores<kernels::StoredScores, double> scores(Queue& queue, const RowChunk& chunk,
                                                   Span<const double> duals) const;
  /// Adds the chunk's part of the mean of weight x.
  void add_means(const RowChunk& chunk, Span<const double> weights, Span<double> means) const;
  /// Adds the chunk's part of the mean of weight x x'.
  void add_second_moments(const RowChunk& chunk, Span<const float> weights,
                          Span<double> moments) const;

 private:
  MatrixSpan<const double> matrix(const RowChunk& chunk) const {
    return as_matrix(chunk[values_], width_);
  }

  RowStream rows_;
  Index width_;
  Array<double> values_;
};

}  // namespace tare::detail
