#pragma once

// KLIEP and the LSIF family model w(x) = alpha.phi(x), with phi_t(x) = k(x, center_t) for centers
// among the rows. Under a learned kernel phi is divided by its sum, so that alpha = 1 gives w = 1
// everywhere, and a far row takes the weight of its nearest center, not 0.
//
// phi is computed a block of rows at a time, in a bounded workspace.
// Rows and sums here are one process's; the methods add up those of all.

#include <algorithm>
#include <vector>

#include "optim/symmetric.hpp"
#include "weighting/ratios/methods.hpp"

namespace tare::detail {

/// Cross-validation holds out each of this many ranges of a sample in turn.
inline constexpr Index kFolds = 5;

inline RowRange fold_of(Index fold, Index folds, Index rows) {
  return {rows * fold / folds, rows * (fold + 1) / folds};
}

/// How many rows of this width to work on at once.
Index rows_per_block(const Queue& queue, Index columns);

/// Rows with no gaps between them, in double; times `factors` if there are any.
Buffer<double> widened(Queue& queue, MatrixSpan<const float> rows, Span<const double> factors = {});

/// rows matrix', for a square matrix on the device.
Buffer<double> times_transposed(Queue& queue, MatrixSpan<const double> rows,
                                Span<const double> matrix);

/// sum_i weights_i row_i row_i'
MatrixXd second_moment(Queue& queue, MatrixSpan<const float> rows, Span<const double> weights);

/// sum_i weights_i row_i
VectorXd first_moment(Queue& queue, MatrixSpan<const float> rows, Span<const double> weights);

/// Adds up a vector or a matrix over the processes.
template <class Dense>
Dense summed(const Team& team, Dense own) {
  team.combine(cells_of(own), std::plus());
  return own;
}

/// Evenly spaced rows of the pilot's target, which is shuffled. A learned kernel takes half from
/// the source, since it must also place the weights that are near 0.
struct Centers {
  explicit Centers(const RatioProblem& problem);

  /// The model with these coefficients, at the settings of `chosen`, whose score is the objective.
  RatioFit fit(Queue& queue, const VectorXd& coefficients, const RatioTrial& chosen) const;

  Index count;
  Buffer<float> values;
  bool normalized;
};

/// phi of some points. It keeps the last block, so a small sample's is computed once.
class Basis {
 public:
  Basis(Queue& queue, MatrixSpan<const float> points, const Centers& centers, double sigma,
        Index block_rows);

  Index rows() const { return points_.rows; }
  Index size() const { return centers_.rows; }

  /// phi of rows that lie in one block. It is valid until the next call.
  MatrixSpan<const float> at(RowRange range);

  /// Calls `visit(part, phi)` for the part of `range` in each block.
  template <class Visit>
  void for_each_block(RowRange range, const Visit& visit) {
    for (Index begin = range.begin; begin < range.end;) {
      const RowRange part{begin, std::min((begin / block_rows_ + 1) * block_rows_, range.end)};
      visit(part, at(part));
      begin = part.end;
    }
  }

  /// The sums of shares_i phi_i and of shares_i phi_i phi_i' over a range of rows.
  VectorXd first_moment(Span<const double> shares, RowRange range);
  MatrixXd second_moment(Span<const double> shares, RowRange range);

 private:
  Queue& queue_;
  MatrixSpan<const float> points_;
  MatrixSpan<const float> centers_;
  double sigma_;
  bool normalized_;
  Index block_rows_;
  Buffer<float> block_;
  Index first_row_ = -1;
};

}  // namespace tare::detail
