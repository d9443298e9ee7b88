#include "fuzz/targets.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>
#include <span>
#include <stdexcept>

#include <fmt/core.h>
#include <zlib.h>

#include "fixtures/fixtures.hpp"
#include "support/files.hpp"

namespace tare::test {
namespace {

void expect(bool holds, int line = __builtin_LINE()) {
  if (!holds)
    throw std::logic_error(fmt::format("the check on line {} of {} failed", line, __FILE__));
}

template <class Action>
void unless_refused(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    expect(*error.what() != 0);
  }
}

const TemporaryFolder& scratch() {
  static const TemporaryFolder folder;
  return folder;
}

Context& one_thread() {
  static Context context({.device = Device::cpu, .threads = 1});
  return context;
}

struct Reading {
  std::filesystem::path path;
  ReadOptions options{.threads = 1};
};

// Most inputs are files as they stand. One that ends in 0xff and one more byte has that byte pick
// options.
Reading reading_of(std::string_view bytes) {
  Reading reading;
  std::string content(bytes);
  if (bytes.size() > 2 && bytes[bytes.size() - 2] == '\xff') {
    const int choice = static_cast<unsigned char>(bytes.back());
    const bool repeats = bytes.ends_with(kRepeatMark);
    bytes.remove_suffix(2);
    content = bytes;
    ReadOptions& options = reading.options;
    constexpr const char* kSeparators[] = {"", " ", ";", "::"};
    options.separator = kSeparators[choice / 64];
    const int value = choice / 8 % 8;
    switch (choice % 8) {
      case 0:
        options.header = value % 2 == 0;
        break;
      case 1:
        options.skip_lines = value;
        break;
      case 2:
        options.decimal = static_cast<DecimalMark>(value % 3);
        break;
      case 3:
        options.date_order = static_cast<DateOrder>(value % 3);
        break;
      case 4:
        options.text_columns = {std::to_string(value)};
        break;
      case 5:
        options.log_columns = {"2", "1", "", std::to_string(value)};
        break;
      case 6:
        options.ignore_values = value == 0;
        options.quotes = value % 2 == 0;
        options.empty_rows = value / 2 % 2 == 0;
        options.literal_na = value == 1;
        options.times_in = static_cast<TimesIn>(value % 3);
        options.encoding = value == 7 ? "utf-16le" : "";
        options.label_column = value == 6 ? "1" : "";
        break;
      default:
        break;
    }
    constexpr std::size_t kSeveralPieces = 300'000;
    const std::string_view tail = bytes.substr(bytes.rfind('\n', bytes.size() / 2) + 1);
    while (repeats && !tail.empty() && content.size() < kSeveralPieces) content += tail;
  }
  reading.path = scratch().write("input", content);
  return reading;
}

bool all_finite(const std::vector<float>& values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

bool all_within(const std::vector<std::int32_t>& indices, std::int32_t least, std::int32_t count) {
  return std::ranges::all_of(indices, [&](std::int32_t i) { return i >= least && i < count; });
}

void check(const SparseMatrix& matrix) {
  expect(matrix.offsets.front() == 0 && matrix.offsets.back() == std::ssize(matrix.columns));
  expect(std::ranges::is_sorted(matrix.offsets) && matrix.values.size() == matrix.columns.size());
  expect(all_within(matrix.columns, 0, matrix.column_count) && all_finite(matrix.values));
  for (std::int64_t row = 0; row < matrix.rows(); ++row) {
    const auto end = matrix.columns.begin() + matrix.offsets[row + 1];
    const auto first = matrix.columns.begin() + matrix.offsets[row];
    expect(std::adjacent_find(first, end, std::greater_equal()) == end);
  }
}

void check(const Table& table) {
  for (const Column& column : table.columns) {
    expect(column.size() == table.rows());
    expect(all_within(column.codes, kUnknown, column.levels.size()));
    expect(std::ranges::none_of(column.numbers, [](double cell) { return std::isinf(cell); }));
  }
}

void check(const RatingLog& log) {
  const std::size_t rows = log.users.size();
  expect(log.items.size() == rows && (log.times.empty() || log.times.size() == rows));
  expect((log.values.empty() || log.values.size() == rows) && all_finite(log.values));
  expect((log.nanoseconds.empty() || log.nanoseconds.size() == rows) &&
         all_within(log.nanoseconds, 0, 1'000'000'000));
  expect(all_within(log.users, 0, log.user_ids.size()));
  expect(all_within(log.items, 0, log.item_ids.size()));
}

void check(const std::vector<float>& weights) {
  expect(all_finite(weights) && std::ranges::none_of(weights, [](float w) { return w < 0; }));
}

void read_cells(const DataFile& file) {
  unless_refused([&] { file.is_rating_log(); });
  unless_refused([&] { check(file.table()); });
  unless_refused([&] { check(file.weights()); });
  unless_refused([&] {
    const RatingLog log = file.ratings();
    check(log);
    RowMask held_out(log.size());
    if (!held_out.empty()) held_out.back() = 1;
    file.write_split(held_out, "/dev/null", "/dev/null");
  });
}

// The levels of margins have a syntax of their own, for intervals and crossed columns.
void read_margins(const Table& table) {
  std::vector<Margin> margins;
  for (const Column& column : table.columns) {
    for (std::int32_t level = 0; level < std::min(column.levels.size(), 8); ++level) {
      margins.push_back({column.name, std::string(column.levels.name(level)), 1});
    }
  }
  margin_coordinates(one_thread(), tiny().source, margins);
}

}  // namespace

void fuzz_text(std::string_view bytes) {
  const Reading in = reading_of(bytes);
  unless_refused([&] {
    const DataFile file(in.path, in.options);
    read_cells(file);
    read_margins(file.table());
  });
  unless_refused([&] { check(read_graph(in.path, Direction::undirected, in.options).edges); });
  unless_refused([&] { read_ids(in.path, in.options); });
  unless_refused([&] { parse_time(bytes, in.options.date_order); });
}

void fuzz_arrays(std::string_view bytes) {
  const Reading in = reading_of(bytes);
  unless_refused([&] {
    const DataFile file(in.path, in.options);
    file.is_libsvm();
    if (bytes.starts_with("%%") || bytes.starts_with("\x93")) return read_cells(file);
    unless_refused([&] {
      const LibsvmRows rows = file.libsvm();
      check(rows.features);
      expect(rows.labels.empty() || std::ssize(rows.labels) == rows.features.rows());
      expect(rows.queries.empty() || std::ssize(rows.queries) == rows.features.rows());
      expect(all_finite(rows.labels));
    });
    const MultilabelRows rows = file.multilabel();
    check(rows.features);
    check(rows.labels);
    expect(rows.labels.rows() == rows.features.rows());
  });
}

void fuzz_words(std::string_view bytes) {
  const Reading in = reading_of(bytes);
  unless_refused([&] {
    const WordVectors vectors = read_word_vectors(in.path, in.options);
    expect(vectors.dimensions() > 0 && all_finite(vectors.matrix().values.to_vector()));
    nearest_words(one_thread(), vectors, {std::string(vectors.words().name(0))});
  });
  unless_refused([&] {
    const Corpus corpus = read_corpus({in.path}, {.min_count = 1, .threads = 1});
    const std::vector<std::int64_t>& counts = corpus.counts();
    expect(std::ssize(counts) == corpus.words().size() &&
           std::ranges::is_sorted(counts, std::greater()));
    expect(std::reduce(counts.begin(), counts.end()) == corpus.tokens());
  });
  unless_refused([&] {
    for (const WordPair& pair : read_word_pairs(in.path, in.options)) {
      expect(std::isfinite(pair.similarity));
    }
  });
  unless_refused([&] { read_analogies(in.path, in.options); });
}

void fuzz_models(std::string_view bytes) {
  std::vector<std::byte> model(bytes.size());
  std::ranges::copy(std::as_bytes(std::span(bytes)), model.begin());
  if (std::uint32_t checksum = 0; model.size() >= sizeof checksum) {
    const std::size_t body = model.size() - sizeof checksum;
    checksum = crc32_z(0, reinterpret_cast<const Bytef*>(model.data()), body);
    std::memcpy(&model[body], &checksum, sizeof checksum);
  }
  unless_refused([&] {
    for (const auto& use : uses_of_model(model)) unless_refused([&] { use.second(one_thread()); });
  });
}

}  // namespace tare::test
