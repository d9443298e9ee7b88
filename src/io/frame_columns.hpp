#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "io/frame.hpp"
#include "io/numbering.hpp"

namespace tare::detail {

struct Levels : Numbered {
  /// After `FrameColumns::parse`: each level's number, and how they are spelled.
  std::vector<double> values;
  Spelling spelling = Spelling::plain;

  double value_at(Index row) const {
    return codes[row] == kUnknown ? kNoValue : values[codes[row]];
  }
};

/// Converts the typed columns of this process's rows, on all threads. A position is a row of the
/// whole file. The constructor and the conversions are collective.
class FrameColumns final : public RowBlocks {
 public:
  /// The most rows of a block, few enough to stay in the cache. They are of one batch.
  static constexpr Index kBlockRows = 1 << 12;
  using BlockNumbers = std::array<double, kBlockRows>;

  /// Reads the `wanted` columns, or all if none is given.
  FrameColumns(const FileText& text, const TypedFile& file, Layout layout,
               const std::vector<int>& wanted);

  const TypedColumn& operator[](int column) const { return frame_.columns[column]; }
  std::string_view cell(const BlockVisit& block, Index row, int column,
                        std::string& scratch) const override {
    return scratch = cells(column, block).text(offset(block) + row);
  }
  Index position(const BlockVisit& block, Index row) const override {
    return first_row_ + first_slot(block.number) + row;
  }

  /// Refuses a column of lists or the like.
  void require_readable(int column) const;

  /// Of the whole file, in order of first appearance.
  Numbered levels(int column);
  /// As `levels`, and refuses a missing cell.
  Numbered ids(int column);
  /// Sets the values of `levels` if one spelling fits all. If none does, it returns false under
  /// `Use::number_or_text`, and throws otherwise.
  bool parse(int column, Levels& levels, Use use) const;

  /// Of columns that have numbers.
  std::vector<std::vector<double>> numbers(const std::vector<int>& columns);
  /// A log's values, or weights. Empty if all values are missing.
  std::vector<float> floats(int column, Use use);
  /// Sets the log's times, unless all are missing.
  void read_times(int column, RatingLog& log);

 private:
  struct Start {
    Index batch;
    Index offset;
  };

  const Cells& cells(int column, const BlockVisit& block) const {
    return frame_.columns[column].batches[starts_[block.number].batch];
  }
  /// Of a block's first row in its `cells`.
  Index offset(const BlockVisit& block) const { return starts_[block.number].offset; }
  std::string place_of_row(Index position) const override {
    return fmt::format("{}, row {}", text_.name(), position + 1);
  }
  /// In the whole file, or `kNowhere`.
  Index first_row_with(const Numbered& levels, std::int32_t code) const;
  std::optional<Levels> parsed(int column, Use use);
  void read_numbers(int column, const std::optional<Levels>& levels, const BlockVisit& block,
                    BlockNumbers& out) const;

  DataFrame frame_;
  std::vector<Start> starts_;  // Of each block.
  Index first_row_ = 0;
};

}  // namespace tare::detail
