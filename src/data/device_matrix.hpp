#pragma once

// A caller's feature matrices, checked and in a queue's memory. Both constructors throw
// `InvalidInput` for sizes that disagree, an index out of range, or a value that is not finite.

#include <cstdint>

#include "tare/sparse.hpp"

#include "core/device.hpp"
#include "runtime/products.hpp"

namespace tare::detail {

struct DeviceSparse {
  DeviceSparse(Queue& queue, const SparseView& matrix);

  kernels::SparseSpan span() const { return {offsets, columns, values}; }

  Resident<Index> offsets;
  Resident<std::int32_t> columns;
  Resident<float> values;
};

struct DeviceDense {
  DeviceDense(Queue& queue, const MatrixView& matrix);

  Resident<float> values;
  MatrixSpan<const float> span;
};

}  // namespace tare::detail
