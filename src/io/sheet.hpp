#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/block.hpp"
#include "io/file_text.hpp"
#include "io/layout.hpp"
#include "io/plain_rows.hpp"

namespace tare::detail {

/// A file of separated cells, cut into blocks of whole rows that threads read independently.
///
/// A block's lines are counted first, and each gets a slot in the output, so that threads write in
/// place. Empty lines leave slots unused, which `Slots` removes.
///
/// Under several processes a sheet is one share of the rows, with the layout of the whole file. The
/// constructor, the scan of every block and `report_warnings` are then collective.
class Sheet {
 public:
  Sheet(const FileText& text, InDoubt in_doubt);

  const FileText& text() const { return text_; }
  const Layout& layout() const { return layout_; }
  Index blocks() const { return std::ssize(pieces_); }
  Index slots() const { return slots_; }

  /// As in "a.csv, line 7, column 'rating'".
  std::string place(const char* row, int column) const;
  /// Reads one cell again, for a message. `row` is the start of a row of any share.
  std::string cell(const char* row, int column) const;

  /// Calls `visit` with each block of [first, last), from several threads. Each worker gets its
  /// blocks in order. Throws at the first row that has the wrong number of cells.
  void scan(Index first, Index last, const std::function<void(const Block&)>& visit);
  /// Scans every block, and refuses a file with no rows.
  void scan(const std::function<void(const Block&)>& visit);

  // The rest are valid after a scan.

  Index rows() const;
  Index rows_in(Index block) const { return pieces_[block].rows; }
  Index first_slot(Index block) const { return pieces_[block].first_slot; }

  /// Warns of the layout's guesses, and of skipped or quoted lines that could have been rows.
  void report_warnings() const;
  /// For a caller that has found the columns' names among their cells.
  void warn_of_repeated_header() const;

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
    const char* doubtful_line = nullptr;  // The first skipped line that could have been a row.
    const char* merged_line = nullptr;    // The first row whose lines could each have been one.
  };

  const char* join_pieces(const char* start);
  void measure(Piece& piece, Block& scratch) const;
  const char* first_of(const char* Piece::* line) const;
  void cut_any_rows(Piece& piece, Block& block) const;
  bool settle_odd_row(Piece& piece, std::string_view line,
                      std::span<const std::string_view> cells) const;

  const FileText& text_;
  Layout layout_;
  std::vector<Piece> pieces_;
  Index slots_ = 0;
  std::vector<Block> blocks_;  // One for each worker.
};

}  // namespace tare::detail
