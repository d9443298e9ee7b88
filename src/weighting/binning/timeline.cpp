#include "weighting/binning/timeline.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "core/arrays.hpp"
#include "core/checks.hpp"
#include "parallel/distributor.hpp"

namespace tare::detail {
namespace {

constexpr int kMostTieBits = 10;

int bits_of(std::uint64_t highest) {
  return std::max(static_cast<int>(std::bit_width(highest)), 1);
}

Buffer<Index> timeline_offsets(Queue& queue, Span<const std::uint64_t> keys,
                               const Timelines& layout) {
  Buffer<Index> offsets(queue, Index{layout.user_count} + 2);
  for_each(queue, offsets.size(), kernels::FindTimelines{keys, layout.user_shift, offsets});
  return offsets;
}

// Each process takes an equal range of the users, so that a user's rows meet.
Distributor by_user_ranges(Queue& queue, const Team& team, const Timelines& rows) {
  const std::vector<Index> offsets = download(queue, rows.offsets(queue));
  const Index users = std::ssize(offsets) - 1;
  std::vector<Index> counts(team.count());
  for (int p = 0; p < team.count(); ++p) {
    counts[p] = offsets[users * (p + 1) / team.count()] - offsets[users * p / team.count()];
  }
  return {team, counts};
}

}  // namespace

std::pair<std::int64_t, std::int64_t> whole_seconds(const kernels::Extent& extent) {
  require(std::max(-extent.low, extent.high) < 0x1p53,
          "the log's times run from {} to {}; they must be in seconds", extent.low, extent.high);
  return {static_cast<std::int64_t>(extent.low), static_cast<std::int64_t>(extent.high)};
}

AgeScale::AgeScale(Queue& queue, const Team& team, Span<const std::int64_t> times,
                   std::optional<std::int64_t> end) {
  const auto [first, last] =
      whole_seconds(team.sum(reduce(queue, times.size(), kernels::FindTimeExtent{times})));
  latest = end.value_or(last);
  const auto span = static_cast<std::uint64_t>(std::max<std::int64_t>(latest - first, 0));
  shift = std::max(bits_of(span) - std::numeric_limits<Age>::digits, 0);
  oldest = static_cast<Age>(span >> shift);
}

Buffer<Age> AgeScale::ages(Queue& queue, Span<const std::int64_t> times) const {
  Buffer<Age> out(queue, times.size());
  for_each(queue, out.size(), kernels::WriteRowAges{times, latest, shift, oldest, out});
  return out;
}

double AgeScale::days(double age) const { return std::ldexp(age, shift) / 86400; }

Buffer<Age> sorted_ages(Queue& queue, Span<const Age> ages) {
  Buffer<Age> sorted = clone(queue, ages);
  run(queue, kernels::SortByKey<Age>{sorted, {}});
  return sorted;
}

Timelines::Timelines(Queue& queue, Span<const std::int32_t> users, Span<const Age> ages,
                     std::int32_t known_users, const AgeScale& scale,
                     std::optional<std::uint64_t> seed, Span<const Index> numbers)
    : keys(queue, users.size()), user_count(known_users) {
  const int user_bits = bits_of(std::uint64_t{1} + user_count);
  const int age_bits = bits_of(scale.oldest);
  const int tie_bits = seed ? std::min(kMostTieBits, 64 - user_bits - age_bits) : 0;
  user_shift = age_bits + tie_bits;
  for_each(queue, keys.size(),
           kernels::MakeTimelineKeys{users, ages, user_count, age_bits, tie_bits,
                                     kernels::Random(seed.value_or(0)), keys, numbers});
  order = sort_rows(queue, keys, user_bits + user_shift);
}

Buffer<Index> Timelines::offsets(Queue& queue) const {
  return timeline_offsets(queue, keys, *this);
}

Buffer<float> Timelines::places_of(Queue& queue, const Team& team, const Timelines& rows) const {
  if (team.alone()) {
    Buffer<float> places(queue, rows.keys.size());
    for_each(queue, places.size(),
             kernels::FindPlaces{keys, offsets(queue), user_shift, rows.keys, rows.order, places});
    return places;
  }
  const auto history =
      upload(queue, by_user_ranges(queue, team, *this).send(download(queue, keys)));
  sort_rows(queue, history, bits_of(user_count) + user_shift);
  const Distributor distributor = by_user_ranges(queue, team, rows);
  const auto asked = upload(queue, distributor.send(download(queue, rows.keys)));
  const Buffer<float> answers(queue, asked.size());
  for_each(queue, answers.size(),
           kernels::FindPlaces{
               history, timeline_offsets(queue, history, *this), user_shift, asked, {}, answers});
  const std::vector<float> sorted = distributor.reply(download(queue, answers));
  std::vector<float> places(sorted.size());
  for (std::size_t i = 0; const kernels::Position row : download(queue, rows.order)) {
    places[row] = sorted[i++];
  }
  return upload(queue, places);
}

}  // namespace tare::detail
