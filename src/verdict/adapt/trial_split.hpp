#pragma once

// The rows that weightings are tried on: some to train on, and others that stand for what the model
// will serve. A long log gives a sample of its users.

#include <cstdint>
#include <optional>
#include <vector>

#include "models/factorization/row_decay.hpp"
#include "models/metrics.hpp"
#include "verdict/differences.hpp"

namespace tare::detail {

/// `DatedRows` that own their arrays.
struct DatedBuffers {
  EntryBuffers entries;
  Buffer<Age> ages;
  AgeScale scale;
  Buffer<Age> fine_ages;

  DatedRows rows() const { return {entries.entries(), ages, scale, fine_ages}; }
};

/// A sample of what the model will meet, whole in each process. Items are numbered as the log's,
/// and those that it lacks past them.
struct TargetRows {
  EntryBuffers entries;
  std::vector<std::int32_t> log_users;  ///< Each of its users in the log, or `kUnknown`.
};

/// Of each user, the rows that are held out to stand for their next.
inline constexpr Index kLatestRows = 5;
/// A target is not scored if a greater share of its pairs is in the log.
inline constexpr double kMostTrainedOn = 0.25;

/// What a target looks like: `future` if most of its rows come after the log, whose last row is at
/// the time `latest`. Collective.
Serve kind_of_target(Queue& queue, const Team& team, const RatingsView& log, std::int64_t latest,
                     const RatingsView& target);

/// Rows to score, less those whose pair was trained on: weights could learn those by heart.
struct UnseenRows {
  UnseenRows(Queue& queue, const Entries& trained, Span<const std::int32_t> row_users,
             Span<const std::int32_t> row_items);

  Buffer<std::int32_t> users;  ///< Each row's, or `kUnknown` if it is left out.
  double trained_on = 0;       ///< The share of those.
};

struct SplitPlan {
  Serve serve = Serve::next;
  const TargetRows* target = nullptr;  ///< Scored in place of held-out rows.
  bool positive_only = false;
  bool all_rows = false;       ///< Trains on every user, however long the log.
  bool coupled_users = false;  ///< Whether users can only be solved all together.
  std::uint64_t seed = 0;
  /// Under `Serve::future`, the tenths of the rows to drop from the end before the cut.
  int tenths_back = 0;
};

/// Each process keeps its share of the `kept` rows. All else is small, and the same on every one.
struct TrialSplit {
  /// `log` is this process's share. Collective.
  TrialSplit(Queue& queue, const Team& holders, const DatedRows& log, const SplitPlan& plan);

  /// Whether there is anything to train on and to score.
  bool usable() const { return !scored.ratios.empty(); }

  Team team;
  DatedBuffers kept;
  bool timed = false;  ///< Whether the kept rows have ages.
  /// The users that a candidate solves for: each one's number in `kept`, or `kUnknown`.
  Buffer<std::int32_t> solved;
  /// The kept and the scored rows of those users, who are numbered by their place in `solved`.
  DatedBuffers own;
  EntryBuffers held;  ///< In the order of the users.
  Buffer<Index> held_offsets;
  /// The share of the rows to score whose pair is also in a kept row. A decay could learn such a
  /// rating by heart, so in a log with times those are left out of `held`.
  double trained_on = 0;
  std::optional<UserItems> relevant;  ///< If positive-only.

  /// One row for each user who has a loss. A user has the same cluster in every cut of a log.
  ScoredRows scored;
  std::vector<std::int32_t> scored_users;  ///< Their places in `solved`.
};

}  // namespace tare::detail
