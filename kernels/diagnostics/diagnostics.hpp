#pragma once

// Elementwise steps that describe or adjust finished weights.

#include <cmath>

#include "runtime/dispatch.hpp"
#include "runtime/reductions.hpp"

namespace tare::kernels {

/// out = base (weights / base)^power. An empty base is all 1.
struct Flatten {
  Span<const float> weights;
  Span<const float> base;
  double power;
  Span<float> out;
  TARE_HOST_DEVICE void operator()(Index i) const {
    const double own = base.empty() ? 1 : base[i];
    out[i] = own > 0 ? static_cast<float>(own * std::pow(weights[i] / own, power)) : 0;
  }
};

/// clip(scale min(weights, ceiling), low, high), or 0 where the base weight is.
struct ScaledClip {
  Span<float> weights;
  Span<const float> base;
  double ceiling;
  double low;
  double high;
  double scale = 1;

  TARE_HOST_DEVICE double at(Index i) const {
    if (!base.empty() && base[i] == 0) return 0;
    return std::fmin(std::fmax(scale * std::fmin(double{weights[i]}, ceiling), low), high);
  }
};

/// The sum of the clipped weights, and of those among them that no bound holds.
struct SumScaledClip {
  ScaledClip clip;
  TARE_HOST_DEVICE Sums<2> operator()(Index i) const {
    const double weight = clip.at(i);
    return {{weight, weight > clip.low && weight < clip.high ? weight : 0}};
  }
};

struct StoreScaledClip {
  ScaledClip clip;
  TARE_HOST_DEVICE void operator()(Index i) const {
    clip.weights[i] = static_cast<float>(clip.at(i));
  }
};

/// With v = value - centre, the sums of w, w v and (w v)^2; and the count of NaNs.
struct OutcomeSums {
  Span<const double> values;
  Span<const float> weights;
  double centre = 0;
  TARE_HOST_DEVICE Sums<4> operator()(Index i) const {
    if (std::isnan(values[i])) return {{0, 0, 0, 1}};
    const double weight = weights.empty() ? 1 : weights[i];
    const double term = weight * (values[i] - centre);
    return {{weight, term, term * term, 0}};
  }
};

}  // namespace tare::kernels
