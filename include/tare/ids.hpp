#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tare/export.hpp"

namespace TARE_API tare {

/// The index of a user, item or level that is not known.
inline constexpr std::int32_t kUnknown = -1;

/// Numbers text ids from 0, in order of first appearance. Ids are bytes: "007" and "7" differ.
/// Lookups take constant time, and the const methods may be called from many threads.
class Ids {
 public:
  /// The ids "0", "1", ... for data that has indices alone.
  static Ids numbered(std::int32_t count);

  /// The index of `name`, which is added if it is new. Throws `InvalidInput` past 2^31 - 1 ids.
  std::int32_t add(std::string_view name);
  /// As `add` for each name in turn, and several times as fast once the ids outgrow the cache.
  std::vector<std::int32_t> add_all(std::span<const std::string_view> names);
  /// Makes room for `count` ids in all.
  void reserve(std::int32_t count);
  /// The index of `name`, or `kUnknown`.
  std::int32_t find(std::string_view name) const;
  /// The id at `index`, valid until the next `add`. Throws `InvalidInput` if out of range.
  std::string_view name(std::int32_t index) const;
  /// For each of these ids, its index in `other`, or `kUnknown`.
  std::vector<std::int32_t> indices_in(const Ids& other) const;

  std::int32_t size() const { return static_cast<std::int32_t>(ends_.size()); }
  bool empty() const { return ends_.empty(); }

  friend bool operator==(const Ids& a, const Ids& b) {
    return a.ends_ == b.ends_ && a.text_ == b.text_;
  }

 private:
  struct Slot {
    std::uint64_t key = 0;
    std::int32_t index = kUnknown;
  };

  std::size_t first_slot(std::uint64_t key) const;
  std::size_t find_slot(std::string_view name, std::uint64_t key) const;
  std::int32_t add(std::string_view name, std::uint64_t key);

  std::string text_;
  std::vector<std::size_t> ends_;
  std::vector<Slot> slots_;
};

/// One entry of a ranked list: an item, a user or a word.
struct Scored {
  std::string id;
  std::int32_t index = kUnknown;  ///< Among the `Ids` that were ranked.
  float score = 0;
};

}  // namespace tare
