#pragma once

// Moving rows between processes, on the host. Everything here is collective.

#include <cstdint>
#include <span>
#include <vector>

#include "parallel/team.hpp"

namespace tare::detail {

/// Hands consecutive runs of rows to the processes, and can bring back an answer for each row.
class Handover {
 public:
  /// The first `counts[0]` rows go to process 0, the next `counts[1]` to process 1, and so on.
  Handover(const Team& team, std::vector<Index> counts);

  /// For rows with these ascending keys. Each process gets about equally many, from one range of
  /// keys. The ranges ascend with the processes, and equal keys end up together.
  static Handover by_ranges(const Team& team, std::span<const std::uint64_t> keys);

  /// The rows that arrive, in the order of their senders. A row has `width` values.
  template <class T>
  std::vector<T> send(const std::vector<T>& rows, Index width = 1) const {
    return move_runs(rows, sent_, width);
  }

  /// Takes a value for each row that arrived, and gives one for each row that was sent.
  template <class T>
  std::vector<T> reply(const std::vector<T>& answers) const {
    return move_runs(answers, arrived_, 1);
  }

 private:
  template <class T>
  std::vector<T> move_runs(const std::vector<T>& rows, const std::vector<Index>& counts,
                           Index width) const {
    std::vector<std::span<const T>> runs;
    runs.reserve(counts.size());
    std::span<const T> rest = rows;
    for (const Index count : counts) {
      runs.push_back(rest.first(count * width));
      rest = rest.subspan(count * width);
    }
    return team_.exchange(runs);
  }

  Team team_;
  std::vector<Index> sent_;
  std::vector<Index> arrived_;
};

/// The place of each of these ascending keys among those of all processes. Equal keys are in the
/// order of their processes, as a stable sort of all would leave them. Moves 16 bytes a key.
std::vector<Index> places_among_all(const Team& team, const std::vector<std::uint64_t>& keys);

}  // namespace tare::detail
