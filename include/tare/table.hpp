#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tare/export.hpp"
#include "tare/ids.hpp"

namespace TARE_API tare {

/// Whether a column holds numbers, or the levels of a text.
enum class ColumnType { number, text };

/// One column of a table, on the host.
struct Column {
  std::string name;
  ColumnType type = ColumnType::number;
  std::vector<double> numbers;      ///< A number column's cells; NaN where one is missing.
  std::vector<std::int32_t> codes;  ///< A text column's cells, into `levels`; missing: `kUnknown`.
  Ids levels;                       ///< A text column's distinct values.
  bool is_index = false;            ///< It holds the row names that pandas and R write first.

  std::int64_t size() const {
    return static_cast<std::int64_t>(type == ColumnType::number ? numbers.size() : codes.size());
  }
  /// A cell's level, or its number in the fewest digits that read back the same; empty if missing.
  std::string text(std::int64_t row) const;
};

/// Named columns of equal length. Columns of a file with no header are named "1", "2", ...
struct Table {
  std::vector<Column> columns;

  std::int64_t rows() const { return columns.empty() ? 0 : columns.front().size(); }

  /// The column with this name (exactly, or else in any case) or this number from 1; or null.
  const Column* find(std::string_view name_or_number) const;
  /// As `find`, but throws `InvalidInput`, listing the columns, if there is none.
  const Column& at(std::string_view name_or_number) const;
};

}  // namespace tare
