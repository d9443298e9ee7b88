#pragma once

// Converts a column of short cells with no branches, many cells to a vector. Lengths vary from row
// to row, so a loop over characters would mostly pay for mispredictions.

#include <cstdint>

#include "io/block.hpp"

namespace tare::detail {

/// Writes each row's number if it has up to 15 characters, as in -12.5, and NaN if not. Returns
/// whether every row has.
bool read_short_decimals(const Block& block, int column, double* numbers);

/// Writes each row's number if it has up to 8 digits, has no leading zero and is below `limit`, and
/// `kUnknown` if not. Returns whether every row's has.
bool read_small_integers(const Block& block, int column, Index limit, std::int32_t* numbers);

}  // namespace tare::detail
