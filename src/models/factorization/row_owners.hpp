#pragma once

// Sends the entries of a log to the processes that own their users, a block of users at a time.
// To distribute by item, pass the entries `transposed()`. All arrays here are on the host.

#include <functional>
#include <span>
#include <vector>

#include "models/factorization/rating_matrix.hpp"
#include "parallel/distributor.hpp"

namespace tare::detail {

/// What the shares of a log add up to.
struct WholeLog {
  /// Throws `InvalidInput` if the shares differ in their ids, or only some have values.
  WholeLog(const Team& team, const RatingsView& share);

  Index rows;
  bool has_values;
};

/// The offsets that the log would have if it were whole and sorted by user.
std::vector<Index> user_offsets(Queue& host, const Team& team, const Entries& share);

/// One block for each process, with about equally many bytes of entries and factors.
RowCuts split_by_entries(std::span<const Index> offsets, int processes);

/// The same for the users of a log. One process needs no host queue.
RowCuts user_owners(Queue& host, const Team& team, const Entries& share);

/// Cuts each process's rows into blocks of at most `most_entries`, or else of one row.
RowCuts cut_into_blocks(std::span<const Index> offsets, const RowCuts& owners, Index most_entries);

/// Gets a block's first user, and its entries in the log's order, with users counted from that one.
using BlockReceiver = std::function<void(Index first, const Entries& block)>;

/// Calls `receive` for each block that has users and belongs to this process. Entries whose user is
/// `kUnknown` are left out. Holds one block, and 4 bytes for each entry of the share.
void distribute_blocks(Queue& host, const Team& team, const Entries& share, const RowCuts& cuts,
                       const BlockReceiver& receive);

/// Sends some columns of a share to the owners of its users, all at once. Rows arrive in the log's
/// order, and one whose user is `kUnknown` stays where it is. All calls are collective.
class ToOwners {
 public:
  /// Borrows the `users`.
  ToOwners(const Team& team, const RowCuts& owners, Span<const std::int32_t> users);

  /// The users of the rows that arrive, counted from this process's first.
  std::vector<std::int32_t> users() const;

  /// A column that no process has stays empty.
  template <class Column>
  auto send(const Column& column) const {
    return team_.any(!column.empty()) ? rows_.send(column) : decltype(rows_.send(column))();
  }

  /// The `share` whose users these are. It has at least one user, so that it can be sorted.
  EntryBuffers entries(Queue& host, const Entries& share) const;

  /// Takes `width` values for each row that arrived, and gives those for each that was sent.
  template <class T>
  std::vector<T> reply(const std::vector<T>& answers, Index width = 1) const {
    return rows_.reply(answers, width);
  }

 private:
  Team team_;
  Span<const std::int32_t> users_;
  std::int32_t first_user_;
  std::int32_t end_user_;
  Distributor rows_;
};

}  // namespace tare::detail
