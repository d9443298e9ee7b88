// NumPy's .npy format: a magic string, a version, the length of a header, the header as a Python
// dictionary, and the elements.

#include <array>
#include <bit>
#include <utility>

#include "tare/io.hpp"

#include "io/output_file.hpp"
#include "io/readers.hpp"
#include "io/values.hpp"

namespace tare {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

void write_array(const std::filesystem::path& path, std::string_view shape, View<float> values) {
  constexpr std::size_t kPrefix = kMagic.size() + 4;
  constexpr std::size_t kAlignment = 64;
  std::string header =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}), }}", shape);
  header.resize(kernels::round_up(kPrefix + header.size() + 1, kAlignment) - kPrefix - 1, ' ');
  header += '\n';
  const std::vector<float> host = values.to_vector();
  detail::OutputFile file(path);
  file.write(std::string(kMagic) + std::string{1, 0, static_cast<char>(header.size()), 0} + header);
  file.write({reinterpret_cast<const char*>(host.data()), host.size() * sizeof(float)});
  file.commit();
}

// What the dictionary has for `key`, from after the first `open` to the next `close`.
std::string_view entry_of(std::string_view header, std::string_view key, char open, char close) {
  const std::size_t found = header.find(fmt::format("'{}':", key));
  if (found == std::string_view::npos) return {};
  header = detail::trimmed(header.substr(found + key.size() + 3));
  return header.starts_with(open) ? header.substr(1, header.find(close, 1) - 1) : "";
}

using detail::Storage;

struct ElementType {
  std::string_view code;  // Ends with the size in bytes.
  Storage storage;
};

constexpr std::array<ElementType, 12> kElementTypes = {{
    {"f2", Storage::f16},
    {"f4", Storage::f32},
    {"f8", Storage::f64},
    {"i1", Storage::i8},
    {"i2", Storage::i16},
    {"i4", Storage::i32},
    {"i8", Storage::i64},
    {"b1", Storage::u8},
    {"u1", Storage::u8},
    {"u2", Storage::u16},
    {"u4", Storage::u32},
    {"u8", Storage::u64},
}};

}  // namespace

bool detail::is_npy(const FileText& bytes) { return bytes.view().starts_with(kMagic); }

detail::DataFrame detail::frame_of_npy(const FileText& bytes) {
  std::string_view rest = bytes.view();
  const auto take = [&](std::size_t count) {
    require(count <= rest.size(), "{} is cut short", bytes.name());
    return std::exchange(rest, rest.substr(count)).substr(0, count);
  };
  const int version = static_cast<unsigned char>(take(kMagic.size() + 2)[kMagic.size()]);
  require(version >= 1 && version <= 3, "{}: version {} of .npy is not read", bytes.name(),
          version);
  std::array<char, 4> length{};
  std::ranges::copy(take(version == 1 ? 2 : 4), length.begin());
  const std::string_view header = take(std::bit_cast<std::uint32_t>(length));

  const std::string_view descr = entry_of(header, "descr", '\'', '\'');
  const auto type =
      std::ranges::find(kElementTypes, descr.substr(descr.empty() ? 0 : 1), &ElementType::code);
  require(type != kElementTypes.end(),
          "{}: the array's type is {}; save it as float32, float64 or integers", bytes.name(),
          descr.empty() ? "a record" : shown(descr));
  const Index size = type->code[1] - '0';

  const std::string_view shape = entry_of(header, "shape", '(', ')');
  const std::size_t comma = std::min(shape.find(','), shape.size());
  const std::string_view second = trimmed(shape.substr(std::min(comma + 1, shape.size())));
  const Index rows = parse_integer<Index>(trimmed(shape.substr(0, comma))).value_or(0);
  const Index columns = second.empty() ? 1 : parse_integer<Index>(second).value_or(0);
  require(rows > 0 && columns > 0 && columns <= kMostColumns,
          "{}: the shape is {}; it must be some rows of 1 to {} columns", bytes.name(),
          shown(shape), kMostColumns);
  require(std::ssize(rest) / (size * columns) == rows && std::ssize(rest) % (size * columns) == 0,
          "{} announces {} x {} numbers of {} bytes, and holds {} bytes", bytes.name(), rows,
          columns, size, rest.size());

  const bool by_column = !entry_of(header, "fortran_order", 'T', ',').empty();
  DataFrame frame{.batch_rows = {rows}, .has_header = false};
  if (descr[0] == '>') {
    const auto swapped = std::make_shared<std::string>(rest);
    for (auto at = swapped->begin(); at != swapped->end(); at += size) std::reverse(at, at + size);
    rest = *swapped;
    frame.owner = swapped;
  }
  for (Index at = 0; at < columns; ++at) {
    const Cells cells{.storage = type->storage,
                      .width = size,
                      .size = rows,
                      .data = &rest[at * size * (by_column ? rows : 1)],
                      .stride = size * (by_column ? 1 : columns)};
    frame.columns.push_back({.name = std::to_string(at + 1), .type = cells, .batches = {cells}});
  }
  return frame;
}

void write_npy(const std::filesystem::path& path, const MatrixView& matrix) {
  detail::require(matrix.rows >= 0 && matrix.columns >= 0 &&
                      matrix.values.size() == matrix.rows * matrix.columns,
                  "a matrix of {} x {} cannot have {} values", matrix.rows, matrix.columns,
                  matrix.values.size());
  write_array(path, fmt::format("{}, {}", matrix.rows, matrix.columns), matrix.values);
}

void write_npy(const std::filesystem::path& path, View<float> values) {
  write_array(path, fmt::format("{},", values.size()), values);
}

}  // namespace tare
