#pragma once

// Rows to Arrow's C data interface.

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tare/arrow_abi.hpp"
#include "tare/ratings.hpp"
#include "tare/table.hpp"

#include "io/values.hpp"
#include "parallel/team.hpp"

namespace tare::detail {

enum class OutputType { f32, f64, i64, u64, microseconds, nanoseconds, text, bytes };

/// CSV has a use for the name alone.
struct OutputColumn {
  std::string name;
  OutputType type = OutputType::f32;
};

/// Whether the number would be spelled just so again, as 007 would not.
bool spells_int64(std::string_view text);

/// Integers if `as_integers` and every process's ids and `others` are such, as a reader of CSV
/// would find, and else text. Collective.
OutputType type_of_ids(const Team& team, const Ids& ids, bool as_integers = true,
                       std::span<const std::string> others = {});
inline OutputType type_of_ids(const Ids& ids, std::span<const std::string> others) {
  return type_of_ids(Team(), ids, true, others);
}
OutputColumn output_column(const Team& team, const Column& column, bool as_integers = true);

/// Those of a share, which is checked. `as_integers` gets the name of each text column. Collective.
using ColumnTest = std::function<bool(const std::string&)>;
std::vector<OutputColumn> columns_of(const Team& team, const Table& table,
                                     const ColumnTest& as_integers);
std::vector<OutputColumn> columns_of(const Team& team, const RatingLog& log,
                                     const ColumnTest& as_integers);

inline Index size_of(const Table& table) { return table.rows(); }
inline Index size_of(const RatingLog& log) { return log.size(); }

/// These give a row's cells to a `RowText` or to an `ArrowBatch`.
template <class Rows>
void add_cell(const Column& column, std::int64_t row, Rows& out) {
  if (column.type == ColumnType::number) return out.add_number(column.numbers[row]);
  const std::int32_t code = column.codes[row];
  const std::string_view level = code == kUnknown ? "" : column.levels.name(code);
  level.empty() ? out.add_missing() : out.add_text(level);
}

template <class Rows>
void add_cells(const Table& table, std::int64_t row, Rows& out) {
  for (const Column& column : table.columns) add_cell(column, row, out);
}

template <class Rows>
void add_cells(const RatingLog& log, std::int64_t row, Rows& out) {
  out.add_text(log.user_ids.name(log.users[row]));
  out.add_text(log.item_ids.name(log.items[row]));
  if (!log.values.empty()) out.add_number(log.values[row]);
  if (log.times.empty()) return;
  out.add_time(log.times[row],
               log.nanoseconds.size() == log.times.size() ? log.nanoseconds[row] : 0);
}

void export_schema(const std::vector<OutputColumn>& columns, ArrowSchema* out);

/// Builds Arrow's buffers from cells that come row by row. Each is converted to its column's type.
class ArrowBatch {
 public:
  explicit ArrowBatch(const std::vector<OutputColumn>& columns);

  /// An empty text is missing.
  void add_text(std::string_view cell);
  /// NaN is missing.
  void add_number(double number);
  void add_time(std::int64_t seconds, std::int32_t nanoseconds);
  void add_missing();

  Index rows() const { return rows_; }
  /// Whether it is between rows, and as large as a batch should be.
  bool is_full() const;
  /// Moves the rows to `out`, and starts again.
  void take(ArrowArray* out);

 private:
  struct Buffers {
    OutputType type;
    Index nulls = 0;
    std::vector<std::uint8_t> valid;
    std::vector<float> floats;
    std::vector<std::uint64_t> words;  // Values of 64 bits, or where each text ends.
    std::string text;
  };

  void finish_cell(bool valid);

  std::vector<Buffers> columns_;
  std::size_t next_ = 0;
  Index rows_ = 0;
};

}  // namespace tare::detail
