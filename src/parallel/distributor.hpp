#pragma once

// The all-to-all of rows between processes, on the host. Everything here is collective.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "parallel/team.hpp"

namespace tare::detail {

/// Sends each row to the process that owns it, and can bring back an answer for each. Rows may go
/// in several rounds, so that a process holds one round's at a time. They arrive in the order of
/// their senders, and of each sender's rows.
class Distributor {
 public:
  /// Fills in the block of each row from `first` on. It is called from several threads.
  using Blocks = std::function<void(Index first, std::span<std::int32_t> blocks)>;
  static constexpr std::int32_t kStays = -1;  ///< The block of a row that is not sent.

  /// The block `p * rounds + r` goes to process p in round r. Holds 4 bytes a row.
  Distributor(const Team& team, Index rows, const Blocks& blocks, Index rounds = 1,
              int threads = 1);

  /// The first `counts[0]` rows go to process 0, the next `counts[1]` to process 1, and so on.
  Distributor(const Team& team, const std::vector<Index>& counts);

  /// For rows with these ascending keys. Each process gets about equally many, from one range of
  /// keys. The ranges ascend with the processes, and equal keys end up together.
  static Distributor by_ranges(const Team& team, std::span<const std::uint64_t> keys);

  /// The rows that arrive in a round. A row has `width` values.
  template <class Column>
  auto send(const Column& column, Index round = 0, Index width = 1) const {
    using T = std::remove_cvref_t<decltype(*column.data())>;
    const std::vector<Index> starts = part_starts(round);
    if (slices_.empty()) return team_.exchange(pieces<T>(column.data(), starts, width));
    const auto packed = std::make_unique_for_overwrite<T[]>(starts.back() * width);
    for_each_part(round, starts, [&](const Part& part) {
      const T* from = column.data() + part.first_row * width;
      T* to = packed.get() + part.place * width;
      const Index size = std::ssize(part.rows);
      for (Index i = 0; i < size; ++i) {
        // A part's rows lie too far apart for the processor's own prefetcher.
        __builtin_prefetch(from + part.rows[std::min(i + kPrefetchAhead, size - 1)] * width);
        if (width == 1) {
          to[i] = from[part.rows[i]];
        } else {
          std::copy_n(from + part.rows[i] * width, width, to + i * width);
        }
      }
    });
    return team_.exchange(pieces<T>(packed.get(), starts, width));
  }

  /// Takes `width` values for each row that arrived in a round, and writes them at the row that was
  /// sent.
  template <class T>
  void reply(const std::vector<T>& answers, std::vector<T>& column, Index round = 0,
             Index width = 1) const {
    std::vector<T> packed = team_.exchange(pieces<T>(answers.data(), arrival_starts(round), width));
    if (slices_.empty()) {
      column = std::move(packed);
      return;
    }
    column.resize(rows_ * width);
    for_each_part(round, part_starts(round), [&](const Part& part) {
      for (Index i = 0; i < std::ssize(part.rows); ++i) {
        for (Index k = 0; k < width; ++k) {
          column[(part.first_row + part.rows[i]) * width + k] =
              packed[(part.place + i) * width + k];
        }
      }
    });
  }

  /// The same for one round, as a new column.
  template <class T>
  std::vector<T> reply(const std::vector<T>& answers, Index width = 1) const {
    std::vector<T> column;
    reply(answers, column, 0, width);
    return column;
  }

 private:
  // Slices are grouped by block one at a time, which keeps the work in cache and row numbers short.
  static constexpr Index kSliceRows = 1 << 19;
  static constexpr Index kPrefetchAhead = 64;

  struct Slice {
    std::vector<std::uint32_t> offsets;  // Of each block in `rows`.
    std::vector<std::uint32_t> rows;
  };

  // The rows of one slice that go to one process, and their place among a round's packed rows.
  struct Part {
    Index first_row;
    std::span<const std::uint32_t> rows;
    Index place;
  };

  std::span<const std::uint32_t> rows_of(Index part, Index round) const;
  std::vector<Index> part_starts(Index round) const;
  std::vector<Index> arrival_starts(Index round) const;
  void for_each_part(Index round, const std::vector<Index>& starts,
                     const std::function<void(const Part&)>& body) const;

  // `starts` has equally many parts for each process.
  template <class T>
  std::vector<std::span<const T>> pieces(const T* values, const std::vector<Index>& starts,
                                         Index width) const {
    const Index parts = (std::ssize(starts) - 1) / team_.count();
    std::vector<std::span<const T>> result(team_.count());
    for (Index p = 0; p < team_.count(); ++p) {
      result[p] = {values + starts[p * parts] * width, values + starts[(p + 1) * parts] * width};
    }
    return result;
  }

  Team team_;
  Index rows_ = 0;
  Index rounds_ = 1;
  int threads_ = 1;
  std::vector<Slice> slices_;      // Empty if the rows are in the order of their processes.
  std::vector<Index> run_starts_;  // Then each process's rows start here.
};

/// The place of each of these ascending keys among those of all processes. Equal keys are in the
/// order of their processes, as a stable sort of all would leave them. Moves 16 bytes a key.
std::vector<Index> places_among_all(const Team& team, const std::vector<std::uint64_t>& keys);

}  // namespace tare::detail
