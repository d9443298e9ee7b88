#include "io/row_text.hpp"

#include <vector>

#include "core/atomic_file.hpp"
#include "io/file_text.hpp"
#include "io/row_reader.hpp"
#include "io/values.hpp"
#include "runtime/parallel.hpp"

namespace tare::detail {

void RowText::add_text(std::string_view cell) {
  if (packed_) {
    pack(PackedCell::text, cell.size());
    text_ += cell;
    return;
  }
  // Other separators are quoted too, so that no reader mistakes the dialect.
  const auto is_special = [](char byte) {
    return static_cast<unsigned char>(byte) <= ' ' || byte == ',' || byte == '"' || byte == ';' ||
           byte == '|' || byte == '#';
  };
  const bool formula = needs_apostrophe(cell) && std::isnan(parse_number(cell));
  if (!formula && std::ranges::none_of(cell, is_special) && cell.find("::") == cell.npos) {
    text_.append(cell) += ',';
    return;
  }
  marked_ += formula ? 1 : 0;
  text_ += formula ? "\"'" : "\"";
  for (const char byte : cell) text_.append(byte == '"' ? 2 : 1, byte);
  text_ += "\",";
}

void RowText::add_time(std::int64_t seconds, std::int32_t nanoseconds) {
  if (packed_) return pack(PackedCell::time, seconds, nanoseconds);
  if (nanoseconds == 0) return add_number(seconds);
  add_number(static_cast<double>(seconds) + nanoseconds / 1e9);
}

Index format_rows(int threads, Index rows, Index width,
                  const std::function<void(Index, RowText&)>& add_cells,
                  const std::function<void(std::string_view)>& emit, RowCoding coding) {
  constexpr Index kCellsPerPiece = 1 << 16;
  const Index grain = kernels::ceil_div(kCellsPerPiece, width);
  const Index batch = 8 * threads * grain;
  Index marked = 0;
  for (Index first = 0; first < rows; first += batch) {
    const Index count = std::min(batch, rows - first);
    std::vector<RowText> pieces(kernels::ceil_div(count, grain), RowText());
    kernels::parallel_ranges(threads, count, grain, [&](Index begin, Index end) {
      RowText piece(coding);
      for (Index row = first + begin; row < first + end; ++row) {
        add_cells(row, piece);
        piece.end_row();
      }
      pieces[begin / grain] = std::move(piece);
    });
    for (RowText& piece : pieces) {
      emit(piece.text());
      marked += piece.marked();
    }
  }
  return marked;
}

void warn_of_marked_cells(const std::filesystem::path& path, Index count) {
  if (count == 0) return;
  warn_of_output(fmt::format(
      "{}: {} {} with = + - or @, and got an apostrophe so that no spreadsheet runs {}. Tare takes "
      "it off when it reads the file, and other programs do not. JSON reports and exports keep ids "
      "as they are",
      path.string(), count, count == 1 ? "cell starts" : "cells start",
      count == 1 ? "it" : "them"));
}

}  // namespace tare::detail
