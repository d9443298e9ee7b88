#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/block.hpp"
#include "io/growing_column.hpp"
#include "io/layout.hpp"

namespace tare::detail {

/// A file of separated cells, cut into blocks of whole rows that threads read independently.
///
/// A block's lines are counted first, and each gets a slot in the output, so that threads write in
/// place. Empty lines leave slots unused, which `Slots` removes.
///
/// Under several processes a sheet is one share of the rows, with the layout of the whole file. The
/// constructor and the scan of every block are then collective.
class Sheet {
 public:
  /// Refuses a layout that is in doubt.
  Sheet(const FileText& text, Layout layout);

  const FileText& text() const { return text_; }
  const Layout& layout() const { return layout_; }
  Index blocks() const { return std::ssize(pieces_); }
  Index slots() const { return slots_; }

  /// As in "a.csv, line 7, column 'rating'".
  std::string place(const char* row, int column) const;
  /// Reads one cell again, for a message. `row` is the start of a row of any share.
  std::string cell(const char* row, int column) const {
    return SampleRow(text_, row, layout_.separator).cells[column];
  }

  /// Calls `visit` with each block of [first, last), from several threads. Each worker gets its
  /// blocks in order. Throws at the first row that has the wrong number of cells.
  void scan(Index first, Index last, const std::function<void(const Block&)>& visit);
  /// Scans every block, and refuses a file with no rows.
  void scan(const std::function<void(const Block&)>& visit);

  // The rest are valid after a scan.

  Index rows() const;
  Index rows_in(Index block) const { return pieces_[block].rows; }
  Index first_slot(Index block) const { return pieces_[block].first_slot; }

  /// Refuses files that were joined, given whether each column read has its own name as a cell.
  void require_one_header(bool names_recur) const;

 private:
  struct Piece {
    const char* begin = nullptr;
    const char* cut = nullptr;  // A line's start. The rows that start before it are this piece's.
    const char* end = nullptr;  // Later than the cut if that fell inside quotes.
    Census census;
    bool has_row_a_line = false;
    Index slots = 0;
    Index first_slot = 0;
    Index rows = 0;
  };

  const char* join_pieces(const char* start);
  void measure(Piece& piece, Block& scratch) const;
  void cut_any_rows(const Piece& piece, Block& block) const;
  bool is_data(std::string_view line, std::span<const std::string_view> cells) const;

  const FileText& text_;
  Layout layout_;
  std::vector<Piece> pieces_;
  Index slots_ = 0;
  std::vector<Block> blocks_;  // One for each worker.
};

/// A column that the workers of a scan fill in place.
template <class T>
class Slots {
 public:
  explicit Slots(const Sheet& sheet)
      : sheet_(sheet), values_(sheet.text().threads(), sheet.slots()) {}

  /// The rows of a block that a scan has cut. They never move.
  std::span<T> of(Index block) {
    return values_.at(sheet_.first_slot(block), sheet_.rows_in(block));
  }

  /// After a scan: the rows, without the slots that empty lines left unused.
  std::vector<T> rows() && {
    Index rows = 0;
    for (Index block = 0; block < sheet_.blocks(); rows += sheet_.rows_in(block++)) {
      const std::span<T> from = of(block);
      if (sheet_.first_slot(block) != rows) std::ranges::copy(from, values_.at(rows, 0).data());
    }
    return std::move(values_).take(rows);
  }

 private:
  const Sheet& sheet_;
  GrowingColumn<T> values_;
};

}  // namespace tare::detail
