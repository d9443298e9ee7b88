#pragma once

// A factorization machine scores a sparse row x as w0 + w.x + a pair term. With q = V'x, that is
//
//   standard   the sum over a < b of (v_a.v_b) x_a x_b
//   fields     the same, but only where a and b lie in different fields
//   diagonal   |q|^2
//
// This file has the operations that go row by row; panel.hpp has those that go by column.

#include <cmath>
#include <cstdint>

#include "dense/linear.hpp"
#include "runtime/dispatch.hpp"
#include "runtime/products.hpp"

namespace tare::kernels::fm {

enum class PairForm { standard, fields, diagonal };

/// Where a machine's parameters lie in one array: V with its rows padded by zeros, w, and w0. The
/// array is aligned to 16 bytes, and so is each row of V.
struct MachineShape {
  static constexpr Index kPadding = 4;

  Index features = 0;
  Index rank = 0;
  PairForm form = PairForm::standard;
  /// Field f is the features [field_bounds[f], field_bounds[f + 1]). Read under `fields` only.
  Span<const std::int32_t> field_bounds;

  TARE_HOST_DEVICE Index stride() const { return round_up(rank, kPadding); }
  TARE_HOST_DEVICE Index factor(Index feature) const { return feature * stride(); }
  TARE_HOST_DEVICE Index linear(Index feature) const { return features * stride() + feature; }
  TARE_HOST_DEVICE Index bias() const { return linear(features); }
  TARE_HOST_DEVICE Index size() const { return round_up(bias() + 1, kPadding); }

  /// One past the last feature of this one's field.
  TARE_HOST_DEVICE std::int32_t field_end(std::int32_t feature) const {
    return field_bounds[count_at_most(field_bounds, feature)];
  }
};

/// Scores each row in O(entries x rank). A row's columns ascend, but for entries whose value is 0.
struct ScoreRows {
  SparseSpan rows;
  MachineShape shape;
  Span<const float> parameters;
  Span<float> scores;

  void on_cpu(Queue& queue) const;
  void on_gpu(Queue& queue) const;
};

/// One row's share of the derivative of a feature's penalty: 2 lambda / the feature's rows.
struct alignas(8) Decay {
  float linear;
  float factor;
};

/// Visits each of `rows` rows once, if `stride` has no factor in common with `rows`.
struct RowOrder {
  Index rows;
  Index start;
  Index stride;
  TARE_HOST_DEVICE Index operator[](Index step) const { return (start + step * stride) % rows; }
};

/// Takes the steps [first, last) of an epoch of AdaGrad (Duchi et al. 2011) on V and w, without
/// locks. With g a row's gradient: squares += g^2, and parameters -= rate g / sqrt(squares).
/// A row's columns ascend.
struct AdaGradSteps {
  SparseSpan rows;
  LabelledRows labels;
  MachineShape shape;
  Span<float> parameters;
  Span<float> squares;  ///< Laid out as the parameters are, and positive.
  Span<const Decay> decays;
  float rate = 0;
  bool linear = true;  ///< Whether w is trained.
  RowOrder order;
  Index first = 0;
  Index last = 0;
  Index rows_at_once = 1;  ///< The most steps that may run without seeing each other.

  void on_cpu(Queue& queue) const;
  void on_gpu(Queue& queue) const;
};

/// totals += the score, or its probability if `logistic`.
struct AddPredictions {
  Span<const float> scores;
  bool logistic;
  Span<double> totals;
  TARE_HOST_DEVICE void operator()(Index i) const {
    const double score = scores[i];
    totals[i] += logistic ? 1 / (1 + std::exp(-score)) : score;
  }
};

/// out = clamp(scale * totals + shift). Keeps NaN, so that an overflow shows.
struct FinishPredictions {
  Span<const double> totals;
  double scale;
  double shift;
  float low;
  float high;
  Span<float> out;
  TARE_HOST_DEVICE void operator()(Index i) const {
    const double value = scale * totals[i] + shift;
    out[i] = value < low ? low : value > high ? high : static_cast<float>(value);
  }
};

/// The sum of the rows' weighted losses.
struct TotalLoss {
  LabelledRows labels;
  Span<const float> scores;
  TARE_HOST_DEVICE double operator()(Index i) const { return labels.at(i, scores[i]).value; }
};

}  // namespace tare::kernels::fm
