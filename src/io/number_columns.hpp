#pragma once

// A log's values and times, and weights, from the numbers that a scan finds. NaN is a missing cell.

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "io/cells.hpp"
#include "io/row_blocks.hpp"

namespace tare::detail {

/// Its cells are all there or, in a log, all missing. A later scan may give the blocks again.
class NumberColumn {
 public:
  NumberColumn(const RowBlocks& source, int column, Use use)
      : source_(source), column_(column), use_(use), gaps_(source.blocks()) {}
  virtual ~NumberColumn() = default;

  int column() const { return column_; }
  Use use() const { return use_; }
  /// Takes a number for each row of the block, and may overwrite them.
  virtual void put(const BlockVisit& block, double* numbers, bool are_dates) = 0;

 protected:
  /// Calls `take(row)` for each row. It returns false if the cell is missing.
  template <class Take>
  void take_each(const BlockVisit& block, const Take& take);
  /// False if a log lacks every cell. Refuses any other gap. Collective.
  bool is_present() const;
  std::string place(const BlockVisit& block, Index row, int column) const {
    return source_.place(source_.position(block, row), column);
  }

  const RowBlocks& source_;
  int column_;
  Use use_;

 private:
  struct Gaps {
    Index count = 0;
    Index first = kNowhere;
  };

  std::vector<Gaps> gaps_;  // Of each block.
};

class FloatColumn final : public NumberColumn {
 public:
  FloatColumn(const RowBlocks& source, int column, Use use)
      : NumberColumn(source, column, use), values_(source) {}

  void put(const BlockVisit& block, double* numbers, bool are_dates) override;
  /// Collective.
  std::vector<float> finish() &&;

 private:
  Slots<float> values_;
};

class TimeColumn final : public NumberColumn {
 public:
  /// The text of a row's cell, in this column or in the one with its times of day.
  using CellText = std::function<std::string_view(const BlockVisit&, Index row, int column)>;

  TimeColumn(const RowBlocks& source, int column, CellText cell);

  void put(const BlockVisit& block, double* numbers, bool are_dates) override;
  /// Integers from `offset` on, which are kept exactly. They are no days, and have no clock.
  void put_counts(const BlockVisit& block, const Cells& counts, Index offset);
  /// Sets the log's times, unless all are missing. Collective.
  void finish(RatingLog& log, bool may_be_days) &&;

 private:
  void set(const BlockVisit& block, std::span<std::int64_t> seconds, Index row, Moment moment);

  CellText cell_;
  std::optional<int> clock_;
  Slots<std::int64_t> seconds_;
  std::vector<std::vector<std::int32_t>> nanoseconds_;  // Of each block; empty if all are 0.
};

}  // namespace tare::detail
