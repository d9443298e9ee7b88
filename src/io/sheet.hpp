#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/row_blocks.hpp"

namespace tare::detail {

/// A file of separated cells, cut into blocks of whole rows. A block's lines are counted first, and
/// each gets a slot. A position is the offset of a row's start. A scan throws at the first row that
/// has the wrong number of cells.
///
/// Under several processes a sheet is one share of the rows, with the layout of the whole file. The
/// constructor and the scan of every block are then collective.
class Sheet final : public RowBlocks {
 public:
  /// Refuses a layout that is in doubt.
  Sheet(const FileText& text, Layout layout);

  /// Scans every block, and refuses a file with no rows.
  void scan(const std::function<void(const Block&)>& visit);
  const Block& cells_of(const BlockVisit& block) const { return blocks_[block.worker]; }
  std::string_view cell(const BlockVisit& block, Index row, int column,
                        std::string& /*scratch*/) const override {
    return cells_of(block).cell(row, column);
  }
  Index position(const BlockVisit& block, Index row) const override {
    return text_.offset_of(cells_of(block).starts[row]);
  }

  /// Reads one cell of any share again, for a message.
  std::string cell_at(Index position, int column) const {
    return SampleRow(text_, text_.begin() + position, layout_.separator).cells[column];
  }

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
  };

  void load(const BlockVisit& visit) override;
  std::string place_of_row(Index position) const override {
    return text_.place(text_.begin() + position);
  }
  const char* join_pieces(const char* start);
  void measure(Piece& piece, Block& scratch) const;
  void cut_any_rows(const Piece& piece, Block& block) const;
  bool is_data(std::string_view line, std::span<const std::string_view> cells) const;

  std::vector<Piece> pieces_;
  std::vector<Block> blocks_;  // One for each worker.
};

}  // namespace tare::detail
