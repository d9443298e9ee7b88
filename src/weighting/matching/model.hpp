#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "tare/matching.hpp"

#include "weighting/adjustment.hpp"
#include "weighting/binning/coordinate.hpp"

namespace tare::detail {

struct MatchingModelState {
  kernels::WeightRule rule;  ///< Without base weights: the rows being weighed bring theirs.
  bool has_base = false;
  double factor = 1;  ///< From the weights as solved for to those returned.

  RowKind kind = RowKind::table;
  std::int64_t time_unit = 0;
  bool mixed = false;  ///< Whether the coordinates were made from different kinds of rows.
  std::vector<std::vector<BinRule>> coordinates;
  FeatureEncoder encoder;  ///< Of the columns whose means were matched.
  /// For each coordinate its bins' duals, then the dual of an unknown level; then one for each
  /// feature. The total's comes last.
  std::vector<double> duals;
  std::optional<Adjustment> adjustment;
  /// For each dual: 1 / lambda, or infinity if it was held fixed. Empty in a loaded model, and for
  /// slack, KS and probabilistic matching.
  std::vector<double> softness;

  void add_coordinate(const CoordinateState& coordinate, std::span<const double> bin_duals,
                      std::span<const double> source_shares);
};

MatchingModel publish(MatchingModelState state);

}  // namespace tare::detail
