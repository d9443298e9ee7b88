#pragma once

#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "core/host_memory.hpp"
#include "runtime/span.hpp"

namespace tare::detail {

/// A column that many threads fill in place, roughly in order.
///
/// A vector zeroes what it grows by, on one thread. So this one grows as the pieces come, which
/// spreads the zeroing over the workers, and leaves it in the cache for their writes.
template <class T>
class GrowingColumn {
 public:
  GrowingColumn(int threads, kernels::Index room) { make_room(threads, values_, room); }

  /// Rows within the room. They never move.
  std::span<T> at(kernels::Index first, kernels::Index rows) {
    const std::scoped_lock lock(growing_);
    if (std::ssize(values_) < first + rows) values_.resize(first + rows);
    return {values_.data() + first, static_cast<std::size_t>(rows)};
  }

  std::vector<T> take(kernels::Index rows) && {
    values_.resize(rows);
    return std::move(values_);
  }

 private:
  std::mutex growing_;
  std::vector<T> values_;
};

}  // namespace tare::detail
