#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "tare/export.hpp"
#include "tare/view.hpp"

namespace TARE_API tare {

/// A sparse matrix in compressed rows (CSR), in host or GPU memory.
struct SparseView {
  View<std::int64_t> offsets;  ///< Row r has the entries [offsets[r], offsets[r + 1]).
  View<std::int32_t> columns;  ///< Each entry's column, in [0, column_count).
  View<float> values;          ///< Each entry's value.
  std::int32_t column_count = 0;

  std::int64_t rows() const { return offsets.empty() ? 0 : offsets.size() - 1; }
};

/// A sparse matrix that owns its entries, on the host. The fields mean what they do in
/// `SparseView`.
struct SparseMatrix {
  std::vector<std::int64_t> offsets = {0};
  std::vector<std::int32_t> columns;
  std::vector<float> values;
  std::int32_t column_count = 0;

  std::int64_t rows() const { return SparseView(*this).rows(); }

  operator SparseView() const& { return {offsets, columns, values, column_count}; }
  /// The view of a temporary matrix takes it over.
  operator SparseView() && {
    return {std::move(offsets), std::move(columns), std::move(values), column_count};
  }
  operator SparseView() const&& { return SparseMatrix(*this); }
};

}  // namespace tare
