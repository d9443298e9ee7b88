// Parquet and Arrow files, through Apache Arrow's library. io/arrow_module.hpp has the contract.

#include <algorithm>
#include <utility>

#include <arrow/array/builder_primitive.h>
#include <arrow/array/util.h>
#include <arrow/c/bridge.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/table.h>
#include <arrow/type.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>

#include "tare/error.hpp"

#include "io/arrow_module.hpp"

namespace tare::detail {
namespace {

using TablePointer = std::shared_ptr<arrow::Table>;

// Arrow's own allocator would keep what a read frees from the fit that follows.
arrow::MemoryPool* pool() { return arrow::system_memory_pool(); }

// Turns Arrow's errors into exceptions whose messages start with `task`.
struct Checker {
  std::string task;

  void operator()(const arrow::Status& status) const {
    if (status.IsOutOfMemory()) throw std::bad_alloc();
    if (!status.ok()) throw InvalidInput(task + ": " + status.message());
  }

  template <class T>
  T operator()(arrow::Result<T> result) const {
    (*this)(result.status());
    return result.MoveValueUnsafe();
  }
};

class HeldBytes final : public arrow::io::OutputStream {
 public:
  using OutputStream::Write;
  arrow::Status Write(const void* data, std::int64_t size) override {
    bytes_.append(static_cast<const char*>(data), size);
    written_ += size;
    return {};
  }
  arrow::Result<std::int64_t> Tell() const override { return written_; }
  arrow::Status Close() override { return {}; }
  bool closed() const override { return false; }

  std::string take() { return std::exchange(bytes_, {}); }

 private:
  std::string bytes_;
  std::int64_t written_ = 0;
};

class Encoder final : public ArrowEncoder {
 public:
  Encoder(std::shared_ptr<arrow::Schema> schema, const std::string& name, ArrowFormat format)
      : check_{"cannot write " + name}, schema_(std::move(schema)) {
    if (format == ArrowFormat::parquet) {
      parquet_ = check_(parquet::arrow::FileWriter::Open(
          *schema_, pool(), bytes_,
          parquet::WriterProperties::Builder().compression(arrow::Compression::SNAPPY)->build(),
          parquet::ArrowWriterProperties::Builder().store_schema()->build()));
      return;
    }
    auto options = arrow::ipc::IpcWriteOptions::Defaults();
    options.use_threads = false;
    options.unify_dictionaries = true;  // A file has one for each column.
    ipc_ = check_(arrow::ipc::MakeFileWriter(bytes_, schema_, options));
  }

  void write(const arrow::Table& table) {
    check_(parquet_ ? parquet_->WriteTable(table) : ipc_->WriteTable(table));
  }

  std::string add(ArrowArray* batch) override {
    const auto rows = check_(arrow::ImportRecordBatch(batch, schema_));
    write(*arrow::Table::Make(schema_, rows->columns()));
    return bytes_->take();
  }

  std::string finish() override {
    check_(parquet_ ? parquet_->Close() : ipc_->Close());
    return bytes_->take();
  }

 private:
  Checker check_;
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<HeldBytes> bytes_ = std::make_shared<HeldBytes>();
  std::unique_ptr<parquet::arrow::FileWriter> parquet_;
  std::shared_ptr<arrow::ipc::RecordBatchWriter> ipc_;
};

// One file. Parquet is decoded a row group at a time, and an Arrow file at once, as one group.
class OpenFile {
 public:
  explicit OpenFile(const ArrowSource& source)
      : check{"cannot read " + source.name + " as " + std::string(format_name(source.format))},
        bytes_(std::make_shared<arrow::Buffer>(source.bytes)) {
    if (source.format == ArrowFormat::parquet) {
      const auto reader = open_parquet(1);
      metadata_ = reader->parquet_reader()->metadata();
      check(reader->GetSchema(&schema));
      for (int group = 0; group < metadata_->num_row_groups(); ++group)
        group_rows.push_back(std::max<std::int64_t>(metadata_->RowGroup(group)->num_rows(), 0));
      if (group_rows.empty()) group_rows = {0};
      return;
    }
    auto options = arrow::ipc::IpcReadOptions::Defaults();
    options.use_threads = false;
    options.memory_pool = pool();
    const auto input = std::make_shared<arrow::io::BufferReader>(bytes_);
    whole_ =
        check(source.format == ArrowFormat::ipc_file
                  ? check(arrow::ipc::RecordBatchFileReader::Open(input, options))->ToTable()
                  : check(arrow::ipc::RecordBatchStreamReader::Open(input, options))->ToTable());
    check(whole_->ValidateFull());  // The buffers are the file's own, and offsets are followed.
    schema = whole_->schema();
    group_rows = {whole_->num_rows()};
  }

  // The first `rows` rows of a group, for each column that is wanted.
  arrow::ChunkedArrayVector read(int group, std::int64_t rows,
                                 const std::vector<bool>& wanted) const {
    arrow::ChunkedArrayVector columns(wanted.size());
    if (std::ranges::count(wanted, true) == 0) return columns;
    const TablePointer table = (whole_ ? whole_ : decode(group, rows, wanted))->Slice(0, rows);
    for (int at = 0, next = 0; at < std::ssize(wanted); ++at) {
      if (wanted[at]) columns[at] = table->column(whole_ ? at : next++);
    }
    return columns;
  }

  Checker check;
  std::shared_ptr<arrow::Schema> schema;
  std::vector<std::int64_t> group_rows;

 private:
  std::unique_ptr<parquet::arrow::FileReader> open_parquet(std::int64_t batch_rows) const {
    parquet::ReaderProperties pages(pool());
    pages.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties arrays(/*use_threads=*/false);
    arrays.set_pre_buffer(false);
    arrays.set_batch_size(batch_rows);
    arrays.set_arrow_extensions_enabled(true);
    // Spark's timestamps. In nanoseconds, those after 2262 would wrap around.
    arrays.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
    parquet::arrow::FileReaderBuilder builder;
    check(builder.Open(std::make_shared<arrow::io::BufferReader>(bytes_), pages, metadata_));
    return check(builder.memory_pool(pool())->properties(arrays)->Build());
  }

  TablePointer decode(int group, std::int64_t rows, const std::vector<bool>& wanted) const {
    const parquet::SchemaDescriptor& tree = *metadata_->schema();
    std::vector<int> leaves;
    for (int leaf = 0; leaf < tree.num_columns(); ++leaf) {
      if (wanted[tree.group_node()->FieldIndex(*tree.GetColumnRoot(leaf))]) leaves.push_back(leaf);
    }
    const auto file = open_parquet(rows);
    const auto reader = check(file->GetRecordBatchReader({group}, leaves));
    arrow::RecordBatchVector batches;
    for (std::int64_t done = 0; done < rows; done += batches.back()->num_rows()) {
      if (!batches.emplace_back(check(reader->Next())))
        check(arrow::Status::Invalid("it has fewer rows than it says"));
      check(batches.back()->Validate());
    }
    return check(arrow::Table::FromRecordBatches(batches));
  }

  std::shared_ptr<arrow::Buffer> bytes_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  TablePointer whole_;
};

// Arrow cannot filter the string views that Polars writes.
std::shared_ptr<arrow::DataType> without_views(const std::shared_ptr<arrow::DataType>& type) {
  arrow::FieldVector parts = type->fields();
  for (auto& part : parts) part = part->WithType(without_views(part->type()));
  switch (type->id()) {
    case arrow::Type::STRING_VIEW:
      return arrow::large_utf8();
    case arrow::Type::BINARY_VIEW:
      return arrow::large_binary();
    case arrow::Type::LARGE_LIST:
      return arrow::large_list(parts[0]);
    case arrow::Type::FIXED_SIZE_LIST:
      return arrow::fixed_size_list(
          parts[0], static_cast<const arrow::FixedSizeListType&>(*type).list_size());
    case arrow::Type::STRUCT:
      return arrow::struct_(parts);
    case arrow::Type::DICTIONARY: {
      const auto& levels = static_cast<const arrow::DictionaryType&>(*type);
      return arrow::dictionary(levels.index_type(), without_views(levels.value_type()),
                               levels.ordered());
    }
    default:
      return type;
  }
}

class Files final : public ArrowFiles {
 public:
  Files(const std::vector<ArrowSource>& sources, const std::vector<PartitionKey>& keys) {
    for (int at = 0; at < std::ssize(sources); ++at) {
      const OpenFile& file = files_.emplace_back(sources[at]);
      if (at == 0) fields_ = file.schema->fields();
      join(file, sources[0].name);
      for (int group = 0; group < std::ssize(file.group_rows); ++group)
        parts_.push_back({at, group, file.group_rows[group]});
    }
    for (const PartitionKey& key : keys) {
      if (!files_[0].schema->GetAllFieldIndices(key.name).empty()) continue;  // Polars has both.
      keys_.push_back(key);
      fields_.push_back(
          arrow::field(key.name, key.holds_integers ? arrow::int64() : arrow::large_utf8()));
    }
  }

  std::vector<std::int64_t> part_rows() const override {
    std::vector<std::int64_t> rows(parts_.size());
    std::ranges::transform(parts_, rows.begin(), &Part::rows);
    return rows;
  }

  void read(std::int64_t part, std::int64_t rows, const std::vector<int>& columns,
            ArrowArrayStream* out) const override {
    const auto batches =
        std::make_shared<arrow::TableBatchReader>(table_of(parts_[part], rows, columns, fields_));
    files_[parts_[part].file].check(arrow::ExportRecordBatchReader(batches, out));
  }

  std::string select(std::span<const std::uint8_t> marks, bool marked,
                     const std::vector<std::string>& names, const std::string& name,
                     ArrowFormat format) const override {
    const Checker check{"cannot write " + name};
    arrow::FieldVector fields = fields_;
    for (auto& field : fields) field = field->WithType(without_views(field->type()));
    std::vector<TablePointer> tables;
    for (const Part& part : parts_) {
      arrow::BooleanBuilder kept(pool());
      check(kept.Reserve(part.rows));
      for (const std::uint8_t mark : marks.first(part.rows))
        kept.UnsafeAppend((mark != 0) == marked);
      marks = marks.subspan(part.rows);
      tables.push_back(
          check(arrow::compute::Filter(table_of(part, part.rows, {}, fields), check(kept.Finish())))
              .table());
    }
    const TablePointer all = check(check(arrow::ConcatenateTables(tables))->RenameColumns(names));
    Encoder encoder(all->schema()->WithMetadata(files_[0].schema->metadata()), name, format);
    encoder.write(*all);
    return encoder.finish();
  }

 private:
  struct Part {
    int file;
    int group;
    std::int64_t rows;
  };

  // Finds the file's columns by name, and widens the types to hold its own: pandas writes floats
  // for integers in just those parts that have a gap.
  void join(const OpenFile& file, const std::string& first_name) {
    const std::vector<std::string> names = files_[0].schema->field_names();
    const bool in_order = file.schema->field_names() == names;
    std::vector<int>& places = places_.emplace_back();
    for (int at = 0; at < std::ssize(names); ++at) {
      places.push_back(in_order ? at : file.schema->GetFieldIndex(names[at]));
      if (places[at] < 0)
        file.check(arrow::Status::Invalid("it lacks the column '", names[at], "' of ", first_name));
      const std::shared_ptr<arrow::Field>& own = file.schema->field(places[at]);
      if (own->Equals(fields_[at])) continue;
      fields_[at] =
          file.check(fields_[at]->MergeWith(own, arrow::Field::MergeOptions::Permissive()));
    }
    if (file.schema->num_fields() != std::ssize(names))
      file.check(arrow::Status::Invalid("it has more columns than ", first_name));
  }

  arrow::Result<std::shared_ptr<arrow::Array>> key_column(const PartitionKey& key, int file,
                                                          std::int64_t rows) const {
    const auto type = key.holds_integers ? arrow::int64() : arrow::large_utf8();
    if (!key.values[file]) return arrow::MakeArrayOfNull(type, rows, pool());
    const auto value = files_[file].check(arrow::Scalar::Parse(type, *key.values[file]));
    return arrow::MakeArrayFromScalar(*value, rows, pool());
  }

  // With the types of `fields`.
  TablePointer table_of(const Part& part, std::int64_t rows, const std::vector<int>& columns,
                        arrow::FieldVector fields) const {
    const OpenFile& file = files_[part.file];
    const std::vector<int>& places = places_[part.file];
    const auto metadata = files_[0].schema->metadata();
    if (rows == 0) return file.check(arrow::Table::MakeEmpty(arrow::schema(fields, metadata)));

    std::vector<bool> wanted(fields_.size(), columns.empty());
    for (const int column : columns) wanted[column] = true;
    std::vector<bool> wanted_of_file(places.size());
    for (std::size_t at = 0; at < places.size(); ++at) wanted_of_file[places[at]] = wanted[at];
    const arrow::ChunkedArrayVector stored = file.read(part.group, rows, wanted_of_file);

    arrow::ChunkedArrayVector cells(fields.size());
    for (std::size_t at = 0; at < fields.size(); ++at) {
      if (!wanted[at]) {
        fields[at] = arrow::field(fields[at]->name(), arrow::null());
        cells[at] = std::make_shared<arrow::ChunkedArray>(
            file.check(arrow::MakeArrayOfNull(arrow::null(), rows)));
      } else if (at >= places.size()) {
        cells[at] = std::make_shared<arrow::ChunkedArray>(
            file.check(key_column(keys_[at - places.size()], part.file, rows)));
      } else if (cells[at] = stored[places[at]]; !cells[at]->type()->Equals(fields[at]->type())) {
        const Checker check{file.check.task + ", column '" + fields[at]->name() + "'"};
        cells[at] = check(arrow::compute::Cast(cells[at], fields[at]->type())).chunked_array();
      }
    }
    return arrow::Table::Make(arrow::schema(fields, metadata), cells, rows);
  }

  std::vector<OpenFile> files_;
  std::vector<std::vector<int>> places_;  // For each file, where it has each stored field.
  std::vector<PartitionKey> keys_;
  arrow::FieldVector fields_;  // Those that are stored, and then the keys.
  std::vector<Part> parts_;
};

std::unique_ptr<ArrowFiles> open_files(const std::vector<ArrowSource>& sources,
                                       const std::vector<PartitionKey>& keys) {
  return std::make_unique<Files>(sources, keys);
}

std::unique_ptr<ArrowEncoder> make_encoder(ArrowSchema* schema, const std::string& name,
                                           ArrowFormat format) {
  return std::make_unique<Encoder>(Checker{"cannot write " + name}(arrow::ImportSchema(schema)),
                                   name, format);
}

constexpr ArrowModule kModule{open_files, make_encoder};

}  // namespace
}  // namespace tare::detail

const tare::detail::ArrowModule* tare_arrow_module_1() { return &tare::detail::kModule; }
