#pragma once

// How old each row of a log is, and how far from the end of its user's history.

#include <cstdint>
#include <optional>
#include <utility>

#include "adapt/decay.hpp"
#include "parallel/team.hpp"
#include "runtime/reductions.hpp"

namespace tare::detail {

using kernels::Age;

/// The earliest and the latest time. Throws `InvalidInput` beyond 2^53, which cannot be in seconds.
std::pair<std::int64_t, std::int64_t> whole_seconds(const kernels::Extent& extent);

/// Counts time backward from a log's latest row in 32 bits: in seconds, unless the log spans more
/// than 136 years.
struct AgeScale {
  AgeScale() = default;
  /// Collective. Ages count from `end` if it is given.
  AgeScale(Queue& queue, const Team& team, Span<const std::int64_t> times,
           std::optional<std::int64_t> end = {});

  /// A time outside the log gets the age of its nearer end.
  Buffer<Age> ages(Queue& queue, Span<const std::int64_t> times) const;
  double days(double age) const;

  std::int64_t latest = 0;
  int shift = 0;  ///< A step is 2^shift seconds.
  Age oldest = 0;
};

Buffer<Age> sorted_ages(Queue& queue, Span<const Age> ages);

/// Rows by user, and from the latest to the earliest within each.
struct Timelines {
  /// Costs one sort. Users may be `kUnknown`. Rows of one time are shuffled if `seed` is given, and
  /// otherwise share a place. Rows that were taken from a log are shuffled by their `numbers` in
  /// it.
  Timelines(Queue& queue, Span<const std::int32_t> users, Span<const Age> ages,
            std::int32_t known_users, const AgeScale& scale, std::optional<std::uint64_t> seed = {},
            Span<const Index> numbers = {});

  /// Where each user's rows start in `order`. The unknown user comes last.
  Buffer<Index> offsets(Queue& queue) const;

  /// For each of `rows`, which may be these, how many of its user's rows here are later. Rows of
  /// one time share their mean place. Collective.
  Buffer<float> places_of(Queue& queue, const Team& team, const Timelines& rows) const;

  Buffer<std::uint64_t> keys;
  Buffer<kernels::Position> order;
  std::int32_t user_count;
  int user_shift;
};

}  // namespace tare::detail
