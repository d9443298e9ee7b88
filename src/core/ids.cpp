#include "tare/ids.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <functional>
#include <limits>
#include <utility>

#include "core/checks.hpp"
#include "core/host_memory.hpp"

namespace tare {
namespace {

constexpr std::int32_t kMostIds = std::numeric_limits<std::int32_t>::max();
constexpr std::size_t kLongestInlineId = 7;
constexpr std::uint64_t kHashedFlag = 1ULL << 63;

// A short id is its own key, length included, so that a lookup never touches the text.
std::uint64_t key_of(std::string_view name) {
  if (name.size() > kLongestInlineId) return std::hash<std::string_view>{}(name) | kHashedFlag;
  std::uint64_t key = name.size();
  for (const char byte : name) key = key << 8 | static_cast<unsigned char>(byte);
  return key;
}

}  // namespace

Ids Ids::numbered(std::int32_t count) {
  Ids ids;
  ids.reserve(count);
  detail::make_room(1, ids.ends_, std::max(count, 0));
  constexpr std::int32_t kBatch = 1024;
  std::array<std::array<char, 10>, kBatch> digits;
  std::vector<std::string_view> names;
  for (; ids.size() < count; names.clear()) {
    for (std::int32_t at = 0; at < std::min(kBatch, count - ids.size()); ++at) {
      char* first = digits[at].data();
      names.emplace_back(first, std::to_chars(first, first + 10, ids.size() + at).ptr);
    }
    ids.add_all(names);
  }
  return ids;
}

// Fibonacci hashing into a table whose size is a power of two.
std::size_t Ids::first_slot(std::uint64_t key) const {
  return key * 0x9e3779b97f4a7c15 >> (std::countl_zero(slots_.size()) + 1);
}

std::size_t Ids::find_slot(std::string_view name, std::uint64_t key) const {
  for (std::size_t at = first_slot(key);; at = (at + 1) & (slots_.size() - 1)) {
    const Slot& slot = slots_[at];
    if (slot.index == kUnknown) return at;
    if (slot.key == key && ((key & kHashedFlag) == 0 || this->name(slot.index) == name)) return at;
  }
}

// The table is kept at most half full.
void Ids::reserve(std::int32_t count) {
  const std::size_t capacity = std::bit_ceil(2 * static_cast<std::size_t>(std::max(count, 8)));
  if (capacity <= slots_.size()) return;
  std::vector<Slot> larger;
  detail::make_room(1, larger, capacity);
  larger.resize(capacity);
  for (const Slot& slot : std::exchange(slots_, std::move(larger))) {
    if (slot.index == kUnknown) continue;
    std::size_t at = first_slot(slot.key);
    while (slots_[at].index != kUnknown) at = (at + 1) & (capacity - 1);
    slots_[at] = slot;
  }
}

std::int32_t Ids::add(std::string_view name) { return add(name, key_of(name)); }

std::int32_t Ids::add(std::string_view name, std::uint64_t key) {
  if (2 * ends_.size() >= slots_.size()) reserve(std::min(size(), kMostIds - 1) + 1);
  Slot& slot = slots_[find_slot(name, key)];
  if (slot.index == kUnknown) {
    detail::require(size() < kMostIds, "there are more than {} distinct ids", kMostIds);
    text_.append(name);
    ends_.push_back(text_.size());
    slot = {key, size() - 1};
  }
  return slot.index;
}

// A lookup waits for its slot, and that of a long name then for an end and for the text. Each step
// is asked for by a whole group of names before any needs it, so the waits overlap.
std::vector<std::int32_t> Ids::add_all(std::span<const std::string_view> names) {
  constexpr std::size_t kGroup = 64;
  std::array<std::uint64_t, kGroup> keys;
  std::vector<std::int32_t> indices(names.size());
  reserve(1);
  for (std::size_t first = 0; first < names.size(); first += kGroup) {
    const std::size_t count = std::min(kGroup, names.size() - first);
    for (std::size_t at = 0; at < count; ++at) {
      keys[at] = key_of(names[first + at]);
      __builtin_prefetch(&slots_[first_slot(keys[at])]);
    }
    for (const bool text : {false, true}) {
      for (const std::uint64_t key : std::span(keys).first(count)) {
        const Slot& slot = slots_[first_slot(key)];
        if ((key & kHashedFlag) == 0 || slot.key != key) continue;
        const std::size_t* end = &ends_[slot.index];
        __builtin_prefetch(text ? static_cast<const void*>(&text_[*end - 1]) : end);
      }
    }
    for (std::size_t at = 0; at < count; ++at) {
      indices[first + at] = add(names[first + at], keys[at]);
    }
  }
  return indices;
}

std::int32_t Ids::find(std::string_view name) const {
  return slots_.empty() ? kUnknown : slots_[find_slot(name, key_of(name))].index;
}

std::string_view Ids::name(std::int32_t index) const {
  detail::require(index >= 0 && index < size(), "there is no id {} among {}", index, size());
  const std::size_t begin = index == 0 ? 0 : ends_[index - 1];
  return {text_.data() + begin, ends_[index] - begin};
}

std::vector<std::int32_t> Ids::indices_in(const Ids& other) const {
  std::vector<std::int32_t> indices(size());
  for (std::int32_t index = 0; index < size(); ++index) indices[index] = other.find(name(index));
  return indices;
}

}  // namespace tare
