#pragma once

// How matching turns a row's score s, a sum of dual variables, into its weight. The fused pass and
// the elementwise operations share these rules.

#include <cmath>
#include <cstdint>
#include <limits>

#include "runtime/span.hpp"
#include "vector/bins.hpp"

namespace tare::kernels {

/// Arrays of bins are aligned to 16 bytes and padded with zeros to a multiple of this many rows.
inline constexpr int kRowsPerLoad = 8;

/// A dual so low that its bin's rows get weight 0 under either link. Sums of it stay finite.
inline constexpr double kExcluded = -1e30;

/// One coordinate: each row's bin, and where its `count` bins start among those of all coordinates.
struct BinColumn {
  const Bin* bins = nullptr;
  int first = 0;
  int count = 0;
};

/// The multiplier before clipping: 1 + s for the quadratic distance, exp(s) for entropy.
enum class Link { linear, exponential };

template <class Real>
struct RowWeight {
  Real multiplier;  ///< w
  Real weight;      ///< a w, for the base weight a.
  Real dual;        ///< The row's term of the dual objective, a (w s - distance(w)) + a constant.
  Real curvature;   ///< a dw/ds
};

/// The least and the greatest multiplier of one row.
template <class Real>
struct MultiplierRange {
  Real low;
  Real high;

  /// The part of it in which a base weight of 1 / `inverse` gives a weight in [floor, cap].
  TARE_HOST_DEVICE MultiplierRange within(Real floor, Real cap, Real inverse) const {
    return {floor * inverse > low ? floor * inverse : low,
            cap * inverse < high ? cap * inverse : high};
  }
};

/// Clips the multiplier `free` to its range. A row with base weight 0 keeps weight 0.
template <Link kLink, class Real>
TARE_HOST_DEVICE RowWeight<Real> weigh_row(Real free, Real base, MultiplierRange<Real> range) {
  const Real capped = free < range.high ? free : range.high;
  const Real multiplier = capped > range.low ? capped : range.low;
  const Real weight = base * multiplier;
  const bool clipped = multiplier != free;
  if constexpr (kLink == Link::linear) {
    return {multiplier, weight, weight * (free - multiplier / 2), clipped ? 0 : base};
  } else {
    const Real excess = clipped && weight > 0 ? std::log(free / multiplier) : 0;
    return {multiplier, weight, weight * (1 + excess), clipped ? 0 : weight};
  }
}

/// All that decides a row's weight, but for its score.
struct WeightRule {
  Link link = Link::linear;
  Span<const float> base;  ///< Empty for ones.
  double base_scale = 1;   ///< Brings the base weights to mean 1.
  double least_base = 1;   ///< The least positive base weight, scaled.
  double largest_base = 1;
  double floor = 0;
  double cap = std::numeric_limits<float>::max();
  MultiplierRange<double> ratios = {0, std::numeric_limits<float>::max()};

  TARE_HOST_DEVICE double base_of(Index i) const { return base.empty() ? 1 : base[i] * base_scale; }

  /// That of a row with this base weight, under all four bounds.
  TARE_HOST_DEVICE MultiplierRange<double> range_of(double scaled_base) const {
    return ratios.within(floor, cap, scaled_base > 0 ? 1 / scaled_base : 0);
  }

  TARE_HOST_DEVICE RowWeight<double> weigh(Index i, double score) const {
    const double a = base_of(i);
    return link == Link::linear ? weigh_row<Link::linear>(1 + score, a, range_of(a))
                                : weigh_row<Link::exponential>(std::exp(score), a, range_of(a));
  }
};

/// A pass looks up one term a coordinate, and combines them into the free multiplier. The terms are
/// the duals for the linear link, and their exponentials for the other: no row needs an exp.
template <Link kLink, class Real>
TARE_HOST_DEVICE Real combine(Real free, Real term) {
  return kLink == Link::linear ? free + term : free * term;
}

}  // namespace tare::kernels
