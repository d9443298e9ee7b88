#pragma once

// The row-wise parts of a linear model's objective.

#include <cmath>
#include <cstdint>

#include "runtime/dispatch.hpp"
#include "runtime/sort.hpp"

namespace tare::kernels {

/// Of a score f and a label y: ln(1 + exp(-y f)), max(0, 1 - y f)^2 or (f - y)^2.
enum class Loss { logistic, squared_hinge, squared };

/// A row's weighted loss, and its first two derivatives in the score.
struct LossTerms {
  double value;
  double slope;
  double curvature;
};

struct LabelledRows {
  Loss loss = Loss::logistic;
  Span<const float> labels;   ///< -1 or 1, but for the squared loss.
  Span<const float> weights;  ///< Empty weights are all 1.

  TARE_HOST_DEVICE LossTerms at(Index i, double score) const {
    const double weight = weights.empty() ? 1 : weights[i];
    const double label = labels[i];
    if (loss == Loss::logistic) {
      const double margin = label * score;
      const double tail = std::exp(-std::fabs(margin));
      const double wrong = (margin > 0 ? tail : 1) / (1 + tail);
      return {weight * (std::log1p(tail) + std::fmax(-margin, 0.0)), -weight * label * wrong,
              weight * tail / ((1 + tail) * (1 + tail))};
    }
    if (loss == Loss::squared_hinge && label * score >= 1) return {0, 0, 0};
    const double error = score - label;
    return {weight * error * error, 2 * weight * error, 2 * weight};
  }
};

/// Sums the loss at `scores`, and stores its derivatives.
struct DifferentiateLoss {
  LabelledRows rows;
  Span<const double> scores;
  Span<double> slopes;
  Span<double> curvatures;
  TARE_HOST_DEVICE double operator()(Index i) const {
    const LossTerms terms = rows.at(i, scores[i]);
    slopes[i] = terms.slope;
    curvatures[i] = terms.curvature;
    return terms.value;
  }
};

/// Sums the loss at scores + length * change.
struct LossAlong {
  LabelledRows rows;
  Span<const double> scores;
  Span<const double> change;
  double length;
  TARE_HOST_DEVICE double operator()(Index i) const {
    return rows.at(i, scores[i] + length * change[i]).value;
  }
};

/// scores = factors * (scores + intercept). Empty factors are all 1.
struct FinishScores {
  Span<double> scores;
  const double* intercept;
  Span<const double> factors;
  TARE_HOST_DEVICE void operator()(Index i) const {
    scores[i] = (scores[i] + *intercept) * (factors.empty() ? 1 : factors[i]);
  }
};

}  // namespace tare::kernels
