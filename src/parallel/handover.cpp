#include "parallel/handover.hpp"

#include <algorithm>
#include <utility>

#include "core/host_arrays.hpp"

namespace tare::detail {

Handover::Handover(const Team& team, std::vector<Index> counts)
    : team_(team), sent_(std::move(counts)) {
  arrived_ = move_runs(sent_, std::vector<Index>(sent_.size(), 1), 1);
}

// The ranges end at quantiles of a sample of the keys (Shi and Schaeffer 1992).
Handover Handover::by_ranges(const Team& team, std::span<const std::uint64_t> keys) {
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
  return {team, std::move(counts)};
}

std::vector<Index> places_among_all(const Team& team, const std::vector<std::uint64_t>& keys) {
  const Handover handover = Handover::by_ranges(team, keys);
  const std::vector<std::uint64_t> arrived = handover.send(keys);
  auto order = count_up<Index>(std::ssize(arrived));
  std::ranges::stable_sort(order, {}, [&](Index i) { return arrived[i]; });
  std::vector<Index> places(arrived.size());
  Index next = team.share(std::ssize(arrived)).first;
  for (const Index i : order) places[i] = next++;
  return handover.reply(places);
}

}  // namespace tare::detail
