#pragma once

#include <algorithm>
#include <functional>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/host_memory.hpp"
#include "io/block.hpp"
#include "io/layout.hpp"

namespace tare::detail {

/// This process's rows of a file, in blocks that threads convert independently: the lines of a
/// `Sheet`, or the typed cells of `FrameColumns`. A block has a slot in the output for each row
/// that it may have, so that threads write in place.
class RowBlocks {
 public:
  RowBlocks(const FileText& text, Layout layout) : text_(text), layout_(std::move(layout)) {}
  virtual ~RowBlocks() = default;

  const FileText& text() const { return text_; }
  const Layout& layout() const { return layout_; }
  Index blocks() const { return std::ssize(extents_); }
  Index slots() const { return slots_; }
  Index first_slot(Index block) const { return extents_[block].first_slot; }
  /// These two count the blocks that have been scanned.
  Index rows_in(Index block) const { return extents_[block].rows; }
  Index rows() const;

  /// Visits the blocks [first, last), from several threads. Each worker gets its blocks in order.
  void scan_blocks(Index first, Index last, const std::function<void(const BlockVisit&)>& visit);
  /// As CSV would have it.
  virtual std::string_view cell(const BlockVisit& block, Index row, int column,
                                std::string& scratch) const = 0;
  /// Ascends with the rows of the whole file, and means the same to every process.
  virtual Index position(const BlockVisit& block, Index row) const = 0;

  /// The least of the positions that the processes give. Collective.
  Index earliest(Index position) const;
  /// As in "a.csv, line 7, column 'rating'".
  std::string place(Index position, int column) const;

 protected:
  struct Extent {
    Index first_slot = 0;
    Index rows = 0;
  };

  /// Called before each visit.
  virtual void load(const BlockVisit& /*block*/) {}
  virtual std::string place_of_row(Index position) const = 0;

  const FileText& text_;
  Layout layout_;
  std::vector<Extent> extents_;
  Index slots_ = 0;
};

/// A column that the workers of a scan fill in place.
///
/// A vector zeroes what it grows by, on one thread. So this one grows as the blocks come, which
/// spreads the zeroing over the workers, and leaves it in the cache for their writes.
template <class T>
class Slots {
 public:
  explicit Slots(const RowBlocks& source) : source_(source) {
    make_room(source.text().threads(), values_, source.slots());
  }

  /// The rows of a block that a scan has reached. They never move.
  std::span<T> of(Index block) {
    const Index first = source_.first_slot(block);
    const Index end = first + source_.rows_in(block);
    const std::scoped_lock lock(growing_);
    if (std::ssize(values_) < end) values_.resize(end);
    return {values_.data() + first, values_.data() + end};
  }

  /// After a scan: the rows, without the slots that empty lines left unused.
  std::vector<T> rows() && {
    Index rows = 0;
    for (Index block = 0; block < source_.blocks(); rows += source_.rows_in(block++)) {
      if (source_.first_slot(block) != rows) std::ranges::copy(of(block), values_.data() + rows);
    }
    values_.resize(rows);
    return std::move(values_);
  }

 private:
  const RowBlocks& source_;
  std::mutex growing_;
  std::vector<T> values_;
};

}  // namespace tare::detail
