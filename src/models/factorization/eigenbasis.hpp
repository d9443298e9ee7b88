#pragma once

#include "als/als.hpp"
#include "core/device.hpp"

namespace tare::detail {

/// The eigenvectors of positive-only data's background term B. Conjugate gradients take the same
/// steps in any orthonormal basis, and in this one B p costs O(rank) in place of O(rank^2).
class Eigenbasis {
 public:
  /// `background` is stride x stride. Waits for the queue.
  Eigenbasis(Queue& queue, Span<const float> background, MatrixSpan<const float> fixed);

  Span<const float> diagonal() const { return diagonal_; }
  /// A copy of the fixed factors, in this basis.
  MatrixSpan<const float> fixed() const { return fixed_; }

  /// These rotate rows in place. Their padding stays zero.
  void enter(MatrixSpan<float> rows) const { run(queue_, kernels::RotateRows{rows, into_}); }
  void leave(MatrixSpan<float> rows) const { run(queue_, kernels::RotateRows{rows, back_}); }

 private:
  Queue& queue_;
  Buffer<float> diagonal_;
  Buffer<float> into_;
  Buffer<float> back_;
  Buffer<float> storage_;
  MatrixSpan<float> fixed_;
};

}  // namespace tare::detail
