#pragma once

// The fast way through lines of a `FileText`: 64 bytes at a time, with the checks afterwards.

#include <string_view>

#include "io/block.hpp"

namespace tare::detail {

/// How often the bytes that shape rows occur in a text.
struct Census {
  Index line_ends = 0;
  Index quotes = 0;
  Index blanks = 0;  ///< Spaces and control codes, other than line ends and the separator.
};

Census take_census(std::string_view text, std::string_view separator);

/// Fills a block, whose `width` is set, with one row for each of `lines`. A cell may be padded, or
/// be in quotes that hold no separator, quote or line break. Returns false, with the block in no
/// useful state, if a row is unusual in any other way: a `RowReader` then decides.
bool cut_plain_rows(std::string_view lines, const Census& census, std::string_view separator,
                    Block& block);

}  // namespace tare::detail
