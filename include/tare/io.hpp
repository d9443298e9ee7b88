#pragma once

// Readers and writers of files. docs/formats.md has the formats, the rules and the limits.
//
// A reader takes a path, or "-" for standard input, with or without gzip. The path may also be a
// Parquet or Arrow file, or a folder of them, if Tare was built with Arrow. Its time and memory are
// linear in the file's size, and its result does not depend on the thread count. It throws
// `InvalidInput` with the file, line and cause, `OutOfMemory` with the size that it needs, or
// `IoError`. A file with two readings is refused, with the field of `ReadOptions` that settles it.
//
// A writer's file appears whole or not at all. It throws `InvalidInput` for a path that cannot be
// created or for malformed data, and `IoError`. A writer of CSV writes Parquet instead to a name
// that ends in .parquet, and an Arrow file to one that ends in .arrow or .feather.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tare/adapt.hpp"
#include "tare/communicator.hpp"
#include "tare/export.hpp"
#include "tare/fields.hpp"
#include "tare/ids.hpp"
#include "tare/ratings.hpp"
#include "tare/side_features.hpp"
#include "tare/sparse.hpp"
#include "tare/table.hpp"
#include "tare/view.hpp"

struct ArrowArrayStream;  // In tare/arrow_abi.hpp, or in Arrow's own headers.

namespace TARE_API tare {

/// Whether one and a half is 1.5 or 1,5. The other mark may group thousands.
enum class DecimalMark { automatic, point, comma };

inline Names<DecimalMark> names_of(DecimalMark /*tag*/) {
  using enum DecimalMark;
  return {{"auto", automatic}, {"point", point}, {"comma", comma}};
}

/// Whether 03/04/2020 is in April or in March.
enum class DateOrder { automatic, day_first, month_first };

inline Names<DateOrder> names_of(DateOrder /*tag*/) {
  using enum DateOrder;
  return {{"auto", automatic}, {"day-first", day_first}, {"month-first", month_first}};
}

/// Whether a log's time 43861 is in seconds, or is a spreadsheet's number for 31 January 2020.
enum class TimesIn { automatic, seconds, days };

inline Names<TimesIn> names_of(TimesIn /*tag*/) {
  using enum TimesIn;
  return {{"auto", automatic}, {"seconds", seconds}, {"days", days}};
}

/// How to read a file. What is unset or empty is found from the file.
struct ReadOptions {
  int threads = 0;
  /// " " or "space" is any run of spaces and tabs. "comma", "semicolon" and "bar" are names too.
  std::string separator;
  std::optional<bool> header;
  /// Those that the file lacks are ignored.
  std::vector<std::string> text_columns;
  /// An empty entry means that there is no such column.
  std::vector<std::string> log_columns;
  bool ignore_values = false;
  std::optional<std::int64_t> skip_lines;
  DecimalMark decimal = DecimalMark::automatic;
  DateOrder date_order = DateOrder::automatic;
  /// Any name that iconv knows. A byte-order mark overrules it.
  std::string encoding;
  std::optional<bool> quotes;
  std::optional<bool> empty_rows;
  bool literal_na = false;
  TimesIn times_in = TimesIn::automatic;
  std::string label_column;
  /// Hears of what was left out or not known, such as a repeated word, on the calling thread.
  std::function<void(const std::string&)> on_warning;
  /// The processes that read a log, a table or weights together. Each gets a consecutive share of
  /// the rows, with the ids and levels of the whole file. By default this process reads all.
  std::shared_ptr<Communicator> communicator;
  /// A log with a header alone, or with no text at all, has no rows and is not refused.
  bool may_be_empty = false;
};

inline Fields fields(ReadOptions& options) {
  return {
      Field("threads", &options.threads, "Reader threads; 0 uses every core").at_least(0),
      Field("separator", &options.separator, "Between cells: any text, or tab, space or none"),
      Field("header", &options.header, "The first row names the columns"),
      Field("skip_lines", &options.skip_lines, "Lines to pass over at the top").at_least(0),
      Field("encoding", &options.encoding, "Of a file that is not UTF-8, such as windows-1252"),
      Field("quotes", &options.quotes, "Quotes enclose cells, even across lines"),
      Field("empty_rows", &options.empty_rows, "An empty row of a table is a row of missing cells"),
      Field("literal_na", &options.literal_na, "NA, null and the like are ids or levels"),
      Field("decimal", &options.decimal, "The decimal mark"),
      Field("date_order", &options.date_order, "How to read 03/04/2020"),
      Field("times_in", &options.times_in, "A log's numeric times: Unix, or a spreadsheet's days"),
      Field("log_columns", &options.log_columns,
            "A log's USER,ITEM[,VALUE[,TIME]] columns, by name or number"),
      Field("ignore_values", &options.ignore_values, "Leave out a log's values"),
      Field("text_columns", &options.text_columns, "Columns of a table to keep as text"),
      Field("label_column", &options.label_column,
            "Read a table of numbers as libsvm rows, with this column as the label")};
}

/// The rows of a libsvm file. Indices are kept as written, so that files agree with each other
/// whether they count from 0 or from 1. Each row's columns ascend.
struct LibsvmRows {
  SparseMatrix features;
  std::vector<float> labels;          ///< Each row's label; empty if the file has none.
  std::vector<std::int64_t> queries;  ///< Each row's `qid`; empty if the file has none.
  Ids column_names;                   ///< The features' names, if a table's header gave them.
  std::string label_name;             ///< That of a table's `label_column`.

  /// Renumbers the features so that those with these names come first, in this order. Does nothing
  /// unless both have names. Throws `InvalidInput`, which calls the rows `what`, if one is missing.
  void order_columns(const Ids& names, std::string_view what);
};

/// The rows of a libsvm file whose labels are lists, as in `3,17 0:1 5:.5`.
struct MultilabelRows {
  SparseMatrix features;
  SparseMatrix labels;  ///< A 1 for each of a row's labels, in the column of that number.
};

/// A file that is loaded once and can then be read in any way, which matters for standard input.
/// Copies share the content. A large file is mapped, and must not change while it is in use.
class DataFile {
 public:
  explicit DataFile(const std::filesystem::path& path, ReadOptions options = {});
  /// Takes all the batches of an Arrow C stream, without copying them, and releases the stream even
  /// if it throws. The last copy of this object releases the batches. A stream of plain arrays is
  /// one column. Several processes must all give the same rows.
  DataFile(ArrowArrayStream* stream, std::string name, ReadOptions options = {});

  /// What messages call it.
  const std::string& name() const;
  const ReadOptions& options() const;
  /// The same content under other options. Its text is decoded already, so `encoding` has no
  /// effect.
  DataFile with(ReadOptions options) const;

  /// The names of the user, item, value and time columns that `ratings` reads; empty for none.
  std::vector<std::string> log_columns() const;
  /// Whether the column's type is an integer, or categories of integers. A text file has no types.
  bool holds_integers(std::string_view column) const;
  /// Whether a header names a user and an item column, or `log_columns` does.
  bool is_rating_log() const;
  /// Whether the first rows hold `index:value` pairs, or `label_column` is set.
  bool is_libsvm() const;

  RatingLog ratings() const;           ///< As `read_ratings`.
  Table table() const;                 ///< As `read_table`.
  std::vector<float> weights() const;  ///< As `read_weights`.
  LogWeights log_weights() const;      ///< As `read_log_weights`.
  LibsvmRows libsvm() const;           ///< As `read_libsvm`.
  MultilabelRows multilabel() const;   ///< As `read_multilabel`.
  Ids ids() const;                     ///< As `read_ids`.
  RatingLog edges() const;             ///< The rows of `read_graph`, with each source as the user.

  /// As `libsvm`, but a table with names gives just the features in `only`, in that order, and a
  /// warning of its others. Throws `InvalidInput` if it lacks one. An empty list takes all.
  LibsvmRows libsvm(const Ids& only) const;

  /// As `weights`, for a share of `rows` rows of the data called `data_name`. Throws
  /// `InvalidInput` unless the file has a weight for each row of all the shares.
  std::vector<float> weights(std::int64_t rows, std::string_view data_name) const;
  /// Likewise for `log_weights`.
  LogWeights log_weights(std::int64_t rows, std::string_view data_name) const;

  /// Writes the rows of a log to two files with all their columns: to `held_out_path` where
  /// `held_out` is not 0, and the others to `kept_path`. `held_out` has one entry a row.
  void write_split(View<std::uint8_t> held_out, const std::filesystem::path& kept_path,
                   const std::filesystem::path& held_out_path) const;

 private:
  struct Content;
  std::shared_ptr<const Content> content_;
};

/// Reads a log of user, item, and optionally value and time. Every row is kept, in order, and ids
/// are numbered in order of first appearance. A missing cell is an error, unless its whole value or
/// time column is missing.
RatingLog read_ratings(const std::filesystem::path& path, const ReadOptions& options = {});

/// Reads a table. A column of numbers, or of dates (as Unix seconds), is a number column, and any
/// other is text. A stray word among numbers is an error: see `text_columns`.
Table read_table(const std::filesystem::path& path, const ReadOptions& options = {});

/// Reads the column named `weight`, or the only column. A missing or negative weight is an error.
std::vector<float> read_weights(const std::filesystem::path& path, const ReadOptions& options = {});

/// As `read_weights`, with the columns `user_weight` and `item_weight` if the file has them. One
/// that equals `weight` throughout is left empty.
LogWeights read_log_weights(const std::filesystem::path& path, const ReadOptions& options = {});

/// Reads a list of ids: one a line, or a column that a header names `id`, `user`, `item` or the
/// like. Repeats count once, and the list may be empty. Every process reads all of it.
Ids read_ids(const std::filesystem::path& path, const ReadOptions& options = {});

/// Reads lines of `label qid:N index:value ... # comment`. All rows have a label or none does, and
/// likewise a `qid`. Given `label_column`, it reads a table, whose other columns count from 0.
LibsvmRows read_libsvm(const std::filesystem::path& path, const ReadOptions& options = {});

/// Reads lines of `label,label,... index:value ...`, where a row may have no labels.
MultilabelRows read_multilabel(const std::filesystem::path& path, const ReadOptions& options = {});

/// Reads the features of users or of items: a table, which follows `encoder` or if that is null
/// `options`, or libsvm rows that have their ids for labels.
SideFeatures read_side_features(const std::filesystem::path& path,
                                const SideFeatureOptions& options = {},
                                const ReadOptions& reading = {},
                                const FeatureEncoder* encoder = nullptr);

/// The Unix time in seconds of an ISO 8601 time, a date in a usual spelling, or a Unix time in
/// seconds or milliseconds. With no zone it is UTC. Throws `InvalidInput` if `text` is none of
/// these, or if it is ambiguous under `order`.
std::int64_t parse_time(std::string_view text, DateOrder order = DateOrder::automatic);

/// Writes CSV under the header user,item,rating,time, less the columns that the log lacks. Numbers
/// have the fewest digits that read back the same, and text is never a spreadsheet formula.
void write_ratings(const std::filesystem::path& path, const RatingLog& log);
/// Writes CSV likewise, with `NA` for a missing cell.
void write_table(const std::filesystem::path& path, const Table& table);
/// Writes CSV of one column likewise.
void write_column(const std::filesystem::path& path, std::string_view name, View<float> values);
/// Writes CSV under the header weight,user_weight,item_weight. An empty side repeats `weights`.
void write_log_weights(const std::filesystem::path& path, const LogWeights& weights);

/// Writes a two-dimensional NumPy array of float32.
void write_npy(const std::filesystem::path& path, const MatrixView& matrix);
/// Writes a one-dimensional NumPy array of float32.
void write_npy(const std::filesystem::path& path, View<float> values);
/// Writes one id a line, as it is, with no header. Refuses an id that holds a line break.
void write_ids(const std::filesystem::path& path, const Ids& ids);

}  // namespace tare
