#include "models/factorization/placement.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "models/factorization/shared_items.hpp"
#include "parallel/device_arrays.hpp"
#include "vector/vector.hpp"

namespace tare::detail {
namespace {

// A copy of an entry (16 bytes), and the more of what merging positives and sorting need beside it.
constexpr Index kSortingBytesPerEntry = 16 + 36;
// A row's offset, place in the order, total weight, penalty, bias and row in a warm start.
constexpr Index kBookkeepingBytesPerRow = 8 + 5 * 4;

// The partial results of reductions and sorts.
Index small_workspaces(const Queue& queue) {
  return 4096 + Index{2048} * queue.gpu().multiprocessors;
}

// Both sides' Gram matrices, and the parts that a long product is summed in.
Index gram_bytes(Index rows, Index stride) {
  constexpr Index kMostPartFloats = 1 << 21;
  return 4 * (2 * stride * stride + std::min(rows / 1024 * stride * stride, kMostPartFloats));
}

// The rotated copy of the fixed side, and the eigenvectors.
Index eigenbasis_bytes(Queue& queue, Index stride, Index rows, Index fixed_rows) {
  const bool rotates = run(queue, kernels::PaysToRotate{stride, rows, fixed_rows});
  return rotates ? 4 * stride * (fixed_rows + 2 * stride + 1) : 0;
}

Index model_bytes(Queue& queue, const ModelShape& model, Index longest_row) {
  const Index rows = model.users + model.items;
  const Index fixed_rows = std::max(model.users, model.items);
  const Index stride = kernels::padded_rank(model.rank);
  Index bytes = rows * (4 * stride + kBookkeepingBytesPerRow) + small_workspaces(queue) +
                run(queue, kernels::MeasureWorkspace{stride, fixed_rows, longest_row, model.exact});
  if (model.positive_only) bytes += gram_bytes(fixed_rows, stride);
  if (model.positive_only && !model.exact) {
    bytes += std::max(eigenbasis_bytes(queue, stride, model.users, model.items),
                      eigenbasis_bytes(queue, stride, model.items, model.users));
  }
  if (model.validation_rows == 0) return bytes;
  bytes += rows * 4 * (stride + 1);  // The best sweep's parameters.
  if (!model.positive_only) return bytes;
  // The items to find, each user's metrics, and the least that a search for the best items needs.
  return bytes + 4 * model.validation_rows + 40 * model.users + 1024 * (stride + 16);
}

// Sorting a block takes several times its size. At 16 blocks, that is less than sending them takes.
Index usual_block(Index entries, int processes) {
  return std::clamp<Index>(entries / processes / 16, 1 << 14, 1 << 26);
}

Index longest_row(std::span<const Index> offsets) {
  Index longest = 0;
  for (std::size_t row = 1; row < offsets.size(); ++row) {
    longest = std::max(longest, offsets[row] - offsets[row - 1]);
  }
  return longest;
}

// One orientation of a log that `holders` share, before it is sorted.
struct Outline {
  Outline(Queue& host, const Team& holders, const Entries& entries, const RowCuts& given = {})
      : team(holders),
        share(entries),
        offsets(user_offsets(host, team, share)),
        owners(team.alone() || given.starts.empty() ? split_by_entries(offsets, team.count())
                                                    : given),
        first(owners.first_row(team.index())),
        end(owners.first_row(team.index() + 1)) {}

  Index owned_entries() const { return offsets[end] - offsets[first]; }

  // The offsets of some rows on the device, counted from their first entry.
  Buffer<Index> offsets_of(Queue& queue, Index row, Index count) const {
    std::vector<Index> own(offsets.begin() + row, offsets.begin() + row + count + 1);
    for (Index& offset : own) offset -= offsets[row];
    return upload(queue, own);
  }

  Team team;
  Entries share;
  std::vector<Index> offsets;
  RowCuts owners;
  Index first;  // This process's rows.
  Index end;
};

struct BlockPlan {
  bool has_values = false;
  bool has_weights = false;
  bool streamed = false;
  Index block_entries = 0;
  Index most_entries = std::numeric_limits<Index>::max();  // Of a block that can be streamed.
};

// All processes follow the one with the least room, since they take part in the same rounds.
// `item_offsets` are those of the whole log, and empty if the entries are wanted by user alone.
BlockPlan plan_blocks(const Placement& placement, const Outline& users,
                      std::span<const Index> item_offsets, ModelShape model) {
  Queue& device = placement.device();
  const Team& team = placement.team();
  const auto most = [&](Index mine) { return std::ranges::max(team.gather_each(mine)); };
  BlockPlan plan{.has_values = team.any(!users.share.values.empty()),
                 .has_weights = team.any(!users.share.weights.empty()),
                 .block_entries = usual_block(users.offsets.back(), team.count())};
  const Index entry_bytes = 4 + (plan.has_values ? 4 : 0) + (plan.has_weights ? 4 : 0);
  // For each entry of a block, under coordinate descent or several processes.
  constexpr Index kScratchBytes = 4;
  const Index longest = std::max(longest_row(users.offsets), longest_row(item_offsets));
  const Index entries = most(users.owned_entries());
  if (!team.alone()) model.users = most(users.end - users.first);
  Index fixed = model_bytes(device, model, longest);
  if (!team.alone()) {
    fixed += shared_items_bytes(model.items, kernels::padded_rank(model.rank), entries);
  }

  plan.streamed = team.any(!device.has_room(fixed + (2 * entry_bytes + kScratchBytes) * entries));
  if (!plan.streamed) return plan;

  // Each block also has an offset past its last row.
  const Index spare = fixed + 8 * (model.users + model.items);
  const Index chunk_bytes = 2 * entry_bytes + kScratchBytes;
  device.require_room(spare + chunk_bytes * longest);
  // What is free leaves a margin on a GPU, which the longest row may take.
  const std::size_t free =
      std::max<std::size_t>(device.free_bytes(), spare + chunk_bytes * longest);
  const auto room = static_cast<Index>((free - spare) / chunk_bytes);
  plan.most_entries = std::ranges::min(team.gather_each(room));
  plan.block_entries = std::min(plan.block_entries, plan.most_entries);
  return plan;
}

// Collects sorted blocks into an orientation.
class Collector {
 public:
  Collector(Queue& device, const Outline& outline, const BlockPlan& plan)
      : device_(device), outline_(outline), streamed_(plan.streamed) {
    side_.first = outline.first;
    side_.totals = {device, outline.end - outline.first};
    const Index entries = outline.owned_entries();
    allocate(side_.columns, side_.streamed.columns, entries);
    allocate(side_.values, side_.streamed.values, plan.has_values ? entries : 0);
    allocate(side_.weights, side_.streamed.weights, plan.has_weights ? entries : 0);
  }

  void add(Queue& sorter, Index row, const Orientation& sorted) {
    const Index rows = sorted.totals.size();
    const Index entry = outline_.offsets[row] - outline_.offsets[outline_.first];
    const Index own_row = row - outline_.first;
    move_to_device(sorter, sorted.totals, side_.totals.data() + own_row);
    store(sorter, sorted.columns, entry, side_.columns, side_.streamed.columns);
    store(sorter, sorted.values, entry, side_.values, side_.streamed.values);
    store(sorter, sorted.weights, entry, side_.weights, side_.streamed.weights);
    if (!streamed_) return;
    Buffer<Index> offsets = outline_.offsets_of(device_, row, rows);
    kernels::RowOrder order(device_, offsets);
    side_.streamed.blocks.push_back(
        {own_row, entry, sorted.columns.size(), std::move(offsets), std::move(order)});
  }

  Orientation finish(const RowCuts& blocks) && {
    side_.cuts = streamed_ ? blocks : outline_.owners;
    if (!streamed_) {
      side_.offsets = outline_.offsets_of(device_, outline_.first, outline_.end - outline_.first);
      side_.order = kernels::RowOrder(device_, side_.offsets);
    }
    return std::move(side_);
  }

 private:
  template <class T>
  void allocate(Buffer<T>& resident, kernels::Pinned<T>& pinned, Index size) const {
    if (streamed_) {
      pinned = {device_, size};
    } else {
      resident = {device_, size};
    }
  }

  template <class T>
  void move_to_device(const Queue& sorter, const Buffer<T>& from, T* to) const {
    if (&sorter == &device_) return device_.copy(to, from.data(), from.bytes());
    device_.upload(to, from.data(), from.bytes());
  }

  template <class T>
  void store(Queue& sorter, const Buffer<T>& from, Index entry, const Buffer<T>& resident,
             const kernels::Pinned<T>& pinned) const {
    if (from.empty()) return;
    if (streamed_) return sorter.download(pinned.data() + entry, from.data(), from.bytes());
    move_to_device(sorter, from, resident.data() + entry);
  }

  Queue& device_;
  const Outline& outline_;
  bool streamed_;
  Orientation side_;
};

Orientation sort_blocks(const Placement& placement, const Outline& outline, const BlockPlan& plan,
                        const RowCuts& blocks) {
  Collector collector(placement.device(), outline, plan);
  distribute_blocks(placement.home(), outline.team, outline.share, blocks,
                    [&](Index first, const Entries& block) {
                      Queue& sorter = placement.sorter(block.size() + block.user_count);
                      const ResidentEntries entries(sorter, placement.home(), block);
                      collector.add(sorter, first, sorted_by_user(sorter, entries.entries()));
                    });
  return std::move(collector).finish(blocks);
}

Orientation sort_users(const Placement& placement, const Outline& users, const BlockPlan& plan) {
  return sort_blocks(placement, users, plan,
                     cut_into_blocks(users.offsets, users.owners, plan.block_entries));
}

// The entries of this process's users at home, borrowed from their sorted rows if those are there.
ResidentEntries own_entries(const Placement& placement, const Outline& users,
                            const Orientation& sorted, std::vector<std::int32_t>& entry_users) {
  entry_users.reserve(users.owned_entries());
  for (Index user = users.first; user < users.end; ++user) {
    entry_users.resize(users.offsets[user + 1] - users.offsets[users.first],
                       static_cast<std::int32_t>(user - users.first));
  }
  placement.device().wait();
  Entries own{{},
              sorted.columns,
              sorted.values,
              sorted.weights,
              static_cast<std::int32_t>(std::max<Index>(users.end - users.first, 1)),
              users.share.item_count};
  const StreamedRows& streamed = sorted.streamed;
  if (!streamed.blocks.empty()) {
    own.items = {streamed.columns.data(), std::ssize(streamed.columns)};
    own.values = {streamed.values.data(), std::ssize(streamed.values)};
    own.weights = {streamed.weights.data(), std::ssize(streamed.weights)};
  }
  ResidentEntries entries(placement.home(),
                          streamed.blocks.empty() ? placement.device() : placement.home(), own);
  entries.users = {placement.home(), entry_users};
  return entries;
}

}  // namespace

Placement::Placement(Queue& device, const Team& team, std::size_t whole_bytes)
    : device_(&device), team_(team) {
  if (team.alone() && device.has_room(whole_bytes)) return;
  host_ = kernels::open_cpu_queue({.threads = device.threads()});
}

std::size_t Placement::whole_bytes(Queue& device, Index rows, const ModelShape& model, bool tune) {
  constexpr Index kSplitBytesPerEntry = 16 + 8;
  return (rows + model.validation_rows) * kSortingBytesPerEntry +
         (tune ? rows * kSplitBytesPerEntry : 0) + model_bytes(device, model, rows);
}

Queue& Placement::sorter(Index entries) const {
  const Index bytes = entries * kSortingBytesPerEntry + small_workspaces(device());
  return device().has_room(bytes) ? device() : home();
}

void Placement::distribute(const Entries& share, const RowCuts& cuts,
                           const BlockReceiver& receive) const {
  if (whole()) return receive(0, share);
  distribute_blocks(*host_, team_, share, cuts, receive);
}

RowCuts Placement::blocks_for(const Entries& share) const {
  if (whole()) return {{0, share.user_count}};
  const Outline outline(home(), team_, share);
  return cut_into_blocks(outline.offsets, outline.owners,
                         usual_block(outline.offsets.back(), team_.count()));
}

RatingMatrix Placement::matrix(const Entries& share, const ModelShape& model) const {
  constexpr Index kLeastBytesPerEntry = 4 + 4;  // Its column in each orientation.
  ModelShape least = model;
  least.users /= team_.count();
  device().require_capacity(model_bytes(device(), least, 0) + kLeastBytesPerEntry * share.size());
  if (whole()) return {device(), share, /*in_place=*/true};
  const Outline users(home(), team_, share, model.owners);
  const std::vector<Index> item_offsets = user_offsets(home(), team_, share.transposed());
  const BlockPlan plan = plan_blocks(*this, users, item_offsets, model);
  RatingMatrix spread;
  spread.team = team_;
  spread.weight_range = weight_range_of(home(), share, team_);
  spread.by_user = sort_users(*this, users, plan);

  std::vector<std::int32_t> entry_users;
  const ResidentEntries own = team_.alone()
                                  ? ResidentEntries(home(), home(), share)
                                  : own_entries(*this, users, spread.by_user, entry_users);
  // The processes solve a block of items together, so the whole log's entries decide its size.
  const RowCuts item_blocks =
      cut_into_blocks(item_offsets, {{0, share.item_count}},
                      std::min(plan.block_entries * team_.count(), plan.most_entries));
  spread.by_item =
      sort_blocks(*this, Outline(home(), Team(), own.entries().transposed()), plan, item_blocks);
  sum_everywhere(team_, device(), spread.by_item.totals);
  return spread;
}

Orientation Placement::by_user(const Entries& share, const ModelShape& model) const {
  if (whole()) {
    return orient(device(), group_by(device(), share.users, share.user_count), share.items, share);
  }
  const Outline users(home(), team_, share, model.owners);
  return sort_users(*this, users, plan_blocks(*this, users, {}, model));
}

Orientation Placement::by_item(const Entries& share, const ModelShape& model) const {
  if (team_.alone()) return by_user(share.transposed(), model);
  return std::move(matrix(share, model).by_item);
}

ResidentEntries::ResidentEntries(Queue& queue, const Queue& from, const Entries& entries)
    : users(queue, view_of(from, entries.users)),
      items(queue, view_of(from, entries.items)),
      values(queue, view_of(from, entries.values)),
      weights(queue, view_of(from, entries.weights)),
      user_count(entries.user_count),
      item_count(entries.item_count) {}

}  // namespace tare::detail
