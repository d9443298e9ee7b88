#pragma once

// The work on one row, for both devices. `lanes` workers share it: each takes every lanes-th pack
// of the factors' columns, and every lanes-th entry for the linear part. A CPU thread is one lane.

#include <cmath>

#include "fm/fm.hpp"

namespace tare::kernels::fm {

/// Columns of a factor that one lane holds.
template <int Width>
struct alignas(Width == 1 ? 4 : 16) Pack {
  float at[Width] = {};
};

/// How a row reaches the parameters when no one else's writes matter. The pack that stands for
/// `column` of a factor of `stride` floats starts at `start(column)`.
struct PlainAccess {
  TARE_HOST_DEVICE static Index start(Index column) { return column; }
  template <int Width>
  TARE_HOST_DEVICE static Pack<Width> load(const float* from, Index /*stride*/) {
    return *reinterpret_cast<const Pack<Width>*>(from);
  }
  template <int Width>
  TARE_HOST_DEVICE static void add(float* to, Index /*stride*/, const Pack<Width>& terms) {
    for (int t = 0; t < Width; ++t) to[t] += terms.at[t];
  }
};

/// `Masked` says whether the form is `PairForm::fields`.
template <int Width, bool Masked, class Access>
struct MachineRow {
  const SparseSpan& rows;
  const MachineShape& shape;
  const float* parameters;
  Index begin;
  Index end;
  int lane = 0;
  int lanes = 1;

  /// Some columns of q, and their part of the pair term.
  struct Terms {
    Pack<Width> sum;
    float pairs = 0;
  };

  /// This lane's part of the score, without w0.
  TARE_HOST_DEVICE float partial_score() const {
    float score = 0;
    for (Index column = lane * Width; column < shape.stride(); column += lanes * Width) {
      score += terms(column).pairs;
    }
    return plus_linear(score);
  }

  /// This lane's part of a step, where `slope` is the derivative of the row's loss in its score.
  TARE_HOST_DEVICE void step(const AdaGradSteps& job, float slope) const {
    for (Index column = lane * Width; column < shape.stride(); column += lanes * Width) {
      Pack<Width> sum;
      add_entries(1, begin, end, column, sum);
      step_factors(job, slope, column, sum);
    }
    step_linear(job, slope);
  }

  TARE_HOST_DEVICE float plus_linear(float score) const {
    for (Index e = begin + lane; e < end; e += lanes) {
      const float* weight = parameters + shape.linear(rows.columns[e]);
      score += rows.values[e] * Access::template load<1>(weight, 1).at[0];
    }
    return score;
  }

  TARE_HOST_DEVICE void step_linear(const AdaGradSteps& job, float slope) const {
    if (!job.linear) return;
    for (Index e = begin + lane; e < end; e += lanes) {
      const std::int32_t feature = rows.columns[e];
      descend(job, shape.linear(feature), slope * rows.values[e], Pack<1>{{1}},
              job.decays[feature].linear);
    }
  }

  TARE_HOST_DEVICE Pack<Width> factor(Index e, Index column) const {
    return Access::template load<Width>(
        parameters + shape.factor(rows.columns[e]) + Access::start(column), shape.stride());
  }

  // Each entry meets the sum of the fields before its own. Unlike (|q|^2 - the squares) / 2, this
  // cancels nothing.
  TARE_HOST_DEVICE Terms terms(Index column) const {
    Pack<Width> sum;
    Pack<Width> earlier;
    Pack<Width> pairs;
    [[maybe_unused]] std::int32_t field_end = 0;
    for (Index e = begin; e < end; ++e) {
      const Pack<Width> v = factor(e, column);
      const float x = rows.values[e];
      if constexpr (!Masked) {
        earlier = sum;
      } else if (rows.columns[e] >= field_end) {
        earlier = sum;
        field_end = shape.field_end(rows.columns[e]);
      }
      for (int t = 0; t < Width; ++t) {
        pairs.at[t] += x * v.at[t] * earlier.at[t];
        sum.at[t] += x * v.at[t];
      }
    }
    if (shape.form == PairForm::diagonal) {
      for (int t = 0; t < Width; ++t) pairs.at[t] = sum.at[t] * sum.at[t];
    }
    float total = 0;
    for (int t = 0; t < Width; ++t) total += pairs.at[t];
    return {sum, total};
  }

  // sum += scale * the part of q that comes from the entries [from, to).
  TARE_HOST_DEVICE void add_entries(float scale, Index from, Index to, Index column,
                                    Pack<Width>& sum) const {
    for (Index e = from; e < to; ++e) {
      const Pack<Width> v = factor(e, column);
      const float x = scale * rows.values[e];
      for (int t = 0; t < Width; ++t) sum.at[t] += x * v.at[t];
    }
  }

  // The score's derivative in v_a is x_a times q less the part from a's field, or 2 x_a q.
  TARE_HOST_DEVICE void step_factors(const AdaGradSteps& job, float slope, Index column,
                                     Pack<Width> sum) const {
    const bool diagonal = shape.form == PairForm::diagonal;
    for (int t = 0; t < Width; ++t) sum.at[t] *= diagonal ? 2.0F : 1.0F;
    for (Index e = begin; e < end;) {
      Index stop = e + 1;
      if constexpr (Masked) {
        const std::int32_t field_end = shape.field_end(rows.columns[e]);
        while (stop < end && rows.columns[stop] < field_end) ++stop;
      }
      Pack<Width> partners = sum;
      if (!diagonal) add_entries(-1, e, stop, column, partners);
      for (; e < stop; ++e) {
        const std::int32_t feature = rows.columns[e];
        descend(job, shape.factor(feature) + Access::start(column), slope * rows.values[e],
                partners, job.decays[feature].factor);
      }
    }
  }

  // One AdaGrad step on the gradient scale * direction + decay * the parameters at `place`.
  template <int Count>
  TARE_HOST_DEVICE static void descend(const AdaGradSteps& job, Index place, float scale,
                                       const Pack<Count>& direction, float decay) {
    const Index stride = job.shape.stride();
    const Pack<Count> values = Access::template load<Count>(&job.parameters[place], stride);
    const Pack<Count> history = Access::template load<Count>(&job.squares[place], stride);
    Pack<Count> squares;
    Pack<Count> steps;
    for (int t = 0; t < Count; ++t) {
      // A step is at most the rate whatever the gradient, so the bound only keeps its square
      // finite.
      constexpr float kBound = 1e15F;
      const float raw = scale * direction.at[t] + decay * values.at[t];
      const float gradient = raw > kBound ? kBound : raw < -kBound ? -kBound : raw;
      squares.at[t] = gradient * gradient;
      steps.at[t] = -job.rate * gradient / std::sqrt(history.at[t] + squares.at[t]);
    }
    Access::add(&job.squares[place], stride, squares);
    Access::add(&job.parameters[place], stride, steps);
  }
};

}  // namespace tare::kernels::fm
