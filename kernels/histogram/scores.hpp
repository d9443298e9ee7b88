#pragma once

// Elementwise operations of matching, in double precision. Each works the rows' scores out from
// their bins, or reads them from an array.

#include <limits>

#include "histogram/rows.hpp"
#include "runtime/dispatch.hpp"
#include "runtime/reductions.hpp"

namespace tare::kernels {

/// s = the last dual + the duals of the row's bins. `kNoBin` stands for a coordinate's last bin.
struct BinScores {
  Span<const BinColumn> columns;
  Span<const double> duals;
  TARE_HOST_DEVICE double operator()(Index i) const {
    double score = duals[duals.size() - 1];
    for (Index c = 0; c < columns.size(); ++c) {
      const BinColumn column = columns[c];
      const Bin bin = column.bins[i];
      score += duals[column.first + (bin == kNoBin ? column.count - 1 : bin)];
    }
    return score;
  }
};

struct StoredScores {
  Span<const double> scores;
  TARE_HOST_DEVICE double operator()(Index i) const { return scores[i]; }
};

/// Writes the weights times `factor` and, unless their span is empty, the multipliers.
template <class Scores>
struct WriteWeights {
  Scores scores;
  WeightRule rule;
  double factor;
  Span<float> weights;
  Span<float> multipliers;
  TARE_HOST_DEVICE void operator()(Index i) const {
    const RowWeight<double> row = rule.weigh(i, scores(i));
    weights[i] = static_cast<float>(row.weight * factor);
    if (!multipliers.empty()) multipliers[i] = static_cast<float>(row.multiplier);
  }
};

/// Writes each row's curvature, and finds their extent.
template <class Scores>
struct WriteCurvatures {
  Scores scores;
  WeightRule rule;
  Span<float> curvatures;
  TARE_HOST_DEVICE Extent operator()(Index i) const {
    const double curvature = rule.weigh(i, scores(i)).curvature;
    curvatures[i] = static_cast<float>(curvature);
    return {curvature, curvature};
  }
};

/// What bounds sum w s over all weights w, from the rows with a positive base weight.
struct ScoreTotals {
  double highest = -std::numeric_limits<double>::infinity();
  double positive = 0;  ///< The sum of the scores above 0.
  double negative = 0;
  double bounded = 0;  ///< sum w s, with each weight at the bound that makes it greatest.

  TARE_HOST_DEVICE friend ScoreTotals operator+(const ScoreTotals& a, const ScoreTotals& b) {
    return {b.highest > a.highest ? b.highest : a.highest, a.positive + b.positive,
            a.negative + b.negative, a.bounded + b.bounded};
  }
};

template <class Scores>
struct SumScores {
  Scores scores;
  WeightRule rule;
  TARE_HOST_DEVICE ScoreTotals operator()(Index i) const {
    const double base = rule.base_of(i);
    if (base == 0) return {};
    const double score = scores(i);
    const MultiplierRange<double> range = rule.range_of(base);
    return {score, score > 0 ? score : 0, score < 0 ? score : 0,
            score * base * (score > 0 ? range.high : range.low)};
  }
};

struct BaseTotals {
  Sums<3> sums;     ///< Of a > 0, a and a^2.
  Extent positive;  ///< Of the weights above 0.

  TARE_HOST_DEVICE friend BaseTotals operator+(const BaseTotals& a, const BaseTotals& b) {
    return {a.sums + b.sums, a.positive + b.positive};
  }
};

struct SumBaseWeights {
  Span<const float> weights;
  TARE_HOST_DEVICE BaseTotals operator()(Index i) const {
    const double weight = weights[i];
    if (weight == 0) return {};
    return {{{1, weight, weight * weight}}, {weight, weight}};
  }
};

}  // namespace tare::kernels
