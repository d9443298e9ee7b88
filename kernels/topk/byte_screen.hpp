#pragma once

// Products of bytes are four times as fast as those of floats on a processor with AVX-512 VNNI.
// They bound each score closely enough to rule out nearly every item for a whole panel of queries.
//
// A row is step x (codes + errors), with no error above 1/2. In units of both steps, the product of
// two rows is then within (|codes|_1 + |other codes|_1) / 2 + rank / 4 of that of their codes.

#include <cstdint>
#include <vector>

#include "topk/topk.hpp"

namespace tare::kernels {

/// Rows in one byte a number, four to a word.
struct ByteRows {
  std::vector<std::int32_t> words;
  std::vector<std::int32_t> offsets;  ///< What each row adds to a product of codes to bound it.
  std::vector<float> steps;           ///< NaN for a row whose scores cannot be bounded.
};

inline constexpr Index kScreenQueries = 64;

/// The functions below need this to be true.
bool can_screen_in_bytes(const Queue& queue, const Search& search);

/// Up to `kScreenQueries` queries, one in each lane.
ByteRows code_queries(const Search& search, Index first, Index count);

void code_items(const Search& search, Index begin, Index end, ByteRows& items);

/// Lists in order those of the coded items, [begin, end), that may score above a query's threshold.
/// Returns their number. There are `kScreenQueries` thresholds.
Index screen_items(const Search& search, const ByteRows& queries, const float* thresholds,
                   const ByteRows& items, Index begin, Index end, std::int32_t* survivors);

}  // namespace tare::kernels
