#include "models/unknown_rows.hpp"

#include <fmt/core.h>

#include "factors/factors.hpp"

namespace tare::detail {

void note_unknown_ids(Queue& queue, const DeviceRatings& rows, Predictions& predictions) {
  predictions.unknown_users = reduce(queue, rows.size(), kernels::CountUnknown{rows.users});
  predictions.unknown_items = reduce(queue, rows.size(), kernels::CountUnknown{rows.items});
  if (predictions.unknown_users + predictions.unknown_items == 0) return;
  predictions.warnings.push_back(fmt::format(
      "of {} rows, {} have a user and {} an item that the model has not seen; those count as "
      "average",
      rows.size(), predictions.unknown_users, predictions.unknown_items));
}

void note_unknown_features(Index unknown, Index entries, std::optional<std::int32_t> example,
                           Predictions& predictions) {
  predictions.unknown_features = unknown;
  if (unknown == 0) return;
  predictions.warnings.push_back(
      fmt::format("{} of {} entries have a feature that training never saw{}; they are ignored",
                  unknown, entries, example ? fmt::format(", such as {}", *example) : ""));
}

}  // namespace tare::detail
