#pragma once

#include <cstdint>

#include "tare/ratings.hpp"

namespace tare::cli {

/// About 100,000 made-up star ratings over two years. As in real logs, a few users and items have
/// most of the rows, and users come and go. Drift is planted: in each user's taste and
/// generosity, and in each item's appeal.
RatingLog generate_log(std::uint64_t seed);

}  // namespace tare::cli
