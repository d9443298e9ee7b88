#include "data/device_matrix.hpp"

#include <algorithm>
#include <vector>

#include "core/checks.hpp"
#include "sparse/entries.hpp"
#include "vector/vector.hpp"

namespace tare::detail {

DeviceSparse::DeviceSparse(Queue& queue, const SparseView& matrix)
    : offsets(matrix.offsets.empty() ? Resident(kernels::zeros<Index>(queue, 1))
                                     : Resident(queue, matrix.offsets)),
      columns(queue, matrix.columns),
      values(queue, matrix.values) {
  const Index entries = columns.size();
  require(values.size() == entries, "the sparse matrix has {} columns for {} values", entries,
          values.size());
  require(entries <= kernels::kMostSortedRows,
          "the sparse matrix has {} entries, and one device takes at most {}", entries,
          kernels::kMostSortedRows);
  require(matrix.column_count >= 0, "the column count {} is negative", matrix.column_count);
  require(
      download_one(queue, offsets) == 0 && download_one(queue, offsets, matrix.rows()) == entries,
      "the sparse matrix's offsets must run from 0 to its {} entries", entries);
  const auto backwards = reduce(queue, matrix.rows(), kernels::FindNegativeLength{offsets});
  require(!backwards.found(), "the sparse matrix's offsets fall after {} rows", backwards.index);

  const auto row_of = [&](Index entry) {
    const std::vector<Index> host = download(queue, offsets);
    return std::ranges::upper_bound(host, entry) - host.begin();
  };
  const auto outside = reduce(
      queue, entries, kernels::FindOutside<std::int32_t>{columns, 0, matrix.column_count - 1});
  if (outside.found()) {
    refuse("row {} has the column {}, but the matrix has {} columns", row_of(outside.index),
           download_one(queue, columns, outside.index), matrix.column_count);
  }
  if (const auto bad = find_not_finite(queue, values); bad.found()) {
    refuse("row {} has the value {}; it must be finite", row_of(bad.index),
           download_one(queue, values, bad.index));
  }
}

DeviceDense::DeviceDense(Queue& queue, const MatrixView& matrix)
    : values(queue, matrix.values),
      span{values.data(), matrix.rows, matrix.columns, matrix.columns} {
  require(matrix.columns > 0, "the matrix has no columns");
  require(values.size() % matrix.columns == 0 && values.size() / matrix.columns == matrix.rows,
          "the matrix has {} values for {} rows of {} columns", values.size(), matrix.rows,
          matrix.columns);
  if (const auto bad = find_not_finite(queue, values); bad.found()) {
    refuse("row {} has the value {}; it must be finite", bad.index / matrix.columns + 1,
           download_one(queue, values, bad.index));
  }
}

}  // namespace tare::detail
