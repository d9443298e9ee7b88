#include "io/row_blocks.hpp"

#include "runtime/parallel.hpp"

namespace tare::detail {

Index RowBlocks::rows() const {
  Index total = 0;
  for (const Extent& extent : extents_) total += extent.rows;
  return total;
}

void RowBlocks::scan_blocks(Index first, Index last,
                            const std::function<void(const BlockVisit&)>& visit) {
  kernels::parallel_tasks(text_.threads(), last - first, [&](Index task, int worker) {
    const BlockVisit block{first + task, worker};
    load(block);
    visit(block);
  });
}

Index RowBlocks::earliest(Index position) const {
  return std::ranges::min(text_.team().gather_each(position));
}

std::string RowBlocks::place(Index position, int column) const {
  const std::string& name = layout_.names[column];
  return fmt::format("{}, column {}", place_of_row(position),
                     layout_.has_header ? shown(name) : name);
}

}  // namespace tare::detail
