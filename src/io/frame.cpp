#include "io/frame.hpp"

#include <numeric>

namespace tare::detail {

Index DataFrame::rows() const { return std::reduce(batch_rows.begin(), batch_rows.end()); }

DataFrame DataFrame::slice(Index first, Index last) const {
  DataFrame part{.has_header = has_header, .owner = owner};
  for (const TypedColumn& column : columns)
    part.columns.push_back(
        {column.name, column.type, {}, column.is_index, column.is_untyped, column.source});
  for (Index batch = 0, start = 0; batch < std::ssize(batch_rows); start += batch_rows[batch++]) {
    const Index skipped = std::max<Index>(first - start, 0);
    const Index kept = std::min(batch_rows[batch], last - start) - skipped;
    if (kept <= 0) continue;
    part.batch_rows.push_back(kept);
    for (std::size_t at = 0; at < columns.size(); ++at) {
      Cells& cells = part.columns[at].batches.emplace_back(columns[at].batches[batch]);
      cells.offset += skipped;
      cells.size = kept;
    }
  }
  return part;
}

void DataFrame::append(const DataFrame& other) {
  batch_rows.insert(batch_rows.end(), other.batch_rows.begin(), other.batch_rows.end());
  for (std::size_t at = 0; at < columns.size(); ++at) {
    const std::vector<Cells>& more = other.columns[at].batches;
    columns[at].batches.insert(columns[at].batches.end(), more.begin(), more.end());
  }
}

TypedFile in_memory(const FileText& text, const DataFrame& frame) {
  const Team team = text.team();
  DataFrame share = frame.slice(frame.rows() * team.index() / team.count(),
                                frame.rows() * (team.index() + 1) / team.count());
  return {frame.slice(0, kHeadRows), [share](const std::vector<int>& /*wanted*/) { return share; }};
}

DataFrame frame_of(Table table) {
  const auto owned = std::make_shared<const Table>(std::move(table));
  DataFrame frame{
      .batch_rows = {owned->rows()}, .has_header = owned->columns[0].name != "1", .owner = owned};
  for (const Column& column : owned->columns) {
    Cells cells{.storage = Storage::f64, .width = sizeof(double), .size = owned->rows()};
    cells.data = reinterpret_cast<const char*>(column.numbers.data());
    if (column.type == ColumnType::text) {
      cells.storage = Storage::i32;
      cells.width = sizeof(std::int32_t);
      cells.meaning = Meaning::category;
      cells.data = reinterpret_cast<const char*>(column.codes.data());
      cells.parts = {
          {.storage = Storage::ids, .size = column.levels.size(), .ids = &column.levels}};
    }
    cells.stride = cells.width;
    frame.columns.push_back(
        {.name = column.name, .type = cells, .batches = {cells}, .is_untyped = true});
  }
  return frame;
}

Layout layout_of(const DataFrame& head, Kind kind) {
  constexpr Index kSampleCells = 20'000;
  Layout layout{.kind = kind, .has_header = head.has_header};
  for (const TypedColumn& column : head.columns) {
    if (kind == Kind::table || !column.is_index) layout.names.push_back(column.name);
  }
  layout.finish_names();
  const Index wanted = 3 + kSampleCells / layout.width();
  for (std::size_t batch = 0; batch < head.batch_rows.size(); ++batch) {
    for (Index row = 0; row < head.batch_rows[batch] && std::ssize(layout.sample) < wanted; ++row) {
      std::vector<std::string>& cells = layout.sample.emplace_back(layout.width());
      for (int at = 0; at < layout.width(); ++at)
        cells[at] = head.columns[at].batches[batch].text(row);
    }
  }
  return layout;
}

}  // namespace tare::detail
