#include "parallel/distributor.hpp"

#include <algorithm>
#include <numeric>

#include "core/host_arrays.hpp"
#include "runtime/parallel.hpp"

namespace tare::detail {

Distributor::Distributor(const Team& team, Index rows, const Blocks& blocks, Index rounds,
                         int threads)
    : team_(team),
      rows_(rows),
      rounds_(rounds),
      threads_(threads),
      slices_(std::max<Index>(kernels::ceil_div(rows, kSliceRows), 1)) {
  kernels::parallel_tasks(threads, std::ssize(slices_), [&](Index number, int /*worker*/) {
    const Index first = number * kSliceRows;
    std::vector<std::int32_t> keys(std::min(kSliceRows, rows - first));
    blocks(first, keys);
    Slice& slice = slices_[number];
    slice.offsets.resize(team.count() * rounds + 1);
    for (const std::int32_t key : keys) {
      if (key != kStays) ++slice.offsets[key + 1];
    }
    std::partial_sum(slice.offsets.begin(), slice.offsets.end(), slice.offsets.begin());
    slice.rows.resize(slice.offsets.back());
    std::vector<std::uint32_t> next = slice.offsets;
    for (std::uint32_t row = 0; row < keys.size(); ++row) {
      if (keys[row] != kStays) slice.rows[next[keys[row]]++] = row;
    }
  });
}

Distributor::Distributor(const Team& team, const std::vector<Index>& counts)
    : team_(team), run_starts_(counts.size() + 1) {
  std::partial_sum(counts.begin(), counts.end(), run_starts_.begin() + 1);
}

std::span<const std::uint32_t> Distributor::rows_of(Index part, Index round) const {
  const Slice& slice = slices_[part % std::ssize(slices_)];
  const Index block = part / std::ssize(slices_) * rounds_ + round;
  return std::span(slice.rows).first(slice.offsets[block + 1]).subspan(slice.offsets[block]);
}

std::vector<Index> Distributor::part_starts(Index round) const {
  if (slices_.empty()) return run_starts_;
  std::vector<Index> starts(team_.count() * slices_.size() + 1);
  for (Index part = 0; part + 1 < std::ssize(starts); ++part) {
    starts[part + 1] = starts[part] + std::ssize(rows_of(part, round));
  }
  return starts;
}

std::vector<Index> Distributor::arrival_starts(Index round) const {
  const std::vector<Index> starts = part_starts(round);
  const Index parts = (std::ssize(starts) - 1) / team_.count();
  std::vector<Index> sent(team_.count());
  std::vector<std::span<const Index>> counts(team_.count());
  for (Index p = 0; p < team_.count(); ++p) {
    sent[p] = starts[(p + 1) * parts] - starts[p * parts];
    counts[p] = {&sent[p], 1};
  }
  const std::vector<Index> arrived = team_.exchange(counts);
  std::vector<Index> arrivals(arrived.size() + 1);
  std::partial_sum(arrived.begin(), arrived.end(), arrivals.begin() + 1);
  return arrivals;
}

void Distributor::for_each_part(Index round, const std::vector<Index>& starts,
                                const std::function<void(const Part&)>& body) const {
  kernels::parallel_tasks(threads_, std::ssize(starts) - 1, [&](Index part, int /*worker*/) {
    body({part % std::ssize(slices_) * kSliceRows, rows_of(part, round), starts[part]});
  });
}

// The ranges end at quantiles of a sample of the keys (Shi and Schaeffer 1992).
Distributor Distributor::by_ranges(const Team& team, std::span<const std::uint64_t> keys) {
  constexpr Index kSamplesPerProcess = 64;
  const Index processes = team.count();
  const Index stride = team.sum<Index>(std::ssize(keys)) / (kSamplesPerProcess * processes) + 1;
  std::vector<std::uint64_t> sample(kernels::ceil_div(std::ssize(keys), stride));
  for (Index i = 0; i < std::ssize(sample); ++i) sample[i] = keys[i * stride];
  sample = team.gather(sample);
  std::ranges::sort(sample);

  std::vector<Index> counts(processes);
  for (Index p = 1; p < processes && !keys.empty(); ++p) {
    const std::uint64_t next_range = sample[std::ssize(sample) * p / processes];
    counts[p - 1] = std::ranges::lower_bound(keys, next_range) - keys.begin();
    keys = keys.subspan(counts[p - 1]);
  }
  counts.back() = std::ssize(keys);
  return {team, counts};
}

std::vector<Index> places_among_all(const Team& team, const std::vector<std::uint64_t>& keys) {
  const Distributor distributor = Distributor::by_ranges(team, keys);
  const std::vector<std::uint64_t> arrived = distributor.send(keys);
  auto order = count_up<Index>(std::ssize(arrived));
  std::ranges::stable_sort(order, {}, [&](Index i) { return arrived[i]; });
  std::vector<Index> places(arrived.size());
  Index next = team.share(std::ssize(arrived)).first;
  for (const Index i : order) places[i] = next++;
  return distributor.reply(places);
}

}  // namespace tare::detail
