#pragma once

// Passes over the rows' scores s = duals . f. `Features` is `BinColumns` or `DeviceFeatures`.

#include <algorithm>
#include <cmath>
#include <span>

#include "weighting/binning/shares.hpp"

namespace tare::detail {

/// Calls `body(chunk, scores, rule)` on each chunk, with the chunk's base weights in the rule.
/// `arrays` and `scratch` are what `body` needs besides.
template <class Features, class Body>
void with_scores(const WeightedRows& rows, const Features& features, std::span<const double> duals,
                 const kernels::WeightRule& rule, PassArrays arrays, const Body& body,
                 std::size_t scratch = 0) {
  const Buffer<double> device_duals = upload(rows.queue, duals);
  for (const PassArray& array : features.arrays()) arrays.push_back(array);
  arrays.emplace_back(rows.base);
  const auto score_chunk = [&](const RowChunk& chunk) {
    const auto held = features.scores(rows.queue, chunk, device_duals);
    body(chunk, held.scores, rows.rule_in(chunk, rule));
  };
  rows.in_chunks(arrays, score_chunk, scratch + Features::kScratch);
}

/// Collective.
template <class Features>
kernels::ScoreTotals sum_scores(const WeightedRows& rows, const Features& features,
                                std::span<const double> duals, const kernels::WeightRule& rule) {
  kernels::ScoreTotals own;
  const auto add = [&]<class Scores>(const RowChunk& chunk, const Scores& scores,
                                     const kernels::WeightRule& local) {
    own = own + reduce(rows.queue, chunk.size(), kernels::SumScores<Scores>{scores, local});
  };
  with_scores(rows, features, duals, rule, {}, add);
  return rows.team.sum(own);
}

/// Each row's curvature, and the units in 1 of the integers that sum them.
struct Curvatures {
  RowBuffer<float> values;
  float unit = 0;
};

/// Collective.
template <class Features>
Curvatures curvatures_at(const WeightedRows& rows, const Features& features,
                         std::span<const double> duals, const kernels::WeightRule& rule) {
  const RowBuffer<float> values(rows.queue, rows.size());
  kernels::Extent extent;
  const auto write = [&]<class Scores>(const RowChunk& chunk, const Scores& scores,
                                       const kernels::WeightRule& local) {
    extent = extent + reduce(rows.queue, chunk.size(),
                             kernels::WriteCurvatures<Scores>{scores, local, chunk[values]});
  };
  with_scores(rows, features, duals, rule, {filled(values)}, write);
  const double most = std::min(0x1p22, 0x1p27 / rows.team.sum(extent).high);
  return {values, std::ldexp(1.0F, std::ilogb(most))};
}

/// Writes the weights times `factor` and, unless their buffer is empty, the multipliers.
template <class Features>
void write_scored_weights(const WeightedRows& rows, const Features& features,
                          std::span<const double> duals, const kernels::WeightRule& rule,
                          double factor, const RowBuffer<float>& weights,
                          const RowBuffer<float>& multipliers) {
  const auto write = [&]<class Scores>(const RowChunk& chunk, const Scores& scores,
                                       const kernels::WeightRule& local) {
    for_each(
        rows.queue, chunk.size(),
        kernels::WriteWeights<Scores>{scores, local, factor, chunk[weights], chunk[multipliers]});
  };
  with_scores(rows, features, duals, rule, {filled(weights), filled(multipliers)}, write);
}

}  // namespace tare::detail
