#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/frame.hpp"
#include "io/value_columns.hpp"

namespace tare::detail {

/// A column's distinct cells, and each row's place among them.
struct Levels {
  Ids names;
  std::vector<std::int32_t> codes;
  /// After `FrameColumns::parse`: each level's number, and how they are spelled.
  std::vector<double> values;
  Spelling spelling = Spelling::plain;

  double value_at(Index row) const {
    return codes[row] == kUnknown ? kNoValue : values[codes[row]];
  }
};

/// Converts the columns of this process's rows, on all threads. Every call is collective.
class FrameColumns {
 public:
  /// Reads the `wanted` columns, or all if none is given.
  FrameColumns(const FileText& text, const TypedFile& file, const Layout& layout,
               const std::vector<int>& wanted);

  Index rows() const { return rows_; }
  const TypedColumn& operator[](int column) const { return frame_.columns[column]; }

  /// Refuses a column of lists or the like.
  void require_readable(int column) const;

  /// Of the whole file, in order of first appearance.
  Levels levels(int column) const;
  /// As `levels`, and refuses a missing cell.
  Levels ids(int column) const;
  /// Sets the values of `levels` if one spelling fits all. If none does, it returns false under
  /// `Use::number_or_text`, and throws otherwise.
  bool parse(int column, Levels& levels, Use use) const;

  /// Of columns that have numbers.
  std::vector<std::vector<double>> numbers(const std::vector<int>& columns) const;
  /// A log's values, or weights. Empty if all values are missing.
  std::vector<float> floats(int column, Use use) const;
  /// Sets the log's times, unless all are missing.
  void read_times(int column, RatingLog& log) const;

 private:
  using Piece = DataFrame::Piece;

  const Cells& cells(int column, const Piece& piece) const {
    return frame_.columns[column].batches[piece.batch];
  }
  void scan(const std::function<void(Index, const Piece&, int)>& visit) const;
  /// As in "a.parquet, row 7, column 'rating'", for a row of the whole file.
  std::string place(Index row, int column) const;
  /// In the whole file, or `kNowhere`.
  Index first_row_with(const Levels& levels, std::int32_t code) const;
  /// Given each piece's first missing row and how many it has: whether the column is there.
  bool is_present(int column, Use use, const std::vector<std::array<Index, 2>>& gaps) const;
  std::optional<Levels> parsed(int column, Use use) const;
  void read_numbers(int column, const std::optional<Levels>& levels, const Piece& piece,
                    std::span<double> out) const;

  const FileText& text_;
  const Layout& layout_;
  DataFrame frame_;
  std::vector<Piece> pieces_;
  Index rows_;
  Index first_row_;
};

}  // namespace tare::detail
