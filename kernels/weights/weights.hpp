#pragma once

// Elementwise operations on a finished vector of weights.

#include "runtime/dispatch.hpp"
#include "runtime/reductions.hpp"

namespace tare::kernels {

struct WeightTotals {
  double sum = 0;
  double squares = 0;
  double largest = 0;

  double effective_size() const { return sum == 0 ? 0 : sum * sum / squares; }

  TARE_HOST_DEVICE friend WeightTotals operator+(const WeightTotals& a, const WeightTotals& b) {
    return {a.sum + b.sum, a.squares + b.squares, b.largest > a.largest ? b.largest : a.largest};
  }
};

struct SumWeights {
  Span<const float> weights;
  TARE_HOST_DEVICE WeightTotals operator()(Index i) const {
    const double weight = weights[i];
    return {weight, weight * weight, weight};
  }
};

/// weights *= factor
struct ScaleWeights {
  Span<float> weights;
  double factor;
  TARE_HOST_DEVICE void operator()(Index i) const {
    weights[i] = static_cast<float>(weights[i] * factor);
  }
};

}  // namespace tare::kernels
