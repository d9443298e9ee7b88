#pragma once

#include <cstdint>

#include "tare/ratings.hpp"

#include "core/device.hpp"
#include "parallel/team.hpp"
#include "runtime/reductions.hpp"
#include "sparse/sparse.hpp"
#include "vector/vector.hpp"

namespace tare::detail {

/// Training rows in a queue's memory, in any order. Empty `values` or `weights` are all 1.
struct Entries {
  Span<const std::int32_t> users;
  Span<const std::int32_t> items;
  Span<const float> values;
  Span<const float> weights;
  std::int32_t user_count = 0;
  std::int32_t item_count = 0;

  Index size() const { return users.size(); }
  Entries transposed() const { return {items, users, values, weights, item_count, user_count}; }
};

/// Entries that own their arrays.
struct EntryBuffers {
  Buffer<std::int32_t> users;
  Buffer<std::int32_t> items;
  Buffer<float> values;
  Buffer<float> weights;
  std::int32_t user_count = 0;
  std::int32_t item_count = 0;

  Entries entries() const { return {users, items, values, weights, user_count, item_count}; }
};

/// The values at these positions. No values give none.
template <class T>
Buffer<T> gathered(Queue& queue, Span<const T> values, Span<const kernels::Position> positions) {
  Buffer<T> out(queue, values.empty() ? 0 : positions.size());
  for_each(queue, out.size(), kernels::Gather<T>{values, positions, out});
  return out;
}

/// The entries at these positions.
EntryBuffers select_entries(Queue& queue, const Entries& entries,
                            Span<const kernels::Position> positions);

/// Over the entries of all processes.
double total_weight(Queue& queue, const Entries& entries, const Team& team = Team());
kernels::Extent weight_range_of(Queue& queue, const Entries& entries, const Team& team = Team());

/// Extends a fingerprint by the entries of all processes, however they are shared.
std::uint64_t fingerprint_of(Queue& queue, const Entries& entries, std::uint64_t print,
                             const Team& team = Team());
/// Likewise by an array.
std::uint64_t fingerprint_of(Queue& queue, Span<const float> values, std::uint64_t print,
                             const Team& team);

/// The entries as a log with no text ids.
RatingsView log_of(const Queue& queue, const Entries& entries);

}  // namespace tare::detail
