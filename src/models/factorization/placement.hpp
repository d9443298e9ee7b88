#pragma once

// Where the entries of a fit lie. In one process with room, the log goes to the device whole and is
// sorted there. Otherwise a process's share stays on the host, and its entries are sent to the
// owners of their users and sorted a block at a time: by user, and then by item. The sorted rows
// stay on the device if they fit beside the model, and are streamed if not.

#include <cstddef>
#include <memory>

#include "models/factorization/row_owners.hpp"

namespace tare::detail {

/// What a fit holds on the device beside its entries.
struct ModelShape {
  Index users = 0;
  Index items = 0;
  int rank = 0;
  bool exact = false;  ///< Whether rows are solved exactly.
  bool positive_only = false;
  Index validation_rows = 0;
  RowCuts owners;  ///< Which process holds which users. One process may leave it out.
};

/// All methods that take entries are collective.
class Placement {
 public:
  /// One process, and the whole log on `device`.
  Placement(Queue& device) : device_(&device) {}
  /// Whole if the team is alone and the device has room for `whole_bytes`.
  Placement(Queue& device, const Team& team, std::size_t whole_bytes = 0);

  /// The most that a fit of a whole log holds on the device.
  static std::size_t whole_bytes(Queue& device, Index rows, const ModelShape& model, bool tune);

  Queue& device() const { return *device_; }
  const Team& team() const { return team_; }
  bool whole() const { return host_ == nullptr; }
  /// The queue that holds and checks this process's share.
  Queue& home() const { return whole() ? device() : *host_; }
  /// The queue to sort a block of this many entries on: the device, if it has room.
  Queue& sorter(Index entries) const;

  /// As `distribute_blocks`, with both the share and the blocks at home. A whole log is one block.
  void distribute(const Entries& share, const RowCuts& cuts, const BlockReceiver& receive) const;
  /// Cuts that distribute a share in blocks small enough to add little to its memory.
  RowCuts blocks_for(const Entries& share) const;

  /// Sorts a share that is at home. Throws `OutOfMemory`, before any sorting, unless the device has
  /// room for the model and two copies of the longest row.
  RatingMatrix matrix(const Entries& share, const ModelShape& model) const;

  /// Likewise for one orientation alone, and with the columns of a row in no order.
  Orientation by_user(const Entries& share, const ModelShape& model) const;
  Orientation by_item(const Entries& share, const ModelShape& model) const;

  /// Moves an array from home to the device.
  template <class T>
  Buffer<T> to_device(Buffer<T> values) const {
    return whole() ? std::move(values) : upload(device(), std::span(values.data(), values.size()));
  }

 private:
  Queue* device_;
  Team team_;
  std::shared_ptr<Queue> host_;  // Null if the log is whole.
};

/// Entries from one queue's memory in another's: borrowed if that is the same, otherwise copied.
struct ResidentEntries {
  ResidentEntries(Queue& queue, const Queue& from, const Entries& entries);
  Entries entries() const { return {users, items, values, weights, user_count, item_count}; }

  Resident<std::int32_t> users;
  Resident<std::int32_t> items;
  Resident<float> values;
  Resident<float> weights;
  std::int32_t user_count;
  std::int32_t item_count;
};

}  // namespace tare::detail
