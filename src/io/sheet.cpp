#include "io/sheet.hpp"

#include <algorithm>
#include <cstdint>
#include <ranges>
#include <span>
#include <utility>

#include "io/row_reader.hpp"
#include "io/values.hpp"
#include "runtime/parallel.hpp"

namespace tare::detail {
namespace {

// A block stays in a core's own cache, and that of a wide file has enough rows to repay what each
// column costs a block.
Index block_bytes(int width) { return std::clamp<Index>(Index{width} << 12, 64 << 10, 256 << 10); }

// Whether a row has several lines, each with the separators of a whole row: the sign of two stray
// quotes, unless the file is CSV that quotes other cells too.
bool looks_like_several_rows(const FileText& text, std::string_view row, const Layout& layout) {
  if (row.ends_with('\n')) row.remove_suffix(1);
  if (layout.width() == 1 || row.find('\n') == std::string_view::npos) return false;
  for (const auto line : std::views::split(row, '\n')) {
    if (std::ranges::distance(std::views::split(line, layout.separator)) != layout.width())
      return false;
  }
  return (layout.separator != "," && layout.separator != ";") ||
         std::ranges::count(text.view().substr(0, 1 << 12), '"') <= std::ranges::count(row, '"');
}

}  // namespace

Sheet::Sheet(const FileText& text, Layout layout)
    : RowBlocks(text, std::move(layout)), blocks_(text.threads(), {.width = layout_.width()}) {
  require(layout_.doubt.empty(), "{}", layout_.doubt);
  const Team team = text.team();
  const auto line_for = [&](int process) {
    const Index bytes = (text.end() - layout_.body) * process / team.count();
    return bytes == 0 ? layout_.body : text.next_line(layout_.body + bytes - 1);
  };
  const char* start = line_for(team.index());
  const char* stop = line_for(team.index() + 1);
  for (const char* at = start; at != stop; at = pieces_.back().cut) {
    const std::string_view bytes(at, std::min(block_bytes(layout_.width()), stop - at - 1));
    const std::string_view last_line = text.line(at + (bytes.rfind('\n') + 1));
    require_row_fits(text, last_line);
    pieces_.push_back({at, last_line.data() + last_line.size()});
  }
  extents_.resize(pieces_.size());
  kernels::parallel_tasks(text.threads(), blocks(), [&](Index block, int worker) {
    measure(pieces_[block], blocks_[worker]);
  });

  // Each share starts where the one before it ends. If a cut between two fell inside quotes, the
  // second starts again, and its own end may then move too.
  const char* tried = nullptr;
  do {
    const std::vector<Index> ends = team.gather_each(text.offset_of(join_pieces(start)));
    tried = std::exchange(start, team.leads() ? start : text.begin() + ends[team.index() - 1]);
  } while (team.any(start != tried));
}

// A cut at a line break inside quotes was wrong: the piece after it is measured again. Returns the
// end of the last piece.
const char* Sheet::join_pieces(const char* start) {
  slots_ = 0;
  for (Index block = 0; Piece& piece : pieces_) {
    if (piece.begin != start) measure(piece = {start, piece.cut}, blocks_[0]);
    start = piece.end;
    extents_[block++].first_slot = slots_;
    slots_ += piece.slots;
  }
  return start;
}

// Bounds the piece's rows, and finds the end of the last.
void Sheet::measure(Piece& piece, Block& scratch) const {
  piece.end = std::max(piece.begin, piece.cut);
  const std::string_view lines(piece.begin, piece.end);
  piece.census = take_census(lines, layout_.separator);
  if (text_.options().quotes == false) piece.census.quotes = 0;
  piece.has_row_a_line =
      piece.census.quotes == 0 || cut_plain_rows(lines, piece.census, layout_.separator, scratch);
  if (piece.has_row_a_line) {
    piece.slots = piece.census.line_ends + (lines.empty() || lines.back() == '\n' ? 0 : 1);
  } else {
    RowReader reader(text_, layout_.separator);
    std::vector<std::string_view> cells;
    const char* at = piece.begin;
    for (; at < piece.cut; ++piece.slots, cells.clear()) at = reader.read(at, cells);
    piece.end = at;
  }
  // A row has a byte or more for each column, so empty lines cannot inflate a wide table.
  piece.slots = std::min(piece.slots, (piece.end - piece.begin) / layout_.width() + 1);
}

// For a row that is empty at its start or has an unusual number of cells.
bool Sheet::is_data(std::string_view line, std::span<const std::string_view> cells) const {
  const int width = layout_.width();
  Index filled = std::ssize(cells);
  while (filled > 0 && cells[filled - 1].empty()) --filled;

  const bool regular = std::ssize(cells) >= width && filled <= width;
  const bool comment = line.starts_with(width == 1 ? "# " : "#") && (width == 1 || !regular);
  if (comment) return false;
  if (filled == 0 && !(width == 1 && line.starts_with('"'))) {
    const bool may_count = layout_.kind == Kind::table || layout_.kind == Kind::weights;
    if (!may_count || line.data() >= layout_.end || (width > 1 && !regular)) return false;
    const std::optional<bool> counts = text_.options().empty_rows;
    if (counts || width == 1) return counts.value_or(true);
    text_.refuse_at(line.data(),
                    "the row is empty; give `empty_rows=true` if its cells are missing, or "
                    "`empty_rows=false` to pass over it");
  }
  if (!regular) {
    const Index count = filled > width ? filled : std::ssize(cells);
    text_.refuse_at(line.data(), "the row has {} cell{}, but {} has {}{}", count,
                    count == 1 ? "" : "s", layout_.has_header ? "the header" : "the first row",
                    width, count > width ? "; a cell that holds the separator needs quotes" : "");
  }
  return true;
}

void Sheet::cut_any_rows(const Piece& piece, Block& block) const {
  block.starts.clear();
  block.begins.clear();
  block.ends.clear();
  block.copies.resize(piece.end - piece.begin + kReadableSlack);
  block.text = block.copies.data();
  RowReader reader(text_, layout_.separator);
  std::vector<std::string_view> cells;
  std::uint32_t copied = 0;
  for (const char* at = piece.begin; at != piece.end; cells.clear()) {
    const std::string_view line(at, reader.read(at, cells));
    at += line.size();
    if (reader.open_quote() != nullptr) {
      text_.refuse_at(reader.open_quote(),
                      "a quote opens here and is never closed; see `quotes=false`");
    }
    require_row_fits(text_, line);
    const bool usual = std::ssize(cells) == block.width && !cells[0].empty() && line[0] != '#';
    if (!usual && !is_data(line, cells)) continue;
    if (!text_.options().quotes && looks_like_several_rows(text_, line, layout_)) {
      text_.refuse_at(line.data(),
                      "quotes join lines that each look like a row; give `quotes=true` if they are "
                      "one row, or `quotes=false` if the quotes are text");
    }
    block.starts.push_back(line.data());
    cells.resize(block.width);
    for (const std::string_view cell : cells) {
      block.begins.push_back(copied);
      copied += cell.copy(&block.copies[copied], cell.size());
      block.ends.push_back(copied);
    }
  }
}

void Sheet::load(const BlockVisit& visit) {
  const Piece& piece = pieces_[visit.number];
  Block& block = blocks_[visit.worker];
  static_cast<BlockVisit&>(block) = visit;
  if (!piece.has_row_a_line ||
      !cut_plain_rows({piece.begin, piece.end}, piece.census, layout_.separator, block)) {
    cut_any_rows(piece, block);
  }
  extents_[visit.number].rows = block.rows();
}

void Sheet::scan(const std::function<void(const Block&)>& visit) {
  scan_blocks(0, blocks(), [&](const BlockVisit& block) { visit(cells_of(block)); });
  require(text_.team().any(rows() > 0),
          "{} has a header and no rows; give `header=false` if that line is data", text_.name());
}

void Sheet::require_one_header(bool names_recur) const {
  require(
      !names_recur || !layout_.has_header || layout_.width() == 1 || is_value(layout_.names.back()),
      "{}: the header occurs again among the rows; if files were joined, keep only the first, "
      "and if it is data, give `header=false`",
      text_.name());
}

}  // namespace tare::detail
