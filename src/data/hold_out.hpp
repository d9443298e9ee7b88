#pragma once

// The one way to hold rows out: for tuning, for the trial of a weighting, and for a verdict.

#include <cstdint>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "tare/split.hpp"

#include "data/entries.hpp"

namespace tare::detail {

/// A choice of rows, in a queue's memory. It depends on the seed, and not on the device. Under a
/// team the rows are this process's share, and the choice is the one of the whole log.
class HoldOut {
 public:
  /// A row is kept if its mark is 0, and held out if it is 1. Any other leaves it out of both
  /// parts.
  HoldOut(Queue& queue, Buffer<std::uint8_t> marks) : queue_(&queue), marks_(std::move(marks)) {}

  /// This fraction of the rows, rounded to the nearest, but at most `most`.
  static HoldOut at_random(Queue& queue, Index rows, double fraction, std::uint64_t seed,
                           Index most = kAll, const Team& team = Team());
  /// This fraction of each user's rows, and never all of them, for about `most_users` of the users.
  /// No user has rows in two shares.
  static HoldOut per_user(Queue& queue, const Entries& entries, double fraction, std::uint64_t seed,
                          Index most_users = kAll, const Team& team = Team());
  /// Folds of nearly equal size, each of which holds out whole clusters. `clusters` has each row's,
  /// from 0, and there are at least `count` of them.
  static std::vector<RowMask> folds(const std::vector<std::int32_t>& clusters, int count,
                                    std::uint64_t seed);

  /// The part's rows, ascending.
  Buffer<kernels::Position> rows(Part part) const;
  /// Both parts keep all users and items.
  EntryBuffers entries(const Entries& all, Part part) const {
    return select_entries(*queue_, all, rows(part));
  }
  /// The weights of all rows, with 0 outside the part, so that no row is copied. Empty `all` are 1.
  Buffer<float> weights(Span<const float> all, Part part) const;
  RowMask mask() const { return download(*queue_, marks_); }

 private:
  static constexpr Index kAll = std::numeric_limits<Index>::max();

  Queue* queue_;
  Buffer<std::uint8_t> marks_;
};

/// Both parts of some entries, to tune on.
struct TuningSplit {
  /// If a part has no weight, tuning throws `InvalidInput`, and a short search gets null.
  static std::shared_ptr<TuningSplit> make(Queue& queue, const Entries& entries,
                                           const HoldOut& choice, bool tune,
                                           const Team& team = Team());

  EntryBuffers kept;
  EntryBuffers held_out;
};

/// Below this, held-out rows say less about a default than its rule does.
inline constexpr Index kFewestEntriesToSearch = 5000;

/// The most users whose lists a search scores: for tuning, or in about the time of a slow sweep.
Index most_ranked_users(const Entries& entries, bool tune, const Team& team = Team());

/// The usual choice for a search: a tenth of the ratings, or a fifth of those users' positives.
HoldOut tuning_rows(Queue& queue, const Entries& entries, bool positive_only, bool tune,
                    std::uint64_t seed, const Team& team = Team());

}  // namespace tare::detail
