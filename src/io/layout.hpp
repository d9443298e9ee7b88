#pragma once

// The one rule for every file of separated cells. A reading is taken if it explains the first rows,
// header included, and no other does. If two do, the layout is in doubt.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/file_text.hpp"

namespace tare::detail {

inline constexpr Index kMostColumns = 1'000'000;
inline constexpr Index kLongestRow = 64 << 20;

/// What a file is wanted as, which rules some readings out. Margins and features are tables.
enum class Kind { table, weights, ids, log, edges };

inline bool holds_pairs(Kind kind) { return kind == Kind::log || kind == Kind::edges; }

/// The shape of a file, found from its first rows.
struct Layout {
  Kind kind = Kind::table;
  std::string separator;
  bool has_header = false;
  std::vector<std::string> names;  ///< A column with no name has its number from 1.
  int index_columns = 0;           ///< The first ones, where pandas and R name the rows.
  const char* body = nullptr;      ///< Where the rows of data start.
  const char* end = nullptr;       ///< Only empty rows follow.
  std::vector<std::vector<std::string>> sample;  ///< The first rows that have every column.
  std::string doubt;  ///< If not empty, the two readings and the field that settles them.

  int width() const { return static_cast<int>(names.size()); }
  /// Gives each column a name of its own, and finds the `index_columns`.
  void finish_names();
  /// Whether the first column holds `first`, `first` + 1 and so on.
  bool counts_rows_from(Index first) const;
};

Layout detect_layout(const FileText& text, Kind kind);

inline void require_row_fits(const FileText& text, std::string_view row) {
  if (std::ssize(row) <= kLongestRow) return;
  text.refuse_at(row.data(), "the line is longer than the limit of {} MiB", kLongestRow >> 20);
}

// The steps of `detect_layout`.

struct SampleRow {
  SampleRow(const FileText& text, const char* at, std::string_view separator);

  const char* start;
  const char* next;
  std::vector<std::string> cells;
  Index filled;  ///< The cells up to the last that is not empty.

  Index size() const { return std::ssize(cells); }
};

using SampleRows = std::span<const SampleRow>;

/// The first rows that are not empty.
std::vector<SampleRow> read_sample(const FileText& text, const char* top,
                                   std::string_view separator);

/// The commonest number of cells in a row. A tie goes to the earliest that is more than 1.
Index usual_size(SampleRows rows);

/// Sets the layout's separator, and its doubt if there is one.
void detect_separator(const FileText& text, const char* top, Layout& layout);

}  // namespace tare::detail
