#include "models/factorization/row_owners.hpp"

#include <algorithm>
#include <atomic>
#include <numeric>
#include <ranges>

#include "core/checks.hpp"
#include "runtime/random.hpp"

namespace tare::detail {
namespace {

std::uint64_t hash_of(const IdSpace& space) {
  const kernels::Random random(space.count);
  std::uint64_t hash = random.bits(0);
  for (std::int32_t index = 0; space.ids != nullptr && index < space.ids->size(); ++index) {
    for (const unsigned char byte : space.ids->name(index)) hash = random.bits(hash + byte);
    hash = ~hash;
  }
  return hash;
}

template <class T>
Span<const T> host_span(const std::vector<T>& values) {
  return {values.data(), std::ssize(values)};
}

}  // namespace

WholeLog::WholeLog(const Team& team, const RatingsView& share)
    : rows(team.sum(share.size())), has_values(team.any(!share.values.empty())) {
  if (team.alone()) return;
  require(!has_values || !share.values.empty() || share.size() == 0,
          "only some processes' shares of the log have values");
  const auto spaces = team.gather_each(hash_of(users_of(share)) + 3 * hash_of(items_of(share)));
  require(std::ranges::count(spaces, spaces.front()) == team.count(),
          "the processes' shares of the log must have the same users and items, in the same order");
}

std::vector<Index> user_offsets(Queue& host, const Team& team, const Entries& share) {
  std::vector<Index> offsets(Index{share.user_count} + 1);
  const bool contended = host.threads() > 1;
  kernels::parallel_ranges(host.threads(), share.size(), kernels::kElementsPerTask,
                           [&](Index begin, Index end) {
                             for (Index i = begin; i < end; ++i) {
                               Index& count = offsets[share.users[i] + 1];
                               if (contended) {
                                 std::atomic_ref(count).fetch_add(1, std::memory_order_relaxed);
                               } else {
                                 ++count;
                               }
                             }
                           });
  team.sum_each(offsets);
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  return offsets;
}

RowCuts split_by_entries(std::span<const Index> offsets, int processes) {
  constexpr Index kEntriesPerRow = 16;  // As many as take the room of a factor of rank 64.
  const Index rows = std::ssize(offsets) - 1;
  RowCuts owners{.starts = std::vector<Index>(processes + 1)};
  for (int p = 0; p <= processes; ++p) {
    const Index load = (offsets.back() + kEntriesPerRow * rows) * p / processes;
    owners.starts[p] = *std::ranges::partition_point(
        std::views::iota(Index{0}, rows + 1),
        [&](Index row) { return offsets[row] + kEntriesPerRow * row < load; });
  }
  return owners;
}

RowCuts user_owners(Queue& host, const Team& team, const Entries& share) {
  if (team.alone()) return {{0, share.user_count}};
  return split_by_entries(user_offsets(host, team, share), team.count());
}

RowCuts cut_into_blocks(std::span<const Index> offsets, const RowCuts& owners, Index most_entries) {
  const int processes = static_cast<int>(owners.starts.size()) - 1;
  std::vector<std::vector<Index>> starts(processes);
  RowCuts cuts;
  for (int p = 0; p < processes; ++p) {
    const Index end = owners.first_row(p + 1);
    for (Index row = owners.first_row(p); row < end;) {
      starts[p].push_back(row);
      const auto past =
          std::ranges::upper_bound(offsets.first(end + 1), offsets[row] + most_entries);
      row = std::max<Index>(past - offsets.begin() - 1, row + 1);
    }
    cuts.rounds = std::max(cuts.rounds, std::ssize(starts[p]));
  }
  for (int p = 0; p < processes; ++p) {
    starts[p].resize(cuts.rounds, owners.first_row(p + 1));
    cuts.starts.insert(cuts.starts.end(), starts[p].begin(), starts[p].end());
  }
  cuts.starts.push_back(owners.starts.back());
  return cuts;
}

// Shares are consecutive pieces of the log, and pieces arrive in the order of their senders.
void distribute_blocks(Queue& host, const Team& team, const Entries& share, const RowCuts& cuts,
                       const BlockReceiver& receive) {
  const bool has_values = team.any(!share.values.empty());
  const bool has_weights = team.any(!share.weights.empty());
  std::vector<std::int32_t> block_of;
  for (std::int32_t block = 0; block + 1 < std::ssize(cuts.starts); ++block) {
    block_of.resize(cuts.starts[block + 1], block);
  }
  const auto blocks = [&](Index row, std::span<std::int32_t> keys) {
    for (std::int32_t& key : keys) {
      const std::int32_t user = share.users[row++];
      key = user == kUnknown ? Distributor::kStays : block_of[user];
    }
  };
  const Distributor rows(team, share.size(), blocks, cuts.rounds, host.threads());
  for (Index round = 0; round < cuts.rounds; ++round) {
    std::vector<std::int32_t> users = rows.send(share.users, round);
    const std::vector<std::int32_t> items = rows.send(share.items, round);
    const auto values = has_values ? rows.send(share.values, round) : std::vector<float>();
    const auto weights = has_weights ? rows.send(share.weights, round) : std::vector<float>();

    const Index block = team.index() * cuts.rounds + round;
    const auto first = static_cast<std::int32_t>(cuts.starts[block]);
    const auto count = static_cast<std::int32_t>(cuts.starts[block + 1] - first);
    if (count == 0) continue;
    for (std::int32_t& user : users) user -= first;
    receive(first, {host_span(users), host_span(items), host_span(values), host_span(weights),
                    count, share.item_count});
  }
}

ToOwners::ToOwners(const Team& team, const RowCuts& owners, Span<const std::int32_t> users)
    : team_(team),
      users_(users),
      first_user_(static_cast<std::int32_t>(owners.first_row(team.index()))),
      end_user_(static_cast<std::int32_t>(owners.first_row(team.index() + 1))),
      rows_(team, users.size(), [&](Index row, std::span<std::int32_t> keys) {
        for (std::int32_t& key : keys) {
          const std::int32_t user = users[row++];
          key = user == kUnknown ? team.index() : owners.owner_of(user);
        }
      }) {}

std::vector<std::int32_t> ToOwners::users() const {
  std::vector<std::int32_t> arrived = send(users_);
  for (std::int32_t& user : arrived) user -= user == kUnknown ? 0 : first_user_;
  return arrived;
}

EntryBuffers ToOwners::entries(Queue& host, const Entries& share) const {
  return {upload(host, users()),
          upload(host, send(share.items)),
          upload(host, send(share.values)),
          upload(host, send(share.weights)),
          std::max(end_user_ - first_user_, 1),
          share.item_count};
}

}  // namespace tare::detail
