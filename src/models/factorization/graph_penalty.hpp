#pragma once

#include <cstdint>
#include <vector>

#include "data/edges.hpp"
#include "entry_sums/entry_sums.hpp"
#include "models/factorization/rating_matrix.hpp"

namespace tare::detail {

/// The matrix R of the penalty tr(U'RU), on the device. With D the row sums of the weights S:
///
///   individual   R = D - S, once S is made symmetric
///   average      R = B'B / 2, where B = I - S / D has a zero row for a node with no neighbours
class GraphMatrix {
 public:
  GraphMatrix(Queue& queue, const std::vector<Edge>& edges, std::int32_t nodes, GraphPenalty kind);

  /// out = R vectors. Both have a `padded_rank` as their stride.
  void multiply(Queue& queue, MatrixSpan<const float> vectors, MatrixSpan<float> out) const;
  /// tr(U'RU), for factors with this stride.
  double penalty(Queue& queue, Span<const float> factors, Index stride) const;
  Span<const float> diagonal() const { return diagonal_; }
  /// R itself, or B / sqrt(2).
  Entries entries() const { return entries_.entries(); }

 private:
  bool squared_;
  Buffer<float> diagonal_;
  EntryBuffers entries_;
  RatingMatrix matrix_;
  kernels::RowSegments row_segments_;
  kernels::RowSegments column_segments_;
};

}  // namespace tare::detail
