#include "sparse/grouped_rows.hpp"

#include <algorithm>
#include <utility>

#include "sparse/sparse.hpp"
#include "vector/vector.hpp"

namespace tare::kernels {
namespace {

template <class T>
Buffer<T> permuted(Queue& queue, Span<const T> values, Span<const Position> order) {
  Buffer<T> out(queue, values.size());
  for_each(queue, out.size(), Gather<T>{values, order, out});
  return out;
}

// Writes entries [begin, end), each at the cursor of its key. Nearly every store misses the cache,
// so the lines are asked for ahead.
template <bool Values, bool Weights>
void scatter(const GroupEntries job, Index begin, Index end, Position* cursors,
             const GroupedRows& out) {
  constexpr Index kAhead = 16;
  const WeightedRows from = job.entries;
  std::int32_t* const columns = out.columns.data();
  float* const values = out.values.data();
  float* const weights = out.weights.data();
  const auto move = [&](Index e, std::int32_t column) {
    if (e + 2 * kAhead < end) {
      __builtin_prefetch(cursors + job.keys[e + 2 * kAhead], 1);
      const Position next = cursors[job.keys[e + kAhead]];
      __builtin_prefetch(columns + next, 1);
      if constexpr (Values) __builtin_prefetch(values + next, 1);
      if constexpr (Weights) __builtin_prefetch(weights + next, 1);
    }
    const Position place = cursors[job.keys[e]]++;
    columns[place] = column;
    if constexpr (Values) values[place] = from.values[e];
    if constexpr (Weights) weights[place] = from.weights[e];
  };
  if (from.offsets.empty()) {
    for (Index e = begin; e < end; ++e) move(e, from.columns[e]);
    return;
  }
  for (Index row = count_at_most(from.offsets, begin) - 1, e = begin; e < end; ++row) {
    const Index row_end = std::min(from.offsets[row + 1], end);
    for (; e < row_end; ++e) move(e, static_cast<std::int32_t>(row));
  }
}

}  // namespace

// Each task takes a range of the entries, and owns a slice of every row.
GroupedRows GroupEntries::on_cpu(Queue& queue) const {
  constexpr Index kFewestEntriesPerTask = 1 << 15;
  const Index size = keys.size();
  require_sortable(size);
  // A task has a cursor for each key, so it takes at least as many entries.
  const Index grain =
      std::max({kFewestEntriesPerTask, Index{key_count}, ceil_div(size, queue.threads())});
  const Index tasks = ceil_div(size, grain);
  const Buffer<Position> storage = zeros<Position>(queue, tasks * key_count);
  const MatrixSpan<Position> cursors{storage.data(), tasks, key_count, key_count};
  parallel_ranges(queue.threads(), size, grain, [&](Index begin, Index end) {
    Position* counts = cursors.row(begin / grain);
    for (Index e = begin; e < end; ++e) ++counts[keys[e]];
  });

  GroupedRows out{{queue, Index{key_count} + 1},
                  {queue, size},
                  {queue, entries.values.size()},
                  {queue, entries.weights.size()}};
  Position next = 0;
  for (Index key = 0; key < key_count; ++key) {
    out.offsets[key] = next;
    for (Index task = 0; task < tasks; ++task) next += std::exchange(cursors(task, key), next);
  }
  out.offsets[key_count] = size;

  const auto write = out.values.empty()
                         ? (out.weights.empty() ? scatter<false, false> : scatter<false, true>)
                         : (out.weights.empty() ? scatter<true, false> : scatter<true, true>);
  parallel_ranges(queue.threads(), size, grain, [&](Index begin, Index end) {
    write(*this, begin, end, cursors.row(begin / grain), out);
  });
  return out;
}

GroupedRows GroupEntries::on_gpu(Queue& queue) const {
  Groups groups = group_by(queue, keys, key_count);
  GroupedRows out{.offsets = std::move(groups.offsets),
                  .values = permuted(queue, entries.values, groups.order),
                  .weights = permuted(queue, entries.weights, groups.order)};
  if (entries.offsets.empty()) {
    out.columns = permuted(queue, entries.columns, groups.order);
  } else {
    out.columns = {queue, keys.size()};
    for_each(queue, keys.size(), GatherEntryRows{entries.offsets, groups.order, out.columns});
  }
  return out;
}

// Most logs that are out of order show it at once.
bool in_order(Queue& queue, const CountOutOfOrder& entries) {
  const Index neighbours = entries.rows.size() - 1;
  if (neighbours <= 0) return true;
  if (neighbours > kElementsPerTask && reduce(queue, kElementsPerTask, entries) > 0) return false;
  return reduce(queue, neighbours, entries) == 0;
}

}  // namespace tare::kernels
