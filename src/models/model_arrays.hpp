#pragma once

// The sections that the files of factor models and of factorization machines share.

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "core/model_sections.hpp"

namespace tare::detail {

/// The range that predictions are clipped to, from and to `low` and `high`. Either may be infinite.
template <class Clipped>
void put_range(ModelWriter& file, const Clipped& clipped) {
  file.put("range", std::vector{clipped.low, clipped.high});
}

template <class Clipped>
void get_range(const ModelReader& file, Clipped& clipped) {
  constexpr float kUnbounded = std::numeric_limits<float>::infinity();
  const std::vector<float> range = file.get<float>("range", 2);
  file.verify(range[0] <= range[1] && range[0] < kUnbounded && range[1] > -kUnbounded, "range");
  clipped.low = range[0];
  clipped.high = range[1];
}

/// Each user's training items, from and to a model's `seen_offsets` and `seen_items`.
template <class Model>
void put_seen(ModelWriter& file, const Model& model) {
  if (model.seen_offsets.empty()) return;
  put_array(file, "seen.offsets", model.seen_offsets);
  put_array(file, "seen.items", model.seen_items);
}

/// Keeps the items of some `users`, and gives the others none. Returns where those lie among all.
template <class Model>
SectionPart get_seen(const ModelReader& file, const SectionPart& users, std::int32_t item_count,
                     Model& model) {
  if (!file.has("seen.offsets")) return {};
  auto offsets = file.get<std::int64_t>("seen.offsets", users.total + 1);
  file.verify(offsets.front() == 0 && std::ranges::is_sorted(offsets), "seen.offsets");
  const std::int64_t first = offsets[users.first];
  const SectionPart part{first, offsets[users.first + users.size] - first, offsets.back()};
  auto items = get_part<std::int32_t>(file, "seen.items", part);
  for (std::int64_t& offset : offsets)
    offset = std::clamp<std::int64_t>(offset - first, 0, part.size);
  for (std::size_t user = 0; user + 1 < offsets.size(); ++user) {
    const std::span seen(items.begin() + offsets[user], items.begin() + offsets[user + 1]);
    file.verify(seen.empty() ||
                    (seen.front() >= 0 && seen.back() < item_count && std::ranges::is_sorted(seen)),
                "seen.items");
  }
  model.seen_offsets = Array(std::move(offsets));
  model.seen_items = Array(std::move(items));
  return part;
}

}  // namespace tare::detail
