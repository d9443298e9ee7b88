// A radix sort from the top digit down. After the first digit or two a bucket fits the cache, and a
// few rows need no more digits, however long their keys are.

#include "runtime/sort.hpp"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "runtime/buffer.hpp"
#include "runtime/parallel.hpp"

namespace tare::kernels {
namespace {

constexpr int kWidestDigit = 11;        // 2,048 write streams still fit the L2 cache.
constexpr Index kCachedRows = 1 << 15;  // These fit it whole, and take a bucket a row.
constexpr Index kInsertedRows = 48;

template <class Key>
struct KeyedRows {
  Key* keys;
  Position* values;  // May be null.

  KeyedRows after(Index rows) const {
    return {keys + rows, values == nullptr ? nullptr : values + rows};
  }
};

// An insertion sort. `to` may be `from`.
template <class Key>
void insert_rows(KeyedRows<Key> from, KeyedRows<Key> to, Index rows) {
  const bool paired = from.values != nullptr;
  for (Index i = 0; i < rows; ++i) {
    const Key key = from.keys[i];
    const Position value = paired ? from.values[i] : 0;
    Index place = i;
    for (; place > 0 && to.keys[place - 1] > key; --place) {
      to.keys[place] = to.keys[place - 1];
      if (paired) to.values[place] = to.values[place - 1];
    }
    to.keys[place] = key;
    if (paired) to.values[place] = value;
  }
}

template <class Key>
void copy_keyed_rows(int threads, KeyedRows<Key> from, KeyedRows<Key> to, Index rows) {
  parallel_copy(threads, to.keys, from.keys, rows * sizeof(Key));
  if (to.values != nullptr) parallel_copy(threads, to.values, from.values, rows * sizeof(Position));
}

Index rows_per_slice(int threads, Index rows) {
  return std::max(kCachedRows, ceil_div(rows, threads));
}

// The bits in which some keys differ. Unlike their least and greatest, this vectorises everywhere.
template <class Key>
Key differing_bits(int threads, const Key* keys, Index rows) {
  const Index grain = rows_per_slice(threads, rows);
  std::vector<Key> parts(ceil_div(rows, grain));
  parallel_ranges(threads, rows, grain, [&](Index begin, Index end) {
    Key bits = 0;
    for (Index i = begin; i < end; ++i) bits |= keys[i] ^ keys[0];
    parts[begin / grain] = bits;
  });
  Key bits = 0;
  for (const Key part : parts) bits |= part;
  return bits;
}

// One stable counting pass on the digit at `shift`. Each task owns a slice of every bucket. Returns
// where each bucket ends.
template <class Key>
std::vector<Position> scatter_by_digit(int threads, KeyedRows<Key> from, KeyedRows<Key> to,
                                       Index rows, int shift, int digit_bits) {
  const Index buckets = Index{1} << digit_bits;
  const Index grain = rows_per_slice(threads, rows);
  const Index tasks = ceil_div(rows, grain);
  const auto digit = [=](Key key) { return static_cast<Index>(key >> shift) & (buckets - 1); };

  std::vector<Position> cursors(tasks * buckets);
  parallel_ranges(threads, rows, grain, [=, all = cursors.data()](Index begin, Index end) {
    Position* counts = all + begin / grain * buckets;
    const auto digit_of = digit;
    for (Index i = begin; i < end; ++i) ++counts[digit_of(from.keys[i])];
  });
  Position next = 0;
  for (Index bucket = 0; bucket < buckets; ++bucket) {
    for (Index task = 0; task < tasks; ++task) {
      next += std::exchange(cursors[task * buckets + bucket], next);
    }
  }
  parallel_ranges(threads, rows, grain, [=, all = cursors.data()](Index begin, Index end) {
    Position* cursor = all + begin / grain * buckets;
    const auto digit_of = digit;
    for (Index i = begin; i < end; ++i) {
      const Key key = from.keys[i];
      const Position place = cursor[digit_of(key)]++;
      to.keys[place] = key;
      if (to.values != nullptr) to.values[place] = from.values[i];
    }
  });
  cursors.erase(cursors.begin(), cursors.end() - buckets);
  return cursors;
}

// Sorts the rows of `from`, which end in `spare` if `moves`, and otherwise where they are.
template <class Key>
void sort_keyed_rows(int threads, KeyedRows<Key> from, KeyedRows<Key> spare, Index rows,
                     bool moves) {
  if (rows <= kInsertedRows) return insert_rows(from, moves ? spare : from, rows);
  const Key differing = differing_bits(threads, from.keys, rows);
  if (differing == 0) return copy_keyed_rows(threads, from, spare, moves ? rows : 0);
  const auto top = static_cast<int>(std::bit_width(differing));
  const int left = top - std::countr_zero(differing);
  const auto row_bits = static_cast<int>(std::bit_width(static_cast<Position>(rows)));
  const auto even_bits = static_cast<int>(ceil_div(left, ceil_div(left, kWidestDigit)));
  const int digit_bits = rows <= kCachedRows ? std::min(left, row_bits) : even_bits;
  const std::vector<Position> ends =
      scatter_by_digit(threads, from, spare, rows, top - digit_bits, digit_bits);
  if (digit_bits == left) return copy_keyed_rows(threads, spare, from, moves ? 0 : rows);

  // A bucket that would keep the other threads waiting is sorted by all of them.
  const Index most_for_one = std::max(4 * kCachedRows, rows / (2 * threads));
  const auto begin_of = [&](Index bucket) { return bucket == 0 ? 0 : Index{ends[bucket - 1]}; };
  const auto sort_bucket = [&](int workers, Index begin, Index end) {
    sort_keyed_rows(workers, spare.after(begin), from.after(begin), end - begin, !moves);
  };
  const Index buckets = std::ssize(ends);
  const Index grain = ceil_div(buckets, ceil_div(rows, kCachedRows));
  parallel_ranges(threads, buckets, grain, [&](Index first, Index last) {
    // Small buckets in a row take one insertion sort, as no row leaves its own.
    Index done = begin_of(first);
    const auto insert_up_to = [&](Index end) {
      insert_rows(spare.after(done), (moves ? spare : from).after(done), end - done);
    };
    for (Index bucket = first, begin = done; bucket < last; begin = ends[bucket++]) {
      if (ends[bucket] - begin <= kInsertedRows) continue;
      insert_up_to(begin);
      done = ends[bucket];
      if (done - begin <= most_for_one) sort_bucket(1, begin, done);
    }
    insert_up_to(ends[last - 1]);
  });
  for (Index bucket = 0; bucket < buckets && rows > most_for_one; ++bucket) {
    const Index begin = begin_of(bucket);
    if (ends[bucket] - begin > most_for_one) sort_bucket(threads, begin, ends[bucket]);
  }
}

}  // namespace

template <class Key>
void SortByKey<Key>::on_cpu(Queue& queue) const {
  // Logs often come sorted by user already.
  if (std::is_sorted(keys.data(), keys.data() + keys.size())) return;
  const Buffer<Key> spare_keys(queue, keys.size());
  const Buffer<Position> spare_values(queue, values.size());
  const bool paired = !values.empty();
  sort_keyed_rows<Key>(queue.threads(), {keys.data(), paired ? values.data() : nullptr},
                       {spare_keys.data(), paired ? spare_values.data() : nullptr}, keys.size(),
                       /*moves=*/false);
}

template void SortByKey<std::uint32_t>::on_cpu(Queue&) const;
template void SortByKey<std::uint64_t>::on_cpu(Queue&) const;

void ExclusiveScan::on_cpu(Queue& /*queue*/) const {
  Index total = 0;
  for (Index i = 0; i < values.size(); ++i) total += std::exchange(values[i], total);
}

}  // namespace tare::kernels
