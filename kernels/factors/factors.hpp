#pragma once

// Operations on factor tables that every factorization shares: starting values, penalties, scores
// and losses.

#include <cmath>
#include <cstdint>
#include <limits>

#include "runtime/dispatch.hpp"
#include "runtime/random.hpp"
#include "runtime/reductions.hpp"
#include "sparse/weighted_rows.hpp"

namespace tare::kernels {

/// One side of a model. `biases` may be empty.
struct FactorSpan {
  MatrixSpan<const float> factors;
  Span<const float> biases;
};

/// scores[e] = clamp(mean + both biases + user factor . item factor). A negative index is an
/// unknown user or item, whose bias and factor are zero. Any rank, stride and alignment.
struct ScorePairs {
  Span<const std::int32_t> users;
  Span<const std::int32_t> items;
  FactorSpan user_side;
  FactorSpan item_side;
  Span<float> scores;
  float mean = 0;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  /// Keeps NaN, so that divergence shows.
  TARE_HOST_DEVICE float finish(std::int32_t user, std::int32_t item, float product) const {
    float score = mean + product;
    if (user >= 0 && !user_side.biases.empty()) score += user_side.biases[user];
    if (item >= 0 && !item_side.biases.empty()) score += item_side.biases[item];
    return score < low ? low : score > high ? high : score;
  }

  void on_cpu(Queue& queue) const;
  void on_gpu(Queue& queue) const;
};

/// totals[i] = the sum of row i's weights, taken in double.
struct SumRowWeights {
  WeightedRows entries;
  Span<float> totals;

  void on_cpu(Queue& queue) const;
  void on_gpu(Queue& queue) const;
};

/// penalties[i] = l2 max(totals[i] + unobserved, 1)^exponent. The floor keeps it positive for a row
/// with no weight.
struct ScalePenalties {
  Span<const float> totals;
  float l2;
  float exponent;
  float unobserved;
  Span<float> penalties;
  TARE_HOST_DEVICE void operator()(Index i) const {
    const double count = std::fmax(double{totals[i]} + unobserved, 1.0);
    penalties[i] = static_cast<float>(l2 * std::pow(count, double{exponent}));
  }
};

/// Over rows x rank: uniform values with standard deviation `spread`, but zero in rows with no
/// weight. Unlike normal draws, these have the same bits on every device.
struct DrawFactors {
  MatrixSpan<float> factors;
  Span<const float> totals;
  float spread;
  Random random;
  TARE_HOST_DEVICE void operator()(Index i) const {
    constexpr double kSqrt12 = 3.4641016151377544;
    const double draw = (random.uniform(i) - 0.5) * (kSqrt12 * spread);
    const Index row = i / factors.columns;
    factors(row, i % factors.columns) = totals[row] > 0 ? static_cast<float>(draw) : 0;
  }
};

/// Over rows x rank of `to`: copies row sources[r] of `from`, or row r if `sources` is empty. A
/// source that `from` lacks leaves the row as it is.
struct CopyRows {
  MatrixSpan<const float> from;
  MatrixSpan<float> to;
  Span<const std::int32_t> sources;
  Index first_source = 0;  ///< The row that `from` starts at, if it is a part of a table.
  TARE_HOST_DEVICE void operator()(Index i) const {
    const Index row = i / to.columns;
    const Index source = (sources.empty() ? row : sources[row]) - first_source;
    if (source >= 0 && source < from.rows) to(row, i % to.columns) = from(source, i % to.columns);
  }
};

/// Over rows x rank: the sum of lambda_i |x_i|^2 + lambda_b b_i^2.
struct PenaltyTerm {
  FactorSpan side;
  Span<const float> penalties;
  float bias_penalty;
  TARE_HOST_DEVICE double operator()(Index i) const {
    const Index row = i / side.factors.columns;
    const Index column = i % side.factors.columns;
    const double element = side.factors(row, column);
    const double bias = column == 0 && !side.biases.empty() ? side.biases[row] : 0;
    return penalties[row] * element * element + bias_penalty * bias * bias;
  }
};

/// With e = score - value: the sums of c, c e^2, c |e| and score^2. Empty arrays are all 1.
struct ErrorTerms {
  Span<const float> scores;
  Span<const float> values;
  Span<const float> weights;
  TARE_HOST_DEVICE Sums<4> operator()(Index i) const {
    const double score = scores[i];
    const double weight = weights.empty() ? 1 : weights[i];
    const double error = score - (values.empty() ? 1 : values[i]);
    return {{weight, weight * error * error, weight * std::fabs(error), score * score}};
  }
};

struct CountUnknown {
  Span<const std::int32_t> indices;
  TARE_HOST_DEVICE Index operator()(Index i) const { return indices[i] < 0 ? 1 : 0; }
};

}  // namespace tare::kernels
