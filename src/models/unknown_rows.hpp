#pragma once

// What a model says of rows with something that its training never saw.

#include <cstdint>
#include <optional>

#include "tare/predictions.hpp"

#include "data/device_ratings.hpp"

namespace tare::detail {

/// Both set the counts of `predictions`, and warn if those are not 0.
void note_unknown_ids(Queue& queue, const DeviceRatings& rows, Predictions& predictions);
/// `example` is one of the unknown features, if the caller knows one.
void note_unknown_features(Index unknown, Index entries, std::optional<std::int32_t> example,
                           Predictions& predictions);

}  // namespace tare::detail
