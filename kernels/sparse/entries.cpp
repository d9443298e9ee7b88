#include "sparse/entries.hpp"

#include "runtime/sort.hpp"

namespace tare::kernels {
namespace {

template <class Out, class Key>
Buffer<Out> distinct(Queue& queue, Span<Key> keys, int bits) {
  run(queue, SortByKey<Key>{keys, {}, bits});
  const Buffer<Index> places(queue, keys.size() + 1);
  for_each(queue, places.size(), MarkDistinct<Key>{keys, places});
  run(queue, ExclusiveScan{places});
  Buffer<Out> listed(queue, download_one(queue, places, keys.size()));
  for_each(queue, keys.size(), ListDistinct<Key, Out>{keys, places, listed});
  return listed;
}

}  // namespace

Buffer<std::int32_t> distinct_columns(Queue& queue, Span<const std::int32_t> columns) {
  const Buffer<std::uint32_t> keys(queue, columns.size());
  queue.copy(keys.data(), columns.data(), columns.bytes());
  return distinct<std::int32_t>(queue, keys, 31);
}

Buffer<std::uint64_t> distinct_keys(Queue& queue, Span<std::uint64_t> keys, int bits) {
  return distinct<std::uint64_t>(queue, keys, bits);
}

SparseBuffers select_rows(Queue& queue, const SparseSpan& matrix, Span<const std::int32_t> rows) {
  SparseBuffers selected{.offsets = {queue, rows.size() + 1}};
  for_each(queue, selected.offsets.size(), MeasureRows{matrix.offsets, rows, selected.offsets});
  run(queue, ExclusiveScan{selected.offsets});
  const Index entries = download_one(queue, selected.offsets, rows.size());
  selected.columns = {queue, entries};
  selected.values = {queue, entries};
  for_each(queue, entries,
           CopyEntries{matrix, rows, selected.offsets, selected.columns, selected.values});
  return selected;
}

}  // namespace tare::kernels
