#pragma once

// Holds rows of a log out at random, on the device that has them.

#include <cstdint>
#include <functional>

#include "runtime/random.hpp"
#include "sparse/sparse.hpp"

namespace tare::kernels {

/// The draws of a split. They are apart from what a model draws from the same seed.
struct SplitDraws {
  explicit SplitDraws(std::uint64_t seed)
      : ties(Random(seed).stream(0x5b117)),
        order(Random(seed).stream(0x5b118)),
        rounding(Random(seed).stream(0x5b119)) {}

  /// Selection sampling (Knuth's Algorithm S): going down the rows, one is taken with the
  /// probability `wanted` more / the rows that are left.
  TARE_HOST_DEVICE bool takes(Index row, Index rows, Index wanted) const {
    return order.below(row, rows - row) < wanted;
  }

  /// How many of a user's rows to hold out: those with the largest `order.bits(row)`. One stays.
  TARE_HOST_DEVICE Index quota(Index user, Index rows, double fraction) const {
    const auto share =
        static_cast<Index>(fraction * static_cast<double>(rows) + rounding.uniform(user));
    return share < rows ? share : rows - 1;
  }

  Random ties;
  Random order;
  Random rounding;
};

/// For rows that are a consecutive part of a longer log.
struct LogPart {
  Index before = 0;  ///< The rows before these,
  Index after = 0;   ///< and after them.
  /// Calls `take` once the earlier parts have, with the number that they took. It returns the new.
  std::function<void(const std::function<Index(Index)>& take)> in_turn;
};

/// Marks `wanted` of the log's rows with 1, and the others with 0.
Buffer<std::uint8_t> mark_sample(Queue& queue, Index rows, Index wanted, std::uint64_t seed,
                                 const LogPart& part = {});

/// Marks `fraction` of each user's rows, but only of about `most_users` of the users. The log
/// has `first_row` rows before these, none of which is of the same user.
Buffer<std::uint8_t> mark_per_user(Queue& queue, Span<const std::int32_t> users,
                                   std::int32_t user_count, Index most_users, double fraction,
                                   std::uint64_t seed, Index first_row = 0);

/// The rows that have this mark, ascending. Like the two above, throws `InvalidInput` past
/// `kMostSortedRows`.
Buffer<Position> rows_marked(Queue& queue, Span<const std::uint8_t> marks, std::uint8_t mark);

// Their steps.

struct HasMark {
  Span<const std::uint8_t> marks;
  std::uint8_t mark;
  TARE_HOST_DEVICE bool operator()(Index row) const { return marks[row] == mark; }
};

/// out = the weight of each row that has the mark, and 0 for the others. Empty weights are 1.
struct WeighMarked {
  HasMark marked;
  Span<const float> weights;
  Span<float> out;
  TARE_HOST_DEVICE void operator()(Index row) const {
    out[row] = !marked(row) ? 0 : weights.empty() ? 1 : weights[row];
  }
};

struct MayBeTaken {
  SplitDraws draws;
  Index rows;
  Index wanted;
  Index first;
  TARE_HOST_DEVICE bool operator()(Index row) const {
    return draws.takes(first + row, rows, wanted);
  }
};

struct IsOfDrawnUser {
  Random random;
  Span<const std::int32_t> users;
  Index user_count;
  Index most_users;
  TARE_HOST_DEVICE bool operator()(Index row) const {
    return random.below(users[row], user_count) < most_users;
  }
};

inline constexpr Index kRowsPerRun = 64;

/// Over runs of rows: counts those that pass the test or, once `listed` has room, lists them from
/// the run's offset on.
template <class Test>
struct ListPassing {
  Test test;
  Index rows;
  Span<Index> offsets;
  Span<Position> listed;
  TARE_HOST_DEVICE void operator()(Index run) const {
    const Index first = run * kRowsPerRun;
    const Index end = first + kRowsPerRun < rows ? first + kRowsPerRun : rows;
    if (listed.empty()) {
      Index count = 0;
      for (Index row = first; row < end; ++row) count += test(row) ? 1 : 0;
      offsets[run] = count;
      return;
    }
    for (Index row = first, to = offsets[run]; to < offsets[run + 1]; ++row) {
      listed[to] = static_cast<Position>(row);
      to += test(row) ? 1 : 0;
    }
  }
};

struct MarkRows {
  Span<const Position> rows;
  Span<std::uint8_t> marks;
  TARE_HOST_DEVICE void operator()(Index i) const { marks[rows[i]] = 1; }
};

struct DrawRowKeys {
  SplitDraws draws;
  Span<const Position> rows;
  Span<std::uint64_t> keys;
  Index first;
  TARE_HOST_DEVICE void operator()(Index i) const { keys[i] = draws.order.bits(first + rows[i]); }
};

/// Over `order`, which groups `rows` by user: marks the last of each user's, up to the quota.
struct MarkQuotas {
  SplitDraws draws;
  double fraction;
  Span<const Position> rows;
  Span<const std::int32_t> users;  ///< Of those rows.
  Span<const Index> offsets;
  Span<const Position> order;
  Span<std::uint8_t> marks;
  TARE_HOST_DEVICE void operator()(Index i) const {
    const std::int32_t user = users[order[i]];
    const Index end = offsets[user + 1];
    if (i >= end - draws.quota(user, end - offsets[user], fraction)) marks[rows[order[i]]] = 1;
  }
};

}  // namespace tare::kernels
