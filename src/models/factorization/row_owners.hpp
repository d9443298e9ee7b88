#pragma once

// Sends the entries of a log to the processes that own their users, a block of users at a time.
// To distribute by item, pass the entries `transposed()`. All arrays here are on the host.

#include <functional>
#include <span>
#include <vector>

#include "models/factorization/rating_matrix.hpp"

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

/// One block for each process, with about equally many entries.
RowCuts split_by_entries(std::span<const Index> offsets, int processes);

/// Cuts each process's rows into blocks of at most `most_entries`, or else of one row.
RowCuts cut_into_blocks(std::span<const Index> offsets, const RowCuts& owners, Index most_entries);

/// Gets a block's first user, and its entries in the log's order, with users counted from that one.
using BlockReceiver = std::function<void(Index first, const Entries& block)>;

/// Calls `receive` for each block that has users and belongs to this process. Entries whose user is
/// `kUnknown` are left out. Holds one block, and 4 bytes for each entry of the share.
void distribute_blocks(Queue& host, const Team& team, const Entries& share, const RowCuts& cuts,
                       const BlockReceiver& receive);

}  // namespace tare::detail
