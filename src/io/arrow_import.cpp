// From Arrow's C stream interface to a frame that points into the producer's buffers.

#include <cstring>
#include <deque>
#include <system_error>

#include "tare/arrow_abi.hpp"

#include "io/frame.hpp"

namespace tare::detail {
namespace {

// One of the interface's structs, which is released once.
template <class Struct>
struct Released : Struct {
  Released() : Struct{} {}
  Released(const Released&) = delete;
  Released& operator=(const Released&) = delete;
  ~Released() {
    if (this->release != nullptr) this->release(this);
  }
};

// Metadata is a count of pairs, and then each key and value after its length.
std::string_view metadata_of(const ArrowSchema& schema, std::string_view key) {
  const char* at = schema.metadata;
  const auto take_count = [&] {
    std::int32_t count = 0;
    std::memcpy(&count, std::exchange(at, at + sizeof count), sizeof count);
    return count;
  };
  const auto take_text = [&] {
    const std::int32_t length = take_count();
    return std::string_view(std::exchange(at, at + length), length);
  };
  for (std::int32_t pairs = at == nullptr ? 0 : take_count(); pairs > 0; --pairs) {
    const bool found = take_text() == key;
    if (const std::string_view value = take_text(); found) return value;
  }
  return {};
}

// From "d:38,10" or "d:9,2,32", whose last number is the bits.
Cells decimal_type(std::string_view format) {
  format.remove_prefix(format.find(',') + 1);
  const std::size_t comma = format.find(',');
  const std::optional<int> scale = parse_integer<int>(format.substr(0, comma));
  const int bits =
      comma == format.npos ? 128 : parse_integer<int>(format.substr(comma + 1)).value_or(0);
  if (!scale || *scale < -100 || *scale > 100 || bits < 32) return {.storage = Storage::unreadable};
  return {.storage = Storage::decimal, .width = bits / 8, .scale = *scale};
}

// From "tdD", "ttu", "tDs" or "tsn:Europe/Paris". A timestamp counts in UTC whatever its zone.
Cells time_type(std::string_view format) {
  const std::size_t kind = std::string_view("dstD").find(format[1]);
  const std::size_t unit = std::string_view("Dsmun").find(format[2]);
  if (kind == format.npos || unit == format.npos) return {.storage = Storage::unreadable};
  const bool narrow = format == "tdD" || format == "tts" || format == "ttm";
  return {.storage = narrow ? Storage::i32 : Storage::i64,
          .width = narrow ? 4 : 8,
          .meaning =
              std::array{Meaning::days, Meaning::moment, Meaning::clock, Meaning::duration}[kind],
          .per_second = std::array{1, 1, 1'000, 1'000'000, 1'000'000'000}[unit]};
}

Cells type_of(const ArrowSchema& schema) {
  struct Simple {
    std::string_view format;
    Storage storage;
    Index width;
  };
  using enum Storage;
  static constexpr std::array<Simple, 19> kSimple = {{{"n", none, 0},
                                                      {"b", bits, 0},
                                                      {"c", i8, 1},
                                                      {"C", u8, 1},
                                                      {"s", i16, 2},
                                                      {"S", u16, 2},
                                                      {"i", i32, 4},
                                                      {"I", u32, 4},
                                                      {"l", i64, 8},
                                                      {"L", u64, 8},
                                                      {"e", f16, 2},
                                                      {"f", f32, 4},
                                                      {"g", f64, 8},
                                                      {"u", text32, 4},
                                                      {"z", text32, 4},
                                                      {"U", text64, 8},
                                                      {"Z", text64, 8},
                                                      {"vu", text_view, 16},
                                                      {"vz", text_view, 16}}};
  const std::string_view format = schema.format;
  Cells type{.storage = unreadable};
  if (const auto simple = std::ranges::find(kSimple, format, &Simple::format);
      simple != kSimple.end()) {
    type = {.storage = simple->storage, .width = simple->width};
  } else if (format.starts_with("d:")) {
    type = decimal_type(format);
  } else if (format.starts_with("w:")) {
    type = {.storage = fixed_bytes, .width = parse_integer<Index>(format.substr(2)).value_or(0)};
    type.is_uuid = metadata_of(schema, "ARROW:extension:name") == "arrow.uuid";
  } else if (format.starts_with('t') && format.size() >= 3) {
    type = time_type(format);
  } else if (format == "+s" && schema.n_children == 2 &&
             metadata_of(schema, "ARROW:extension:name") == "pandas.interval") {
    const std::string_view closed = metadata_of(schema, "ARROW:extension:metadata");
    const auto is = [&](std::string_view side) { return closed.find(side) != closed.npos; };
    type.storage = interval;
    type.brackets = is("left") ? "[)" : is("both") ? "[]" : is("neither") ? "()" : "(]";
    type.parts = {type_of(*schema.children[0]), type_of(*schema.children[1])};
  }
  type.stride = type.width;
  if (schema.dictionary == nullptr) return type;
  type.meaning = Meaning::category;
  type.parts = {type_of(*schema.dictionary)};
  return type.is_integer() && type.parts[0].storage != unreadable ? type
                                                                  : Cells{.storage = unreadable};
}

// Arrow checks few of its own dictionaries' indices, and a wrong one would be followed.
bool has_indices_in_range(const Cells& cells) {
  std::array<std::int64_t, 1024> indices;
  for (Index first = 0; first < cells.size; first += std::ssize(indices)) {
    const Index count = std::min(std::ssize(indices), cells.size - first);
    cells.read_integers(first, std::span(indices).first(count));
    for (Index row = 0; row < count; ++row) {
      if ((indices[row] < 0 || indices[row] >= cells.parts[0].size) && !cells.is_null(first + row))
        return false;
    }
  }
  return true;
}

// Points `cells`, which has the array's type, at its buffers. Returns whether they are sound.
bool attach(Cells& cells, const ArrowArray& array) {
  cells.size = array.length;
  cells.offset = array.offset;
  if (cells.storage == Storage::none || cells.storage == Storage::unreadable) return true;
  const bool in_buffers = cells.is_text() && cells.storage != Storage::fixed_bytes;
  const bool is_interval = cells.storage == Storage::interval;
  if (array.length < 0 || array.offset < 0 ||
      array.n_buffers < (in_buffers    ? 3
                         : is_interval ? 1
                                       : 2))
    return false;
  if (array.null_count != 0) cells.valid = static_cast<const std::uint8_t*>(array.buffers[0]);
  if (is_interval) {
    return array.n_children == 2 && attach(cells.parts[0], *array.children[0]) &&
           attach(cells.parts[1], *array.children[1]);
  }
  cells.data = static_cast<const char*>(array.buffers[1]);
  cells.text_buffers = array.buffers + 2;
  if (cells.data == nullptr && array.length > 0 &&
      cells.width + (cells.storage == Storage::bits ? 1 : 0) > 0)
    return false;
  return cells.meaning != Meaning::category ||
         (array.dictionary != nullptr && attach(cells.parts[0], *array.dictionary) &&
          has_indices_in_range(cells));
}

// pandas puts its index after the columns, and lists it as "index_columns": ["name", ...]. One with
// a name goes first, as in its CSV.
void place_pandas_index(DataFrame& frame, std::string_view metadata) {
  metadata.remove_prefix(std::min(metadata.find("\"index_columns\""), metadata.size()));
  metadata = metadata.substr(0, metadata.find_first_of("]{"));
  metadata.remove_prefix(std::min(metadata.find('['), metadata.size()));
  const auto is_unnamed = [](const TypedColumn& column) {
    return column.name.starts_with("__index_level_");
  };
  if (std::ranges::all_of(frame.columns, is_unnamed)) return;
  for (TypedColumn& column : frame.columns) column.is_index = is_unnamed(column);
  std::ranges::stable_sort(frame.columns, {}, [&](const TypedColumn& column) {
    return column.is_index ? 2 : metadata.find('"' + column.name + '"') != metadata.npos ? 0 : 1;
  });
}

}  // namespace

DataFrame frame_of(ArrowArrayStream* stream, std::string_view name) {
  require(stream != nullptr && stream->release != nullptr, "{} is a stream that was read already",
          name);
  Released<ArrowArrayStream> own;
  static_cast<ArrowArrayStream&>(own) = *stream;
  stream->release = nullptr;
  const auto check = [&](int error) {
    if (error == ENOMEM) throw std::bad_alloc();
    if (error == 0) return;
    const char* message = own.get_last_error(&own);
    refuse("cannot read {}: {}", name,
           message != nullptr ? message : std::generic_category().message(error));
  };
  Released<ArrowSchema> schema;
  check(own.get_schema(&own, &schema));

  const auto batches = std::make_shared<std::deque<Released<ArrowArray>>>();
  DataFrame frame{.owner = batches};
  const bool is_table = std::string_view(schema.format) == "+s";
  const Index width = is_table ? schema.n_children : 1;
  require(width > 0, "{} has no columns", name);
  for (Index at = 0; at < width; ++at) {
    const ArrowSchema& field = is_table ? *schema.children[at] : schema;
    frame.columns.push_back({.name = field.name == nullptr ? "" : field.name,
                             .type = type_of(field),
                             .source = static_cast<int>(at)});
  }
  frame.has_header = is_table || !frame.columns[0].name.empty();

  while (true) {
    ArrowArray& batch = batches->emplace_back();
    check(own.get_next(&own, &batch));
    if (batch.release == nullptr) break;
    if (batch.length == 0) continue;
    require(!is_table || batch.null_count <= 0, "{} has rows that are null as a whole", name);
    require(!is_table || batch.n_children == width, "{}: a batch has {} columns, and the schema {}",
            name, batch.n_children, width);
    frame.batch_rows.push_back(batch.length);
    for (Index at = 0; at < width; ++at) {
      TypedColumn& column = frame.columns[at];
      Cells& cells = column.batches.emplace_back(column.type);
      const Index skipped = is_table ? batch.offset : 0;
      require(attach(cells, is_table ? *batch.children[at] : batch) &&
                  skipped + batch.length <= cells.size,
              "{}: the column {} is not a valid Arrow array", name, shown(column.name));
      cells.offset += skipped;
      cells.size = batch.length;
    }
  }
  place_pandas_index(frame, metadata_of(schema, "pandas"));
  return frame;
}

}  // namespace tare::detail
