#include "models/factorization/item_power.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "adapt/decay.hpp"
#include "core/arrays.hpp"
#include "core/model_sections.hpp"
#include "models/factorization/row_decay.hpp"

namespace tare::detail {

ItemPower::ItemPower(float exponent, const Array<std::int32_t>& item_counts) : power(exponent) {
  if (power == 0) return;
  counts = item_counts;
  double pairs = 0;
  double total = 0;
  for (const std::int32_t count : counts.to_vector()) {
    pairs += count;
    total += count * std::pow(std::max(count, 1), double{power});
  }
  mean = static_cast<float>(total / pairs);
}

float ItemPower::scale(std::int32_t item) const {
  const std::int32_t count = item < counts.size() ? counts.data()[item] : 0;
  return static_cast<float>(std::pow(std::max(count, 1), double{power}) / mean);
}

std::vector<float> ItemPower::scales(std::int32_t items) const {
  std::vector<float> all(power == 0 ? 0 : items);
  for (std::int32_t item = 0; item < std::ssize(all); ++item) all[item] = scale(item);
  return all;
}

Array<std::int32_t> count_items(Queue& queue, const Team& team, const Entries& pairs) {
  const std::vector<Index> counts =
      download(queue, KeyTotals(queue, team, pairs.items, pairs.item_count).sums);
  return Array(std::vector<std::int32_t>(counts.begin(), counts.end()));
}

void scale_by_item(Queue& queue, Span<const std::int32_t> keys, const std::vector<float>& scales,
                   Buffer<float>& weights) {
  if (scales.empty()) return;
  if (weights.empty()) weights = ones(queue, keys.size());
  for_each(queue, weights.size(), kernels::ScaleByKey{keys, upload(queue, scales), weights});
}

void put_item_power(ModelWriter& file, const ItemPower& item_power) {
  if (item_power.power == 0) return;
  file.put_value("item_power.power", item_power.power);
  file.put_value("item_power.mean", item_power.mean);
  put_array(file, "item_power.counts", item_power.counts);
}

ItemPower get_item_power(const ModelReader& file, std::int32_t items) {
  ItemPower stored;
  if (!file.has("item_power.power")) return stored;
  stored.power = get_number<float>(file, "item_power.power");
  file.verify(std::abs(stored.power) <= 1, "item_power.power");
  stored.mean = get_positive<float>(file, "item_power.mean");
  auto counts = file.get<std::int32_t>("item_power.counts");
  file.verify(std::ssize(counts) <= items &&
                  std::ranges::all_of(counts, [](std::int32_t count) { return count >= 0; }),
              "item_power.counts");
  stored.counts = Array(std::move(counts));
  return stored;
}

}  // namespace tare::detail
