#pragma once

// Readers and writers of files. docs/formats.md has the formats, the rules and the limits.
//
// A reader takes a path, or "-" for standard input, with or without gzip. Its time and memory are
// linear in the file's size, and its result does not depend on the thread count. It throws
// `InvalidInput` with the file, line and cause, `OutOfMemory` with the size that it needs, or
// `IoError`.
//
// A writer's file appears whole or not at all. It throws `InvalidInput` for a path that cannot be
// created or for malformed data, and `IoError`.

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
#include "tare/ids.hpp"
#include "tare/ratings.hpp"
#include "tare/sparse.hpp"
#include "tare/table.hpp"
#include "tare/view.hpp"

namespace TARE_API tare {

/// Whether one and a half is 1.5 or 1,5. The other mark may group thousands.
enum class DecimalMark { automatic, point, comma };

/// Whether 03/04/2020 is in April or in March.
enum class DateOrder { automatic, day_first, month_first };

/// Messages name each field by the program's flag for it: `date_order` is --date-order.
struct ReadOptions {
  /// Reader threads; 0 uses every core.
  int threads = 0;
  /// What stands between cells; detected if empty. " " stands for any run of spaces and tabs.
  std::string separator;
  /// Whether the first row names the columns; detected if unset.
  std::optional<bool> header;
  /// Columns of a table, by name or number from 1, to keep as text even if they look like numbers.
  /// Those that the file lacks are ignored.
  std::vector<std::string> text_columns;
  /// A log's user, item, and optionally value and time columns, by name or number from 1. An empty
  /// entry means that there is no such column. By default they are found by name or by position.
  std::vector<std::string> log_columns;
  /// Leaves out a log's values, for rows to predict, whose values may be missing.
  bool ignore_values = false;
  /// Lines to pass over at the top of a table or log; titles and comments are detected if unset.
  std::optional<std::int64_t> skip_lines;
  /// By default, whichever the file's numbers show.
  DecimalMark decimal = DecimalMark::automatic;
  /// By default, whichever the column's dates show.
  DateOrder date_order = DateOrder::automatic;
  /// Hears of each guess that could be wrong, on the calling thread. By default nobody does.
  std::function<void(const std::string&)> on_warning;
  /// The processes that read a log, a table or weights together. Each gets a consecutive share of
  /// the rows, with the ids and levels of the whole file. By default this process reads all.
  std::shared_ptr<Communicator> communicator;
};

/// The rows of a libsvm file. Indices are kept as written, so that files agree with each other
/// whether they count from 0 or from 1. Each row's columns ascend.
struct LibsvmRows {
  SparseMatrix features;
  std::vector<float> labels;          ///< Each row's label; empty if the file has none.
  std::vector<std::int64_t> queries;  ///< Each row's `qid`; empty if the file has none.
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

  /// Whether a header names a user and an item column, or `log_columns` does.
  bool is_rating_log() const;
  /// Whether the first rows hold `index:value` pairs.
  bool is_libsvm() const;

  RatingLog ratings() const;           ///< As `read_ratings`.
  Table table() const;                 ///< As `read_table`.
  std::vector<float> weights() const;  ///< As `read_weights`.
  LogWeights log_weights() const;      ///< As `read_log_weights`.
  LibsvmRows libsvm() const;           ///< As `read_libsvm`.
  MultilabelRows multilabel() const;   ///< As `read_multilabel`.

  /// Writes the rows of a log to two CSV files with all their columns: to `held_out_path` where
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

/// Reads lines of `label qid:N index:value ... # comment`. All rows have a label or none does, and
/// likewise a `qid`.
LibsvmRows read_libsvm(const std::filesystem::path& path, const ReadOptions& options = {});

/// Reads lines of `label,label,... index:value ...`, where a row may have no labels.
MultilabelRows read_multilabel(const std::filesystem::path& path, const ReadOptions& options = {});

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
