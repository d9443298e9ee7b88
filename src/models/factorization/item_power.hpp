#pragma once

// Scales each pair's confidence by a power of its item's count: the number of users who have it.

#include <cstdint>
#include <vector>

#include "tare/view.hpp"

#include "core/device.hpp"

namespace tare::detail {

class ModelReader;
class ModelWriter;
class Team;
struct Entries;

struct ItemPower {
  ItemPower() = default;
  /// `item_counts` are on the host.
  ItemPower(float exponent, const Array<std::int32_t>& item_counts);

  /// count^power / mean. An item that no user has, or that is past the counts, counts as 1.
  float scale(std::int32_t item) const;
  /// Those of the first `items` items, or none if the power is 0.
  std::vector<float> scales(std::int32_t items) const;

  float power = 0;
  /// Of count^power over the training pairs, so that their scales average 1.
  float mean = 1;
  /// On the host. Empty if the power is 0.
  Array<std::int32_t> counts;
};

/// Each item's number of `pairs`, on the host. Collective.
Array<std::int32_t> count_items(Queue& queue, const Team& team, const Entries& pairs);

/// Multiplies each of `weights` by the scale of its key. Empty weights are all 1, and so are empty
/// scales.
void scale_by_item(Queue& queue, Span<const std::int32_t> keys, const std::vector<float>& scales,
                   Buffer<float>& weights);

void put_item_power(ModelWriter& file, const ItemPower& item_power);
/// A file without these sections has the power 0.
ItemPower get_item_power(const ModelReader& file, std::int32_t items);

}  // namespace tare::detail
