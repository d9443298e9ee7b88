#pragma once

// The elementwise steps of inductive completion, between its matrix products and entry sums.
//
// A side's parameters are one padded matrix: a row for each feature, the constant feature's row,
// and then a row for each identity. In a model with biases, they are column `rank`.

#include <cmath>
#include <cstdint>

#include "runtime/dispatch.hpp"
#include "runtime/products.hpp"
#include "runtime/random.hpp"

namespace tare::kernels {

/// A number for each parameter that depends only on its block, such as its penalty.
struct ByBlock {
  Index stride = 0;
  Index rank = 0;
  Index first_identity = 0;
  float features = 0;
  float identities = 0;
  float biases = 0;

  TARE_HOST_DEVICE float operator[](Index i) const {
    if (i % stride >= rank) return biases;
    return i < first_identity * stride ? features : identities;
  }
};

/// Over `factors`, which hold x_i'W if `has_features`: z_i = scale_i (x_i'W + constant + u_i). Rows
/// past `identities` have no u_i, and empty `scales` are all 1.
struct CompleteFactors {
  MatrixSpan<float> factors;
  bool has_features;
  Span<const float> constant;
  Span<const float> identities;
  Span<const float> scales;
  TARE_HOST_DEVICE void operator()(Index i) const {
    float value = has_features ? factors.data[i] + constant[i % factors.stride] : 0;
    if (i < identities.size()) value += identities[i];
    factors.data[i] = scales.empty() ? value : value * scales[i / factors.stride];
  }
};

/// Over `matrix`: multiplies each row by its scale, or by the square of it.
struct ScaleEachRow {
  MatrixSpan<float> matrix;
  Span<const float> scales;
  bool squared;
  TARE_HOST_DEVICE void operator()(Index i) const {
    const float scale = scales[i / matrix.stride];
    matrix.data[i] *= squared ? scale * scale : scale;
  }
};

struct SquareEach {
  Span<const float> values;
  Span<float> out;
  TARE_HOST_DEVICE void operator()(Index i) const { out[i] = values[i] * values[i]; }
};

/// Moves each row's bias out and leaves a 1, which is what the other side's bias multiplies.
struct SplitOffBiases {
  MatrixSpan<float> factors;
  Index rank;
  Span<float> biases;
  TARE_HOST_DEVICE void operator()(Index row) const {
    biases[row] = factors(row, rank);
    factors(row, rank) = 1;
  }
};

/// Over `rows`: adds the diagonal of the square `background` to each.
struct AddBackgroundDiagonal {
  Span<const float> background;
  MatrixSpan<float> rows;
  TARE_HOST_DEVICE void operator()(Index i) const {
    rows.data[i] += background[i % rows.stride * (rows.stride + 1)];
  }
};

/// out += share * penalty * in. An empty `in` is all 1.
struct AddPenalties {
  ByBlock penalties;
  float share;
  Span<const float> in;
  Span<float> out;
  TARE_HOST_DEVICE void operator()(Index i) const {
    out[i] += share * penalties[i] * (in.empty() ? 1 : in[i]);
  }
};

struct PenaltyOfParameter {
  ByBlock penalties;
  Span<const float> parameters;
  TARE_HOST_DEVICE double operator()(Index i) const {
    return double{penalties[i]} * parameters[i] * parameters[i];
  }
};

/// One step of AdaGrad (Duchi et al. 2011) along product - right_side.
struct StepByAdaGrad {
  float rate;
  ByBlock sizes;  ///< A parameter's first step is rate times its size.
  Span<const float> product;
  Span<const float> right_side;
  Span<float> squares;  ///< The sum of the squared gradients so far.
  Span<float> parameters;
  TARE_HOST_DEVICE void operator()(Index i) const {
    const float gradient = product[i] - right_side[i];
    squares[i] += gradient * gradient;
    if (squares[i] > 0) parameters[i] -= rate * sizes[i] * gradient / std::sqrt(squares[i]);
  }
};

struct DrawBatches {
  Random random;
  Index count;
  Span<std::int32_t> batches;
  TARE_HOST_DEVICE void operator()(Index i) const {
    batches[i] = static_cast<std::int32_t>(random.below(i, count));
  }
};

/// Over `projections`: scale * cos(projection + the column's phase).
struct TakeCosines {
  Span<float> projections;
  Span<const float> phases;
  float scale;
  TARE_HOST_DEVICE void operator()(Index i) const {
    projections[i] = scale * std::cos(projections[i] + phases[i % phases.size()]);
  }
};

/// Over the rows of `out`, which is zero: adds the rows of `matrix` from `first` on.
struct SpreadSparseRows {
  SparseSpan matrix;
  Index first;
  MatrixSpan<float> out;
  TARE_HOST_DEVICE void operator()(Index row) const {
    for (Index e = matrix.offsets[first + row]; e < matrix.offsets[first + row + 1]; ++e) {
      out(row, matrix.columns[e]) += matrix.values[e];
    }
  }
};

/// places[e] = 1 unless entry e is in column `unknown`. The last, past every entry, gets 0.
struct MarkKnownEntries {
  Span<const std::int32_t> columns;
  std::int32_t unknown;
  Span<Index> places;
  TARE_HOST_DEVICE void operator()(Index e) const {
    places[e] = e < columns.size() && columns[e] != unknown ? 1 : 0;
  }
};

/// Over the entries or the offsets, whichever are more: copies `from` without the entries that were
/// not marked. The marks have been scanned.
struct KeepMarkedEntries {
  SparseSpan from;
  Span<const Index> places;
  Span<Index> offsets;
  Span<std::int32_t> columns;
  Span<float> values;
  TARE_HOST_DEVICE void operator()(Index i) const {
    if (i < offsets.size()) offsets[i] = places[from.offsets[i]];
    if (i >= from.columns.size() || places[i + 1] == places[i]) return;
    columns[places[i]] = from.columns[i];
    values[places[i]] = from.values[i];
  }
};

}  // namespace tare::kernels
