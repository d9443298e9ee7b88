#include "models/popularity.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/arrays.hpp"
#include "core/host_arrays.hpp"
#include "core/model_sections.hpp"
#include "data/log_checks.hpp"
#include "histogram/tally.hpp"
#include "parallel/team.hpp"
#include "topk/popular.hpp"

namespace tare::detail {
namespace {

/// The times of evenly spaced rows, ascending: the same however the log is shared.
std::vector<std::int64_t> sample_times(Queue& queue, const Team& team,
                                       Span<const std::int64_t> times) {
  constexpr Index kMostSamples = 4096;
  const Share share = team.share(times.size());
  const Index samples = std::min(share.total, kMostSamples);
  std::vector<Index> rows;
  for (Index sample = 0; sample < samples; ++sample) {
    const Index row = sample * share.total / samples - share.first;
    if (row >= 0 && row < share.size) rows.push_back(row);
  }
  const Buffer<std::int64_t> picked(queue, std::ssize(rows));
  for_each(queue, picked.size(), kernels::PickTimes{times, upload(queue, rows), picked});
  std::vector<std::int64_t> all = team.gather(download(queue, picked));
  std::ranges::sort(all);
  return all;
}

/// Now and the half-life. The last few times are passed over, as they may be slips.
std::pair<double, double> clock_of(const std::vector<std::int64_t>& sample) {
  if (sample.empty()) return {};
  const std::int64_t now = sample[sample.size() - 1 - sample.size() / 200];
  const auto earlier =
      static_cast<std::size_t>(std::ranges::lower_bound(sample, now) - sample.begin());
  const std::int64_t start =
      earlier == 0 ? now : sample[std::min(sample.size() * 3 / 4, earlier - 1)];
  return {static_cast<double>(now), static_cast<double>(now) - static_cast<double>(start)};
}

/// In fixed point, so that the sums do not depend on the threads or the processes.
std::vector<double> sum_recent_rows(Queue& queue, const Team& team, const RatingsView& log,
                                    View<float> weights, double now, double half_life) {
  constexpr float kUnit = 0x1p24F;
  constexpr std::size_t kMostBytes = 64 << 20;
  constexpr Index kBytesPerRow = 24;
  const Buffer<Index> sums = kernels::zeros<Index>(queue, log.item_count);
  const Index step = slice_size(queue, kBytesPerRow, kMostBytes);
  const Buffer<float> amounts(queue, std::min(step, log.size()));
  for (Index first = 0; first < log.size(); first += step) {
    const Index rows = std::min(step, log.size() - first);
    const auto slice = [&]<class T>(const View<T>& column) {
      return column.empty() ? Resident<T>() : Resident(queue, part_of(column, first, rows));
    };
    for_each(queue, rows,
             kernels::WeighRecentRows{slice(log.times), slice(log.values), slice(weights), now,
                                      half_life > 0 ? 1 / half_life : 0, amounts});
    run(queue,
        kernels::Tally<kernels::KeyedValues>{rows, {slice(log.items), amounts, kUnit}, sums});
  }
  std::vector<Index> totals = download(queue, sums);
  team.sum_each(totals);
  std::vector<double> counts(totals.begin(), totals.end());
  for (double& count : counts) count /= kUnit;
  return counts;
}

}  // namespace

Popularity::Popularity(std::vector<float> item_counts)
    : total(std::accumulate(item_counts.begin(), item_counts.end(), 0.0)) {
  auto items = count_up<std::int32_t>(std::ssize(item_counts));
  std::ranges::sort(items, {},
                    [&](std::int32_t item) { return std::pair(-item_counts[item], item); });
  order = Array(std::move(items));
  counts = Array(std::move(item_counts));
}

Popularity count_popularity(Context& context, const RatingsView& log, View<float> weights,
                            const IdSpace& items, const Popularity& earlier) {
  // One pass is not worth an upload, so the rows are counted where they lie.
  const bool on_host =
      (log.times.empty() ? log.items.memory() : log.times.memory()) == Memory::host;
  const auto host = kernels::open_cpu_queue({.threads = queue_of(context).threads()});
  Queue& queue = on_host ? *host : queue_of(context);
  const Team team = team_of(context);

  const std::vector<std::int64_t> sample = sample_times(queue, team, Resident(queue, log.times));
  auto [now, half_life] = clock_of(sample);
  double ageing = 1;
  if (earlier.half_life > 0) {
    constexpr double kMostHalvings = 20;
    // Wrong times must not age all the rest. So now is at most a half-life past the start of the
    // latest quarter of the rows, and an earlier one that leaves them no weight was itself wrong.
    now -= std::max(half_life - earlier.half_life, 0.0);
    half_life = earlier.half_life;
    const double halvings = sample.empty() ? 0 : (now - earlier.now) / half_life;
    if (halvings <= 0 && halvings > -kMostHalvings) now = earlier.now;
    ageing = std::exp2(-std::clamp(halvings, 0.0, kMostHalvings));
  } else if (!earlier.counts.empty()) {
    half_life = 0;
  }

  std::vector<float> counts = earlier.counts.to_vector();
  for (float& count : counts) count *= static_cast<float>(ageing);
  counts.resize(items.count);
  const std::vector<double> added = sum_recent_rows(queue, team, log, weights, now, half_life);
  const std::vector<std::int32_t> places = places_in(items_of(log), items);
  for (std::int32_t item = 0; item < log.item_count; ++item) {
    if (places[item] != kUnknown) counts[places[item]] += static_cast<float>(added[item]);
  }
  Popularity popularity(std::move(counts));
  popularity.now = now;
  popularity.half_life = half_life;
  return popularity;
}

void put_popularity(ModelWriter& file, const Popularity& popularity) {
  if (popularity.counts.empty() || popularity.guessed) return;
  put_array(file, "popularity.counts", popularity.counts);
  file.put_value("popularity.now", popularity.now);
  file.put_value("popularity.half_life", popularity.half_life);
}

Popularity get_popularity(const ModelReader& file, std::int32_t item_count) {
  if (!file.has("popularity.counts")) return {};
  std::vector<float> counts = get_finite<float>(file, "popularity.counts");
  file.verify(std::ssize(counts) <= item_count &&
                  std::ranges::all_of(counts, [](float count) { return count >= 0; }),
              "popularity.counts");
  Popularity popularity(std::move(counts));
  popularity.now = get_number<double>(file, "popularity.now");
  popularity.half_life = get_not_negative<double>(file, "popularity.half_life");
  return popularity;
}

}  // namespace tare::detail
