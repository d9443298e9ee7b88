#include "weighting/binning/sorted.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "binning/sorted.hpp"

namespace tare::detail {
namespace {

Index rounded_root(Index count) { return static_cast<Index>(std::sqrt(count)) + 1; }

// Undoes `ordered_key`.
template <class Real, class Key>
Real value_of_key(Key key) {
  constexpr Key kSign = Key{1} << (8 * sizeof(Key) - 1);
  return std::bit_cast<Real>((key & kSign) != 0 ? key ^ kSign : ~key);
}

}  // namespace

template <class Real>
template <class T>
SortedValues<Real>::SortedValues(const RowStream& rows, const Array<T>& values)
    : rows_(rows), keys_(rows.queue, rows.size()) {
  Queue& queue = rows.queue;
  std::vector<Key> samples;
  const auto sort_chunk = [&](const RowChunk& chunk) {
    const Span<Key> keys = chunk[keys_];
    for_each(queue, keys.size(), kernels::WriteSortKeys<T, Real>{chunk[values], keys});
    run(queue, kernels::SortByKey<Key>{keys, {}});
    runs_.emplace_back(keys_.data() + chunk.first(), keys.size(), keys_.memory());

    const Index step = rounded_root(keys.size());
    const Buffer<Key> picked(queue, keys.size() / step);
    for_each(queue, picked.size(), kernels::PickEvery<Key>{keys, step, picked});
    std::ranges::copy(download(queue, picked), std::back_inserter(samples));
  };
  rows.in_chunks({values, filled(keys_)}, sort_chunk, sizeof(Key) + 2 * sizeof(kernels::Position));
  choose_landmarks(samples);
}

template <class Real>
void SortedValues<Real>::choose_landmarks(const std::vector<Key>& own_samples) {
  std::vector<Key> samples = rows_.team.gather(own_samples);
  std::ranges::sort(samples);
  const Index step = std::max<Index>(std::ssize(samples) / rounded_root(rows_.total()), 1);
  landmarks_ = {1};  // No value has the keys 0 and 1.
  for (Index i = 0; i < std::ssize(samples); i += step) landmarks_.push_back(samples[i]);
  landmarks_.push_back(std::numeric_limits<Key>::max());
  landmarks_.erase(std::unique(landmarks_.begin(), landmarks_.end()), landmarks_.end());

  std::vector<Key> just_below = landmarks_;
  for (Key& key : just_below) --key;
  run_begins_ = counts_in_runs(just_below);
  run_ends_ = counts_in_runs(landmarks_);
  begins_ = totals_of(run_begins_, landmarks_.size());
  ends_ = totals_of(run_ends_, landmarks_.size());
}

template <class Real>
auto SortedValues<Real>::counts_in_runs(const std::vector<Key>& limits) const -> RunCounts {
  Queue& queue = rows_.queue;
  RunCounts counts;
  for (const View<Key>& run : runs_) {
    const Span<const Key> keys(run.data(), run.size());
    std::vector<Index>& own = counts.emplace_back(limits.size());
    if (run.memory() == Memory::host) {
      for (std::size_t i = 0; i < own.size(); ++i) own[i] = count_at_most(keys, limits[i]);
    } else {
      const Buffer<Index> found(queue, std::ssize(limits));
      for_each(queue, found.size(), kernels::CountKeys<Key>{keys, upload(queue, limits), found});
      own = download(queue, found);
    }
  }
  return counts;
}

template <class Real>
std::vector<Index> SortedValues<Real>::totals_of(const RunCounts& counts,
                                                 std::size_t limits) const {
  std::vector<Index> totals(limits);
  for (const std::vector<Index>& of_run : counts) {
    std::ranges::transform(totals, of_run, totals.begin(), std::plus());
  }
  rows_.team.sum_each(totals);
  return totals;
}

template <class Real>
std::vector<Index> SortedValues<Real>::counts_at_most(const std::vector<Real>& limits) const {
  std::vector<Key> keys;
  keys.reserve(limits.size());
  for (const Real limit : limits) keys.push_back(kernels::sort_key(limit));
  return totals_of(counts_in_runs(keys), keys.size());
}

template <class Real>
void SortedValues<Real>::load_gap(std::size_t next_landmark) {
  std::vector<Key> own;
  for (std::size_t r = 0; r < runs_.size(); ++r) {
    const Index first = run_ends_[r][next_landmark - 1];
    const Index count = run_begins_[r][next_landmark] - first;
    own.resize(own.size() + count);
    Key* to = own.data() + own.size() - count;
    if (runs_[r].memory() == Memory::host) {
      std::copy_n(runs_[r].data() + first, count, to);
    } else {
      rows_.queue.download(to, runs_[r].data() + first, count * sizeof(Key));
    }
  }
  gap_ = rows_.team.gather(own);
  if (!std::ranges::is_sorted(gap_)) std::ranges::sort(gap_);
  gap_end_ = next_landmark;
}

template <class Real>
Tie SortedValues<Real>::tie_at(Index rank) {
  const std::size_t next = std::ranges::upper_bound(ends_, rank) - ends_.begin();
  if (rank >= begins_[next]) {
    return {value_of_key<Real>(landmarks_[next]), begins_[next], ends_[next]};
  }
  if (gap_end_ != next) load_gap(next);
  const Index before = ends_[next - 1];
  const Key key = gap_[rank - before];
  const auto [first, last] = std::ranges::equal_range(gap_, key);
  return {value_of_key<Real>(key), before + (first - gap_.begin()), before + (last - gap_.begin())};
}

template class SortedValues<float>;
template class SortedValues<double>;
template SortedValues<float>::SortedValues(const RowStream&, const Array<float>&);
template SortedValues<double>::SortedValues(const RowStream&, const Array<double>&);
template SortedValues<double>::SortedValues(const RowStream&, const Array<std::int32_t>&);

}  // namespace tare::detail
