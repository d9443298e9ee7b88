#pragma once

#include <string>
#include <vector>

#include "io/file_text.hpp"

namespace tare::detail {

inline constexpr Index kMostColumns = 1'000'000;
inline constexpr Index kLongestRow = 64 << 20;

/// What to make of a first row when the file gives no sign of whether it is a header.
enum class InDoubt { header, data };

/// The shape of a file of separated cells, found from its first rows.
struct Layout {
  std::string separator;
  bool has_header = false;
  std::vector<std::string> names;                ///< A column with no name has its number from 1.
  const char* body = nullptr;                    ///< Where the rows of data start.
  std::vector<std::vector<std::string>> sample;  ///< The first rows that have every column.
  std::vector<std::string> warnings;

  int width() const { return static_cast<int>(names.size()); }
  /// pandas and R put the rows' names in a first column that has no name.
  bool has_row_names() const {
    return has_header && width() > 1 && names[0] == "1" && names[1] != "2";
  }
};

Layout detect_layout(const FileText& text, InDoubt in_doubt);

inline void require_row_fits(const FileText& text, std::string_view row) {
  if (std::ssize(row) <= kLongestRow) return;
  text.refuse_at(row.data(), "the line is longer than the limit of {} MiB", kLongestRow >> 20);
}

}  // namespace tare::detail
