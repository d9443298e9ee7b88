#pragma once

// The statistics of a rating log that its coordinates are made of. A key is a user or an item, and
// is negative for one that the log lacks.

#include <cmath>
#include <cstdint>

#include "runtime/atomic.hpp"
#include "runtime/dispatch.hpp"
#include "runtime/sort.hpp"

namespace tare::kernels {

/// The most days that a log may span.
inline constexpr std::int32_t kMostDays = 1 << 24;

TARE_HOST_DEVICE inline std::int64_t day_of(std::int64_t time, std::int64_t unit) {
  // A double divides several times as fast, and below 2^52 it never rounds up to a whole number.
  if (time >= 0 && time < std::int64_t{1} << 52) {
    return static_cast<std::int64_t>(static_cast<double>(time) / static_cast<double>(unit));
  }
  return time / unit - (time % unit < 0 ? 1 : 0);
}

/// Days since `first_day`: -1 for any earlier, and at most `kMostDays`.
struct WriteDays {
  Span<const std::int64_t> times;
  std::int64_t unit;
  std::int64_t first_day;
  Span<std::int32_t> days;
  TARE_HOST_DEVICE void operator()(Index i) const {
    const std::int64_t day = day_of(times[i], unit);
    days[i] = static_cast<std::int32_t>(day < first_day               ? -1
                                        : day > first_day + kMostDays ? kMostDays
                                                                      : day - first_day);
  }
};

struct FindFirstDays {
  Span<const std::int32_t> keys;
  Span<const std::int32_t> days;
  Span<std::int32_t> first_days;
  TARE_HOST_DEVICE void operator()(Index i) const { atomic_min(first_days[keys[i]], days[i]); }
};

/// Days since the key's first, and at least 0.
struct WriteAges {
  Span<const std::int32_t> keys;
  Span<const std::int32_t> days;
  Span<const std::int32_t> first_days;
  Span<std::int32_t> ages;
  TARE_HOST_DEVICE void operator()(Index i) const {
    const std::int32_t age = keys[i] < 0 ? 0 : days[i] - first_days[keys[i]];
    ages[i] = age > 0 ? age : 0;
  }
};

/// Days before `last_day`, and at least 0.
struct WriteDaysBefore {
  Span<const std::int32_t> days;
  std::int32_t last_day;
  Span<std::int32_t> out;
  TARE_HOST_DEVICE void operator()(Index i) const {
    out[i] = days[i] < last_day ? last_day - days[i] : 0;
  }
};

struct WidenRatings {
  Span<const float> values;
  Span<double> out;
  TARE_HOST_DEVICE void operator()(Index i) const { out[i] = values[i]; }
};

struct WriteCounts {
  Span<const std::int32_t> keys;
  Span<const Index> key_counts;
  Span<std::int32_t> counts;
  TARE_HOST_DEVICE void operator()(Index i) const {
    const Index count = keys[i] < 0 ? 0 : key_counts[keys[i]];
    counts[i] = count < INT32_MAX ? static_cast<std::int32_t>(count) : INT32_MAX;
  }
};

/// A key that sorts rows by day and then by item, with an unknown item first.
struct RowMoments {
  Span<const std::int32_t> days;
  Span<const std::int32_t> items;
  Span<const std::int32_t> item_ranks;
  TARE_HOST_DEVICE std::uint64_t operator()(Index i) const {
    const Index rank = items[i] < 0 ? 0 : item_ranks[items[i]] + 1;
    return (days[i] + 1) * (item_ranks.size() + 1) + rank;
  }
};

/// out[i] = the moment of row order[i]
struct WriteMoments {
  RowMoments moments;
  Span<const Position> order;
  Span<std::uint64_t> out;
  TARE_HOST_DEVICE void operator()(Index i) const { out[i] = moments(order[i]); }
};

/// Turns positions in the order `first` into rows.
struct ComposeOrders {
  Span<const Position> first;
  Span<Position> second;
  TARE_HOST_DEVICE void operator()(Index i) const { second[i] = first[second[i]]; }
};

/// How many of the user's moments in `history` come before the row's. A user's are sorted, and
/// start at `offsets[user]`.
struct CountEarlier {
  Span<const std::int32_t> users;
  RowMoments moments;
  Span<const Index> offsets;
  Span<const std::uint64_t> history;
  Span<std::int32_t> counts;
  TARE_HOST_DEVICE void operator()(Index i) const {
    const std::int32_t user = users[i];
    const std::uint64_t moment = moments(i);
    counts[i] = 0;
    if (user < 0 || moment == 0) return;
    const auto own = history.subspan(offsets[user], offsets[user + 1] - offsets[user]);
    counts[i] = static_cast<std::int32_t>(count_at_most(own, moment - 1));
  }
};

/// weights = base 2^(-age / half_life), for the age before `latest`. Empty `base` weights are ones.
struct DecayByAge {
  Span<const std::int64_t> times;
  Span<const float> base;
  double latest;
  double half_life;
  Span<float> weights;
  TARE_HOST_DEVICE void operator()(Index i) const {
    const double decay = std::exp2((static_cast<double>(times[i]) - latest) / half_life);
    weights[i] = static_cast<float>(base.empty() ? decay : base[i] * decay);
  }
};

}  // namespace tare::kernels
