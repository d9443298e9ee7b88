#pragma once

// Half a sweep of alternating least squares: every row of one side, against the fixed other side.
//
// Row i has a factor x and a bias b. With y_e the fixed factor of entry e, it minimises
//
//   sum_e [ c_e (x.y_e + b - t_e)^2 - alpha (x.y_e)^2 ] + x'Bx + lambda_i |x|^2 + lambda_b b^2.
//
// Ratings have alpha = 0 and no B. Positive-only data has no biases, and B = alpha Y'Y charges
// every cell at weight alpha, which the sum takes back for the observed ones.

#include <cstdint>

#include "runtime/dispatch.hpp"
#include "sparse/weighted_rows.hpp"

namespace tare::kernels {

/// The problems above. Matrices have `rank` columns and the stride `padded_rank(rank)`.
struct RowProblems {
  WeightedRows entries;
  MatrixSpan<const float> fixed;
  Span<const float> fixed_biases;  ///< Optional. t_e = value - mean - the column's bias.
  float mean = 0;
  float alpha = 0;
  Span<const float> background;  ///< B: stride x stride, its diagonal alone, or nothing.
  Span<const float> penalties;   ///< lambda_i > 0.
  float bias_penalty = 0;        ///< lambda_b.
  MatrixSpan<float> factors;     ///< x: the start, and the result.
  Span<float> biases;            ///< b: the result. Empty for a model without biases.

  TARE_HOST_DEVICE int stride() const { return static_cast<int>(factors.stride); }
  /// Only `RefineRows` takes such a B.
  TARE_HOST_DEVICE bool background_is_diagonal() const { return background.size() == stride(); }
  TARE_HOST_DEVICE float target(Index entry, std::int32_t column) const {
    return entries.value(entry) - mean - (fixed_biases.empty() ? 0 : fixed_biases[column]);
  }
};

/// The fixed factors in half precision, with the scale that restores them.
struct RoundedFactors {
  Buffer<std::uint64_t> quads;
  Buffer<float> unit;
};

/// Takes warm-started conjugate gradient steps on every row: O(rank) for each entry and step.
struct RefineRows {
  RowProblems problems;
  const RowOrder* order = nullptr;
  int steps = 3;
  /// The least and the greatest c_e.
  float least_weight = 1;
  float greatest_weight = 1;
  /// Lets long rows use tensor cores, with the fixed factors rounded to half precision.
  bool allow_halves = true;
  /// Optional, and empty at first: lets several calls with the same fixed factors round them once.
  RoundedFactors* rounded = nullptr;

  void on_cpu(Queue& queue) const;
  void on_gpu(Queue& queue) const;
};

/// Solves every row exactly: O(rank^2) for each entry and O(rank^3) for each row.
struct SolveRows {
  RowProblems problems;
  const RowOrder* order = nullptr;

  void on_cpu(Queue& queue) const;
  void on_gpu(Queue& queue) const;
};

/// Replaces each row x by x `basis`, which is stride x stride. A row's result depends on no other.
struct RotateRows {
  MatrixSpan<float> rows;
  Span<const float> basis;

  void on_cpu(Queue& queue) const;
  void on_gpu(Queue& queue) const;
};

/// Whether refining this many rows gains more from a diagonal B than it costs to find B's
/// eigenvectors, and to rotate both sides into them and the rows back.
struct PaysToRotate {
  Index stride = 0;
  Index rows = 0;
  Index fixed_rows = 0;

  bool on_cpu(Queue& queue) const;
  bool on_gpu(Queue& queue) const;
};

/// The bytes that `SolveRows`, or else `RefineRows`, needs beside its arguments.
struct MeasureWorkspace {
  Index stride = 0;
  Index fixed_rows = 0;
  Index longest_row = 0;
  bool exact = false;

  Index on_cpu(Queue& queue) const;
  Index on_gpu(Queue& queue) const;
};

}  // namespace tare::kernels
