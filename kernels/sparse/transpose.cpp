#include <utility>

#include "sparse/entries.hpp"
#include "sparse/grouped_rows.hpp"

namespace tare::kernels {

SparseBuffers transposed(Queue& queue, const SparseSpan& matrix, std::int32_t columns) {
  GroupedRows built = run(
      queue, GroupEntries::transposing({matrix.offsets, matrix.columns, matrix.values}, columns));
  return {std::move(built.offsets), std::move(built.columns), std::move(built.values)};
}

}  // namespace tare::kernels
