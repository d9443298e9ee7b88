#pragma once

// Dense and sparse matrix products: cuBLAS and products.cu on a GPU, threads on the CPU.

#include <cstdint>

#include "runtime/queue.hpp"
#include "runtime/span.hpp"

namespace tare::kernels {

/// out = scale * op(left) op(right) + keep * out, in full precision, for float or double.
/// With keep = 0, `out` may be uninitialised. Each dimension is below 2^31.
template <class T>
struct MatrixProduct {
  MatrixSpan<const T> left;
  MatrixSpan<const T> right;
  MatrixSpan<T> out;
  bool transpose_left = false;
  bool transpose_right = false;
  T scale = 1;
  T keep = 0;

  Index depth() const { return transpose_left ? left.rows : left.columns; }
  void on_cpu(Queue& queue) const;
  void on_gpu(Queue& queue) const;
};

/// A sparse matrix by rows. Row i's entries are [offsets[i], offsets[i + 1]).
struct SparseSpan {
  Span<const Index> offsets;
  Span<const std::int32_t> columns;
  Span<const float> values;

  TARE_HOST_DEVICE Index rows() const { return offsets.size() - 1; }
};

/// out = left right, with a reproducible order of additions. Any alignment will do.
struct SparseProduct {
  SparseSpan left;
  MatrixSpan<const float> right;
  MatrixSpan<float> out;

  void on_cpu(Queue& queue) const;
  void on_gpu(Queue& queue) const;
};

}  // namespace tare::kernels
