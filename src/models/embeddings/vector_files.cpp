// word2vec's files start with a line "WORDS DIMENSIONS". Then each word has its text, a space, and
// either a line of numbers or that many little-endian floats. GloVe's text has no first line.

#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <optional>

#include "tare/word_vectors.hpp"

#include "core/arrays.hpp"
#include "io/file_text.hpp"
#include "io/output_file.hpp"
#include "io/readers.hpp"
#include "io/row_text.hpp"
#include "io/values.hpp"

namespace tare {
namespace {

using namespace detail;

static_assert(std::endian::native == std::endian::little);

struct Shape {
  Index words = 0;
  Index dimensions = 0;
};

/// As in the file, with any repeats.
struct VectorRows {
  std::vector<std::string_view> words;
  std::vector<float> values;
};

std::optional<Shape> parse_header(std::string_view line) {
  const auto words = parse_integer<std::uint32_t>(take_word(line));
  const auto dimensions = parse_integer<std::uint32_t>(take_word(line));
  if (!words || !dimensions || !take_word(line).empty()) return {};
  return Shape{*words, *dimensions};
}

/// Takes a line's word off it. Two blanks at its start are a word that is a space, and the gap.
std::string_view take_token(std::string_view& line) {
  std::string_view rest = line;
  const bool spaced = line.size() > 1 && trimmed(line.substr(0, 1)).empty() && line[1] == ' ';
  return spaced && !std::isnan(parse_number(take_word(rest))) ? line.substr(0, 0) : take_word(line);
}

/// The fields after a line's word, if all are numbers.
std::optional<Index> count_numbers(std::string_view line) {
  Index count = 0;
  take_token(line);
  for (std::string_view field; !(field = take_word(line)).empty(); ++count) {
    if (std::isnan(parse_number(field))) return {};
  }
  return count;
}

bool is_binary(const FileText& file, const char* at, Index dimensions) {
  if (count_numbers(file.line(at)) == dimensions) return false;
  // Either floats, or text whose first row is wrong.
  const std::string_view sample(at, file.next_line(at + std::min<Index>(file.end() - at, 4096)));
  return std::ranges::any_of(sample, is_control) || !is_utf8(sample);
}

VectorRows parse_binary(const FileText& file, const char* at, const Shape& shape) {
  const std::size_t row_bytes = shape.dimensions * sizeof(float);
  VectorRows rows;
  rows.values.reserve(std::min<std::size_t>(shape.words, file.view().size() / row_bytes) *
                      shape.dimensions);
  std::string_view rest(at, file.end());
  for (Index row = 0; row < shape.words; ++row) {
    if (rest.starts_with('\n')) rest.remove_prefix(1);  // Some writers end each vector with one.
    const std::size_t space = rest.find(' ', 1);
    require(space != std::string_view::npos && rest.size() - space > row_bytes,
            "{} is cut short in vector {} of {}", file.name(), row + 1, shape.words);
    rows.words.push_back(rest.substr(0, space));
    rows.values.resize(rows.values.size() + shape.dimensions);
    std::memcpy(&rows.values[row * shape.dimensions], &rest[space + 1], row_bytes);
    rest.remove_prefix(space + 1 + row_bytes);
  }
  require(trimmed(rest).empty(), "{} goes on after the {} vectors that its first line announces",
          file.name(), shape.words);
  return rows;
}

/// Returns the word. It may hold spaces, as a few of GloVe's do, but then no number.
std::string_view parse_row(const FileText& file, std::string_view line, std::span<float> values) {
  // A word that is a space or a line break leaves a line of numbers alone.
  const bool bare = line[0] == ' ' && count_numbers(line) == std::ssize(values) - 1;
  std::string_view word = bare ? line.substr(0, 0) : take_token(line);
  std::size_t count = 0;
  for (std::string_view field; !(field = take_word(line)).empty();) {
    const double number = parse_number(field);
    if (fits_float(number)) {
      if (count < values.size()) values[count] = static_cast<float>(number);
      ++count;
    } else if (count == 0 && std::isnan(number) && line.find_first_not_of(" \r\n") != line.npos) {
      word = {word.begin(), field.end()};
    } else {
      file.refuse_at(field.data(), "{} is not a finite number", shown(field));
    }
  }
  if (count != values.size()) {
    file.refuse_at(word.data(), "{} has {} numbers, and a vector has {}", shown(word), count,
                   values.size());
  }
  return word;
}

VectorRows parse_text(const FileText& file, const char* at, Index dimensions) {
  VectorRows rows;
  for (; at < file.end(); at = file.next_line(at)) {
    const std::string_view line = file.line(at);
    if (trimmed(line).empty()) continue;
    if (std::ssize(line) < 2 * dimensions) {  // Before any memory is spent on a wrong shape.
      file.refuse_at(at, "the line is too short for a word and {} numbers", dimensions);
    }
    rows.words.push_back(line);
  }
  rows.values.resize(rows.words.size() * dimensions);
  kernels::parallel_ranges(
      file.threads(), std::ssize(rows.words), 256, [&](Index begin, Index end) {
        for (Index row = begin; row < end; ++row) {
          rows.words[row] = parse_row(file, rows.words[row],
                                      std::span(rows.values).subspan(row * dimensions, dimensions));
        }
      });
  return rows;
}

WordVectors without_repeats(const FileText& file, VectorRows rows, Index dimensions) {
  Ids words;
  std::vector<std::string_view> repeats;
  for (Index row = 0; row < std::ssize(rows.words); ++row) {
    if (trimmed(rows.words[row]).empty()) continue;  // No text has such a word.
    const Index place = words.size();
    if (words.add(rows.words[row]) != place) {
      repeats.push_back(rows.words[row]);
    } else if (place != row) {
      std::copy_n(&rows.values[row * dimensions], dimensions, &rows.values[place * dimensions]);
    }
  }
  if (!repeats.empty()) {
    file.warn(fmt::format("{} repeats words {} times, first {}; each keeps its first vector",
                          file.name(), repeats.size(), shown(repeats[0])));
  }
  rows.values.resize(words.size() * dimensions);
  try {
    return {std::move(words), std::move(rows.values)};
  } catch (const InvalidInput& error) {
    refuse("{}: {}", file.name(), error.what());
  }
}

}  // namespace

WordVectors read_word_vectors(const std::filesystem::path& path, const ReadOptions& options) {
  return detail::parse_word_vectors(FileText(path, options));
}

WordVectors detail::parse_word_vectors(const FileText& file) {
  file.team().require_alone("reading word vectors");
  require(!file.view().empty(), "{} is empty", file.name());
  const char* at = file.begin() + (file.view().starts_with("\xef\xbb\xbf") ? 3 : 0);
  const std::optional<Shape> header = parse_header(file.line(at));
  const Index dimensions = header ? header->dimensions : count_numbers(file.line(at)).value_or(0);
  require(dimensions > 0,
          "{} does not hold word vectors: its first line is neither two counts nor a word and "
          "its numbers",
          file.name());
  if (header) at = file.next_line(at);
  VectorRows rows = header && is_binary(file, at, dimensions) ? parse_binary(file, at, *header)
                                                              : parse_text(file, at, dimensions);
  if (header && header->words != std::ssize(rows.words)) {
    refuse("{} has {} vectors, and its first line announces {}", file.name(), rows.words.size(),
           header->words);
  }
  return without_repeats(file, std::move(rows), dimensions);
}

void write_word_vectors(const std::filesystem::path& path, const WordVectors& vectors,
                        VectorFormat format) {
  const Ids& words = vectors.words();
  for (std::int32_t row = 0; row < words.size(); ++row) {
    std::string_view rest = words.name(row);
    require(!rest.empty() && take_word(rest) == words.name(row),
            "cannot write {}: the word {} is empty or holds a space or a control code, which "
            "word2vec's formats cannot store",
            path.string(), shown(words.name(row)));
  }
  const View<float> values = host_view(vectors.matrix().values);
  const Index dimensions = vectors.dimensions();

  // A row's last space becomes its line break.
  const auto format_row = [&](Index row, RowText& out) {
    std::string& text = out.text();
    text.append(words.name(static_cast<std::int32_t>(row))) += ' ';
    const std::span vector(values.data() + row * dimensions, dimensions);
    if (format == VectorFormat::binary) {
      text.append(reinterpret_cast<const char*>(vector.data()), vector.size_bytes()) += ' ';
      return;
    }
    std::array<char, 32> digits;
    for (const float value : vector) {
      const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr;
      text.append(digits.data(), end - digits.data()) += ' ';
    }
  };
  OutputFile file(path);
  file.write(fmt::format("{} {}\n", words.size(), dimensions));
  format_rows(kernels::resolve_threads(0), words.size(), dimensions, format_row,
              [&](std::string_view piece) { file.write(piece); });
  file.commit();
}

}  // namespace tare
