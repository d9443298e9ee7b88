#pragma once

#include <algorithm>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "core/host_memory.hpp"
#include "io/sheet.hpp"

namespace tare::detail {

/// A column that the workers of a scan fill in place.
///
/// A vector zeroes what it grows by, on one thread. So this one grows as the blocks come, which
/// spreads the zeroing over the workers, and leaves it in the cache for their writes.
template <class T>
class Slots {
 public:
  explicit Slots(const Sheet& sheet) : sheet_(sheet) {
    make_room(sheet.text().threads(), values_, sheet.slots());
  }

  /// The rows of a block that a scan has cut. They never move.
  std::span<T> of(Index block) {
    const Index first = sheet_.first_slot(block);
    const Index rows = sheet_.rows_in(block);
    const std::scoped_lock lock(growing_);
    if (std::ssize(values_) < first + rows) values_.resize(first + rows);
    return {values_.data() + first, static_cast<std::size_t>(rows)};
  }

  /// After a scan: the rows, without the slots that empty lines left unused.
  std::vector<T> rows() && {
    T* to = values_.data();
    for (Index block = 0; block < sheet_.blocks(); ++block) {
      const std::span<T> from = of(block);
      to = from.data() == to ? to + from.size() : std::ranges::copy(from, to).out;
    }
    values_.resize(to - values_.data());
    return std::move(values_);
  }

 private:
  const Sheet& sheet_;
  std::mutex growing_;
  std::vector<T> values_;
};

}  // namespace tare::detail
