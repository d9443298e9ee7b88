#pragma once

#include <cstdint>

#include "weighting/binning/logs.hpp"

namespace tare::detail {

/// The coordinate un: how many of its user's rows in `log` come before each row, by day and then by
/// item. The days of `log` end at `last_day`. Collective.
LogValues::Values earlier_ratings(const LogRows& log, const LogRows& others,
                                  std::int32_t user_count, const IdSpace& items,
                                  std::int64_t last_day);

}  // namespace tare::detail
