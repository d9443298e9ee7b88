#pragma once

// The fast way through a `FileText`: rows are cut 64 bytes at a time, with the checks afterwards,
// and a column of short cells is converted many to a vector.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/file_text.hpp"

// Compiles a function for AVX-512 and AVX2 too, and picks at load time, which TSan cannot survive.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__) && !defined(__clang__)
#define TARE_FOR_EACH_VECTOR_WIDTH \
  [[gnu::target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"), gnu::flatten]]
#else
#define TARE_FOR_EACH_VECTOR_WIDTH
#endif

namespace tare::detail {

/// A block of rows while a worker of a scan has it.
struct BlockVisit {
  Index number = 0;  ///< Its place among the blocks.
  int worker = 0;
};

/// The cells of consecutive rows, few enough to stay in cache while each column is converted. Each
/// worker refills its own, and the alignment keeps them off each other's cache lines.
struct alignas(64) Block : BlockVisit {
  int width = 0;
  std::vector<const char*> starts;  ///< Of each row in the file, for messages.

  const char* text = nullptr;         ///< In the file, or `copies`.
  std::vector<std::uint32_t> begins;  ///< Of each cell in `text`, row by row.
  std::vector<std::uint32_t> ends;
  std::string copies;  ///< The cells of unusual rows, which may differ from the file's bytes.

  Index rows() const { return std::ssize(starts); }

  std::string_view cell(Index row, int column) const {
    const Index at = row * width + column;
    return {text + begins[at], text + ends[at]};
  }
};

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

/// Writes each row's number if it has up to 15 characters, as in -12.5, and NaN if not. Returns
/// whether every row has.
bool read_short_decimals(const Block& block, int column, double* numbers);

/// Writes each row's number if it has up to 8 digits, has no leading zero and is below `limit`, and
/// `kUnknown` if not. Returns whether every row's has.
bool read_small_integers(const Block& block, int column, Index limit, std::int32_t* numbers);

}  // namespace tare::detail
