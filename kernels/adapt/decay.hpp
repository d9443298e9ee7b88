#pragma once

// A row's age, its place from the end of its user's history, and the weights that follow from them.

#include <cmath>
#include <cstdint>

#include "runtime/dispatch.hpp"
#include "runtime/random.hpp"
#include "runtime/reductions.hpp"
#include "runtime/sort.hpp"

namespace tare::kernels {

/// Steps of time before the log's latest row.
using Age = std::uint32_t;

struct FindTimeExtent {
  Span<const std::int64_t> times;
  TARE_HOST_DEVICE Extent operator()(Index i) const {
    const auto time = static_cast<double>(times[i]);
    return {time, time};
  }
};

/// Steps of 2^shift seconds before `latest`, from 0 to `oldest`.
struct WriteRowAges {
  Span<const std::int64_t> times;
  std::int64_t latest;
  int shift;
  Age oldest;
  Span<Age> ages;
  TARE_HOST_DEVICE void operator()(Index i) const {
    const std::uint64_t seconds =
        times[i] < latest ? static_cast<std::uint64_t>(latest) - times[i] : 0;
    ages[i] = seconds >> shift < oldest ? static_cast<Age>(seconds >> shift) : oldest;
  }
};

/// Keys that sort rows by user, then from the latest to the earliest, and then by `tie_bits` random
/// bits. An unknown user is numbered `user_count`.
struct MakeTimelineKeys {
  Span<const std::int32_t> users;
  Span<const Age> ages;
  std::int32_t user_count;
  int age_bits;
  int tie_bits;
  Random random;
  Span<std::uint64_t> keys;
  Span<const Index> numbers;  ///< What each row's tie is drawn by; if empty, its index.
  TARE_HOST_DEVICE void operator()(Index i) const {
    const Index number = numbers.empty() ? i : numbers[i];
    const auto user = static_cast<std::uint64_t>(users[i] < 0 ? user_count : users[i]);
    const std::uint64_t tie = tie_bits == 0 ? 0 : random.bits(number) >> (64 - tie_bits);
    keys[i] = (user << age_bits | ages[i]) << tie_bits | tie;
  }
};

/// offsets[u] = how many of the ascending `keys` belong to users before u.
struct FindTimelines {
  Span<const std::uint64_t> keys;
  int user_shift;
  Span<Index> offsets;
  TARE_HOST_DEVICE void operator()(Index u) const {
    offsets[u] =
        u == 0 ? 0 : count_at_most(keys, (static_cast<std::uint64_t>(u) << user_shift) - 1);
  }
};

/// How many of its user's keys in the ascending `history` come before each of `keys`. Equal keys
/// share their mean place.
struct FindPlaces {
  Span<const std::uint64_t> history;
  Span<const Index> offsets;
  int user_shift;
  Span<const std::uint64_t> keys;
  Span<const Position> order;  ///< Where each key's place goes; empty for the same position.
  Span<float> places;

  TARE_HOST_DEVICE void operator()(Index i) const {
    const std::uint64_t key = keys[i];
    const auto user = static_cast<Index>(key >> user_shift);
    const Index start = offsets[user];
    const auto own = history.subspan(start, offsets[user + 1] - start);
    // A key of the history itself needs no search, unless its neighbour is equal.
    const bool inside = keys.data() == history.data();
    const bool first_of_tie = inside && (i == 0 || keys[i - 1] != key);
    const bool last_of_tie = inside && (i + 1 == keys.size() || keys[i + 1] != key);
    const Index begin = first_of_tie ? i - start : key == 0 ? 0 : count_at_most(own, key - 1);
    const Index end = last_of_tie ? i - start + 1 : count_at_most(own, key);
    const Index last = end > begin ? end - 1 : begin;
    places[order.empty() ? i : order[i]] = 0.5F * static_cast<float>(begin + last);
  }
};

/// out = places, rounded down.
struct RoundPlacesDown {
  Span<const float> places;
  Span<std::int32_t> out;
  TARE_HOST_DEVICE void operator()(Index i) const { out[i] = static_cast<std::int32_t>(places[i]); }
};

/// weights = base (floor + 2^(-rate x distance)). Empty `base` weights are ones.
template <class Distance>
struct DecayRows {
  Span<const Distance> distances;
  Span<const float> base;
  float rate;
  float floor;
  Span<float> weights;
  TARE_HOST_DEVICE void operator()(Index i) const {
    constexpr float kMostHalvings = 64;  // Spares the CPU its slow path for underflow.
    const float halvings = rate * static_cast<float>(distances[i]);
    const float decay = floor + (halvings < kMostHalvings ? exp2f(-halvings) : 0);
    weights[i] = base.empty() ? decay : base[i] * decay;
  }
};

/// factors[k] = scale x wanted[k] / totals[k], or 1 where either is too small to have been counted.
struct DivideTotals {
  Span<const Index> wanted;
  Span<const Index> totals;
  double scale;
  Span<float> factors;
  TARE_HOST_DEVICE void operator()(Index k) const {
    const bool counted = wanted[k] > 0 && totals[k] > 0;
    factors[k] = counted ? static_cast<float>(scale * static_cast<double>(wanted[k]) /
                                              static_cast<double>(totals[k]))
                         : 1;
  }
};

/// weights[i] *= factors[keys[i]]
struct ScaleByKey {
  Span<const std::int32_t> keys;
  Span<const float> factors;
  Span<float> weights;
  TARE_HOST_DEVICE void operator()(Index i) const { weights[i] *= factors[keys[i]]; }
};

/// bins[i] = how many of the ascending `edges` are at most values[i].
struct BinRatings {
  Span<const float> values;
  Span<const float> edges;
  Span<std::int32_t> bins;
  TARE_HOST_DEVICE void operator()(Index i) const {
    bins[i] = static_cast<std::int32_t>(count_at_most(edges, values[i]));
  }
};

/// weights = base x the factor of the value's bin. Empty `base` weights are ones.
struct WeighRatings {
  Span<const float> values;
  Span<const float> edges;
  Span<const float> factors;
  Span<const float> base;
  Span<float> weights;
  TARE_HOST_DEVICE void operator()(Index i) const {
    weights[i] = (base.empty() ? 1 : base[i]) * factors[count_at_most(edges, values[i])];
  }
};

}  // namespace tare::kernels
