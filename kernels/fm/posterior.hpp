#pragma once

// What a sweep updates besides w and V: the rows' targets and weights, w0, and under Gibbs sampling
// the noise and the priors (Freudenthaler et al. 2011).

#include <cmath>
#include <cstring>

#include "fm/coordinate.hpp"
#include "runtime/random.hpp"
#include "runtime/reductions.hpp"

namespace tare::kernels::fm {

/// A draw from Gamma(shape, rate 1), by Marsaglia and Tsang (2000). It uses up `random`.
TARE_HOST_DEVICE inline double draw_gamma(Random random, double shape) {
  const double boost = shape < 1 ? std::pow(random.uniform(0), 1 / shape) : 1;
  const double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
  for (std::uint64_t counter = 1;; counter += 2) {
    const double normal = random.normal(counter);
    const double root = 1 + normal / std::sqrt(9 * d);
    if (root <= 0) continue;
    const double cube = root * root * root;
    const double bound = normal * normal / 2 + d * (1 - cube + std::log(cube));
    if (std::log(random.uniform(counter + 1)) < bound) return boost * d * cube;
  }
}

/// The mean of the Polya-Gamma distribution PG(1, score).
TARE_HOST_DEVICE inline double polya_gamma_mean(double score) {
  return std::fabs(score) < 1e-6 ? 0.25 : std::tanh(score / 2) / (2 * score);
}

/// A draw from PG(count, score), which is an infinite weighted sum of Gamma(count) draws. Two are
/// drawn, and a third stands for the rest with the same mean and nearly the same variance.
TARE_HOST_DEVICE inline double draw_polya_gamma(Random random, double count, double score) {
  constexpr double kPiSquared = 9.869604401089358;
  const double first = 2 / (kPiSquared + score * score);
  const double second = 2 / (9 * kPiSquared + score * score);
  const double third = 2 / (25 * kPiSquared + score * score);
  const double rest = polya_gamma_mean(score) - first - second;
  const double scale = 0.47 * third;  // The rest's variance over its mean, to within 10%.
  return first * draw_gamma(random.stream(0), count) +
         second * draw_gamma(random.stream(1), count) +
         scale * draw_gamma(random.stream(2), count * rest / scale);
}

/// Over rows: sets each one's error and weight from its score.
///
/// A logistic row becomes the squared loss (omega / 2) (score - c label / (2 omega))^2. With omega
/// drawn from PG(c, score), that is its likelihood at a noise precision of 2 (Polson et al. 2013).
/// With omega at its mean, it is a bound that touches the loss, so ALS still descends.
struct StartRows {
  LabelledRows labels;
  Span<const float> scores;
  bool sampling;
  Random random;
  Span<RowState> states;
  TARE_HOST_DEVICE void operator()(Index i) const {
    const double score = scores[i];
    double weight = labels.weights.empty() ? 1 : labels.weights[i];
    double target = labels.labels[i];
    if (labels.loss == Loss::logistic && weight > 0) {
      const bool draws = sampling && std::isfinite(score);
      const double mean = weight * polya_gamma_mean(score);
      // A tiny weight can draw 0, which would send the target to infinity.
      const double omega =
          draws ? std::fmax(draw_polya_gamma(random.stream(i), weight, score), 1e-6 * mean) : mean;
      target *= weight / (2 * omega);
      weight = omega / 2;
    }
    states[i] = {static_cast<float>(score - target), static_cast<float>(weight)};
  }
};

/// The sums of c, c e and c e^2, and the number of rows with c > 0.
struct ErrorMoments {
  Span<const RowState> states;
  TARE_HOST_DEVICE Sums<4> operator()(Index i) const {
    const double weight = states[i].weight;
    const double error = states[i].error;
    return {{weight, weight * error, weight * error * error, weight > 0 ? 1.0 : 0.0}};
  }
};

/// For one index: tau ~ Gamma((R + 1) / 2, rate (1 + sum c e^2) / 2).
struct DrawNoisePrecision {
  const Sums<4>* errors;
  Random random;
  double* precision;
  TARE_HOST_DEVICE void operator()(Index /*only*/) const {
    *precision = 2 * draw_gamma(random, ((*errors)[3] + 1) / 2) / (1 + (*errors)[2]);
  }
};

/// For one index: moves w0, which has no prior.
struct UpdateBias {
  const Sums<4>* errors;
  const double* noise_precision;
  double normal;  ///< A standard normal draw, or 0 for the best value.
  float* bias;
  float* step;
  TARE_HOST_DEVICE void operator()(Index /*only*/) const {
    const double weight = (*errors)[0];
    *step =
        static_cast<float>(normal / std::sqrt(*noise_precision * weight) - (*errors)[1] / weight);
    *bias += *step;
  }
};

struct ShiftErrors {
  const float* step;
  Span<RowState> states;
  TARE_HOST_DEVICE void operator()(Index i) const { states[i].error += *step; }
};

/// Over batches: standard normal draws, in pairs by Box and Muller. The logarithm, sine and cosine
/// are series, good to a float's rounding, which vectorise and are the same on both devices.
struct DrawNormals {
  static constexpr int kBatch = 32;

  Random random;
  Span<float> out;  ///< Whole batches.

  /// Of a positive number, as m 2^k with m between sqrt(1/2) and sqrt(2).
  TARE_HOST_DEVICE static float logarithm(float value) {
    constexpr std::int32_t kRootOfHalf = 0x3f3504f3;
    std::int32_t bits = 0;
    std::memcpy(&bits, &value, sizeof bits);
    const std::int32_t exponent = (bits - kRootOfHalf) >> 23;
    bits -= exponent * (1 << 23);
    std::memcpy(&value, &bits, sizeof bits);
    const float s = (value - 1) / (value + 1);
    const float s2 = s * s;
    return static_cast<float>(exponent) * 0.69314718F +
           s * (2 + s2 * (2.0F / 3 + s2 * (2.0F / 5 + s2 * (2.0F / 7))));
  }

  TARE_HOST_DEVICE void operator()(Index batch) const {
    constexpr int kPairs = kBatch / 2;
    std::int32_t lengths[kPairs];
    std::int32_t angles[kPairs];
    for (int i = 0; i < kPairs; ++i) {
      const std::uint64_t bits = random.bits(batch * kPairs + i);
      lengths[i] = static_cast<std::int32_t>(bits >> 33);
      angles[i] = static_cast<std::int32_t>(bits);
    }
    float* draws = out.data() + batch * kBatch;
    for (int i = 0; i < kPairs; ++i) {
      const float uniform = (static_cast<float>(lengths[i]) + 0.5F) * 0x1p-31F;
      // The angle covers half of the circle, and its lowest bit picks which.
      const float radius = static_cast<float>(1 - 2 * (angles[i] & 1)) *
                           std::sqrt(std::fabs(2 * logarithm(uniform)));
      const float a = static_cast<float>(angles[i]) * (1.57079633F * 0x1p-31F);
      const float a2 = a * a;
      float sine = 1;
      float cosine = 1;
      TARE_UNROLLED
      for (int n = 10; n > 0; n -= 2) {
        sine = 1 - a2 * (1.0F / static_cast<float>(n * (n + 1))) * sine;
        cosine = 1 - a2 * (1.0F / static_cast<float>(n * (n - 1))) * cosine;
      }
      draws[i] = radius * a * sine;
      draws[kPairs + i] = radius * cosine;
    }
  }
};

/// Over runs of features x coordinates, where w is coordinate 0: the sums of 1, theta and theta^2.
struct SumParameters {
  MachineShape shape;
  Span<const float> parameters;
  Span<const std::int32_t> run_bounds;
  MatrixSpan<Sums<3>> moments;  ///< Runs x coordinates.
  TARE_HOST_DEVICE void operator()(Index i) const {
    const Index run = i / moments.columns;
    const Index coordinate = i % moments.columns;
    Sums<3> sums;
    for (Index a = run_bounds[run]; a < run_bounds[run + 1]; ++a) {
      const double value =
          parameters[coordinate == 0 ? shape.linear(a) : shape.factor(a) + coordinate - 1];
      sums = sums + Sums<3>{{1, value, value * value}};
    }
    moments(run, coordinate) = sums;
  }
};

/// Over priors, which are coordinates x blocks, each with d members:
///   L  ~ Gamma((d + 2) / 2, rate (1 + sum (theta - mu)^2 + mu^2) / 2)
///   mu ~ N(sum theta / (d + 1), 1 / ((d + 1) L))
struct DrawPriors {
  MatrixSpan<const Sums<3>> moments;  ///< From `SumParameters`.
  Span<const Index> block_runs;       ///< Block b is the runs [block_runs[b], block_runs[b + 1]).
  Random random;
  Span<Prior> priors;
  TARE_HOST_DEVICE void operator()(Index i) const {
    const Index blocks = block_runs.size() - 1;
    Sums<3> sums;
    for (Index run = block_runs[i % blocks]; run < block_runs[i % blocks + 1]; ++run) {
      sums = sums + moments(run, i / blocks);
    }
    const double members = sums[0] + 1;
    const double mean = priors[i].mean;
    const double spread = sums[2] - 2 * mean * sums[1] + members * mean * mean;
    const double precision = 2 * draw_gamma(random.stream(i), (members + 1) / 2) / (1 + spread);
    const double centre = sums[1] / members + random.normal(i) / std::sqrt(members * precision);
    priors[i] = {static_cast<float>(precision), static_cast<float>(centre)};
  }
};

}  // namespace tare::kernels::fm
