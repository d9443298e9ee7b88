// Counting a user's earlier ratings takes all of that user's rows on one device. If they lie in
// several shares, or do not fit, the users are dealt into groups. In each round every process
// receives one group's rows, counts, and sends the counts back.

#include "weighting/binning/earlier.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>
#include <vector>

#include "binning/log.hpp"
#include "core/handover.hpp"
#include "sparse/sparse.hpp"

namespace tare::detail {
namespace {

// The most that counting holds for a row: its columns, two sorts' arrays, and its count.
constexpr std::size_t kCountingBytes = 52;

// Rows in the queue's memory.
struct RatingEvents {
  Resident<std::int32_t> users;
  Resident<std::int32_t> items;
  Resident<std::int32_t> days;
};

// Each item's place among the ids, shortest first, which puts numbers in order. Unlike its index,
// that does not depend on the order of the rows.
std::vector<std::int32_t> item_ranks(const IdSpace& items) {
  std::vector<std::int32_t> order(items.count);
  std::iota(order.begin(), order.end(), 0);
  if (items.ids == nullptr) return order;
  std::ranges::sort(order, {}, [&](std::int32_t item) {
    const std::string_view id = items.ids->name(item);
    return std::pair(id.size(), id);
  });
  std::vector<std::int32_t> ranks(order.size());
  for (std::int32_t rank = 0; rank < items.count; ++rank) ranks[order[rank]] = rank;
  return ranks;
}

// Each user's moments, together and in order.
class UserHistories {
 public:
  UserHistories(Queue& queue, const RatingEvents& log, std::int32_t user_count,
                Span<const std::int32_t> ranks, std::int64_t last_day)
      : queue_(queue), ranks_(ranks), moments_(queue, log.users.size()) {
    // Sort by moment, then stably by user.
    const Index rows = moments_.size();
    const kernels::RowMoments moments{log.days, log.items, ranks};
    const Buffer<kernels::Position> by_moment(queue, rows);
    for_each(queue, rows, kernels::Sequence{by_moment});
    for_each(queue, rows, kernels::WriteMoments{moments, by_moment, moments_});
    const auto moment_count = static_cast<std::uint64_t>((last_day + 2) * (ranks.size() + 1));
    run(queue, kernels::SortByKey<std::uint64_t>{moments_, by_moment,
                                                 static_cast<int>(std::bit_width(moment_count))});
    const Buffer<std::int32_t> users(queue, rows);
    for_each(queue, rows, kernels::Gather<std::int32_t>{log.users, by_moment, users});
    kernels::Groups groups = group_by(queue, users, user_count);
    for_each(queue, rows, kernels::ComposeOrders{by_moment, groups.order});
    for_each(queue, rows, kernels::WriteMoments{moments, groups.order, moments_});
    offsets_ = std::move(groups.offsets);
  }

  Buffer<std::int32_t> count_before(const RatingEvents& rows) const {
    Buffer<std::int32_t> counts(queue_, rows.users.size());
    for_each(queue_, counts.size(),
             kernels::CountEarlier{
                 rows.users, {rows.days, rows.items, ranks_}, offsets_, moments_, counts});
    return counts;
  }

 private:
  Queue& queue_;
  Span<const std::int32_t> ranks_;
  Buffer<std::uint64_t> moments_;
  Buffer<Index> offsets_;
};

// A share's rows by group. The user u is the number u / groups of the group u % groups, and the
// group g goes to the process g % processes in the round g / processes.
class DealtEvents {
 public:
  DealtEvents(const LogRows& rows, int groups)
      : rows_(rows),
        users_(rows.users.to_vector()),
        items_(rows.items.to_vector()),
        days_(rows.days.to_vector()),
        members_(groups),
        counts_(users_.size()) {
    for (Index row = 0; row < rows.size(); ++row) {
      if (users_[row] == kUnknown) continue;  // Its count stays 0.
      members_[users_[row] % groups].push_back(row);
      users_[row] /= groups;
    }
  }

  RatingEvents deal(int round) {
    const int processes = rows_.team.count();
    std::vector<Index> sizes(processes);
    dealt_.clear();
    for (int p = 0; p < processes; ++p) {
      const std::vector<Index>& group = members_[round * processes + p];
      dealt_.insert(dealt_.end(), group.begin(), group.end());
      sizes[p] = std::ssize(group);
    }
    handover_.emplace(rows_.team, std::move(sizes));
    return {send(users_), send(items_), send(days_)};
  }

  /// Takes the counts of the rows that were last dealt to this process.
  void answer(Span<const std::int32_t> counts) {
    const std::vector<std::int32_t> own = handover_->reply(download(rows_.queue, counts));
    for (std::size_t i = 0; i < own.size(); ++i) counts_[dealt_[i]] = own[i];
  }

  Array<std::int32_t> counts() const { return rows_.keep<std::int32_t>(counts_); }

 private:
  Resident<std::int32_t> send(const std::vector<std::int32_t>& column) const {
    std::vector<std::int32_t> cells(dealt_.size());
    for (std::size_t i = 0; i < cells.size(); ++i) cells[i] = column[dealt_[i]];
    return Resident(upload(rows_.queue, handover_->send(cells)));
  }

  const LogRows& rows_;
  std::vector<std::int32_t> users_;
  std::vector<std::int32_t> items_;
  std::vector<std::int32_t> days_;
  std::vector<std::vector<Index>> members_;  // Each group's rows.
  std::vector<Index> dealt_;  // The rows of the latest round.
  std::optional<Handover> handover_;
  std::vector<std::int32_t> counts_;
};

// Enough for a group of twice the mean size to fit every process.
int rounds_needed(const LogRows& log, const LogRows& others) {
  const std::size_t room = log.queue.workspace_bytes(SIZE_MAX) / kCountingBytes;
  const auto fitting = static_cast<Index>(std::clamp<std::size_t>(room, 64, INT32_MAX));
  const Index rounds = kernels::ceil_div(log.total() + others.total(), fitting * log.team.count());
  return static_cast<int>(std::ranges::max(log.team.gather_each(rounds)));
}

}  // namespace

LogValues::Values earlier_ratings(const LogRows& log, const LogRows& others,
                                  std::int32_t user_count, const IdSpace& items,
                                  std::int64_t last_day) {
  Queue& queue = log.queue;
  const Buffer<std::int32_t> ranks = upload(queue, item_ranks(items));
  const int rounds = rounds_needed(log, others);
  const int groups = rounds * log.team.count();
  if (groups == 1) {
    const auto whole = [&](const LogRows& rows) {
      return RatingEvents{{queue, rows.users}, {queue, rows.items}, {queue, rows.days}};
    };
    const RatingEvents events = whole(log);
    const UserHistories histories(queue, events, user_count, ranks, last_day);
    return {publish(queue, histories.count_before(events)),
            publish(queue, histories.count_before(whole(others)))};
  }

  DealtEvents own(log, groups);
  DealtEvents other(others, groups);
  for (int round = 0; round < rounds; ++round) {
    const RatingEvents events = own.deal(round);
    const UserHistories histories(queue, events, user_count / groups + 1, ranks, last_day);
    own.answer(histories.count_before(events));
    other.answer(histories.count_before(other.deal(round)));
  }
  return {own.counts(), other.counts()};
}

}  // namespace tare::detail
