// NumPy's .npy format: a magic string, a version, the length of a header, the header as a Python
// dictionary, and the elements.

#include <array>
#include <bit>
#include <utility>

#include "tare/io.hpp"

#include "io/csv.hpp"
#include "io/layout.hpp"
#include "io/other_formats.hpp"
#include "io/output_file.hpp"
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

template <class T>
void add_element(const char* at, bool big_endian, detail::CsvText& csv) {
  std::array<char, sizeof(T)> bytes;
  std::copy_n(at, sizeof(T), bytes.begin());
  if (big_endian) std::ranges::reverse(bytes);
  csv.add_number(std::bit_cast<T>(bytes));
}

struct ElementType {
  std::string_view code;  // Ends with the size in bytes.
  void (*add)(const char*, bool, detail::CsvText&);
};

constexpr std::array<ElementType, 11> kElementTypes = {{
    {"f4", add_element<float>},
    {"f8", add_element<double>},
    {"i1", add_element<std::int8_t>},
    {"i2", add_element<std::int16_t>},
    {"i4", add_element<std::int32_t>},
    {"i8", add_element<std::int64_t>},
    {"b1", add_element<std::uint8_t>},
    {"u1", add_element<std::uint8_t>},
    {"u2", add_element<std::uint16_t>},
    {"u4", add_element<std::uint32_t>},
    {"u8", add_element<std::uint64_t>},
}};

}  // namespace

std::optional<std::string> detail::csv_of_npy(const FileText& bytes) {
  std::string_view rest = bytes.view();
  if (!rest.starts_with(kMagic)) return std::nullopt;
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
  std::string csv;
  format_rows(
      bytes.threads(), rows, columns,
      [&](Index row, CsvText& cells) {
        for (Index column = 0; column < columns; ++column) {
          const Index at = by_column ? column * rows + row : row * columns + column;
          type->add(&rest[at * size], descr[0] == '>', cells);
        }
      },
      [&](std::string_view piece) { bytes.append(csv, piece); });
  return csv;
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
