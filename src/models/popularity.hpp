#pragma once

// What is popular now: the list for a user of whom a model knows nothing.

#include <cstdint>
#include <vector>

#include "data/device_ratings.hpp"

namespace tare::detail {

class ModelReader;
class ModelWriter;

/// Each item's rows, of which one that is `half_life` older than `now` counts half.
struct Popularity {
  Popularity() = default;
  explicit Popularity(std::vector<float> item_counts);

  Array<float> counts;        ///< For a model's first items. Any others have 0.
  Array<std::int32_t> order;  ///< Those items, by falling count.
  double total = 0;
  double now = 0;
  double half_life = 0;  ///< In the unit of the times; 0 if all rows count alike.
  bool guessed = false;  ///< From a model's other parts, and so not stored.
};

/// Counts the rows of a checked log whose value and weight are positive, for a model's `items`. The
/// half-life is the span of the latest quarter of the rows. With `earlier`, whose items are the
/// first of `items`, the rows are added to that. Collective.
Popularity count_popularity(Context& context, const RatingsView& log, View<float> weights,
                            const IdSpace& items, const Popularity& earlier = {});

void put_popularity(ModelWriter& file, const Popularity& popularity);
/// It has no counts if the file has none.
Popularity get_popularity(const ModelReader& file, std::int32_t item_count);

}  // namespace tare::detail
