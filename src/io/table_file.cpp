#include "io/table_file.hpp"

#include <cstring>

#include "io/arrow_files.hpp"

namespace tare::detail {
namespace {

template <class T>
T take_packed(std::string_view& rows) {
  T value;
  std::memcpy(&value, rows.data(), sizeof value);
  rows.remove_prefix(sizeof value);
  return value;
}

}  // namespace

RowCoding coding_for(const std::filesystem::path& path) {
  return arrow_format_for(path) ? RowCoding::packed : RowCoding::csv;
}

TableFile::TableFile(const std::filesystem::path& path, const std::vector<OutputColumn>& columns)
    : file_(path), batch_(columns) {
  if (const std::optional<ArrowFormat> format = arrow_format_for(path)) {
    const ArrowModule& module = arrow_module(path.string(), *format);
    ArrowSchema schema{};
    export_schema(columns, &schema);
    encoder_ = module.make_encoder(&schema, path.string(), *format);
    return;
  }
  RowText header;
  for (const OutputColumn& column : columns) header.add_text(column.name);
  header.end_row();
  file_.write(header.text());
  marked_ = header.marked();
}

void TableFile::write(std::string_view rows) {
  if (!encoder_) return file_.write(rows);
  while (!rows.empty()) {
    const auto kind = take_packed<PackedCell>(rows);
    if (kind == PackedCell::missing) batch_.add_missing();
    if (kind == PackedCell::number) batch_.add_number(take_packed<double>(rows));
    if (kind == PackedCell::text) {
      const auto length = take_packed<std::size_t>(rows);
      batch_.add_text(rows.substr(0, length));
      rows.remove_prefix(length);
    }
    if (kind == PackedCell::time) {
      const auto seconds = take_packed<std::int64_t>(rows);
      batch_.add_time(seconds, take_packed<std::int32_t>(rows));
    }
    if (batch_.is_full()) write_batch();
  }
}

void TableFile::write_batch() {
  ArrowArray array{};
  batch_.take(&array);
  file_.write(encoder_->add(&array));
}

void TableFile::commit() {
  if (batch_.rows() > 0) write_batch();
  if (encoder_) file_.write(encoder_->finish());
  file_.commit();
}

}  // namespace tare::detail
