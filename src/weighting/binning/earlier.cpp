// Counting a user's earlier ratings takes all of that user's rows on one device. If they lie in
// several shares, or do not fit, the users are cut into groups. In each round every process
// receives one group's rows, counts, and sends the counts back.

#include "weighting/binning/earlier.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>
#include <vector>

#include "binning/log.hpp"
#include "core/host_arrays.hpp"
#include "parallel/distributor.hpp"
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
  auto order = count_up<std::int32_t>(items.count);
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

// A share's rows by group, with each user numbered within its group.
class GroupedEvents {
 public:
  explicit GroupedEvents(const LogRows& rows)
      : rows_(rows),
        users_(rows.users.to_vector()),
        items_(rows.items.to_vector()),
        days_(rows.days.to_vector()),
        counts_(users_.size()) {}

  void add_to_loads(std::vector<Index>& rows_of_user) const {
    for (const std::int32_t user : users_) {
      if (user != kUnknown) ++rows_of_user[user];
    }
  }

  /// The group g has the users from `starts[g]` up to `starts[g + 1]`.
  void group(const std::vector<std::int32_t>& starts) {
    const int processes = rows_.team.count();
    const Index rounds = (std::ssize(starts) - 1) / processes;
    const auto blocks = [&](Index row, std::span<std::int32_t> keys) {
      for (std::int32_t& key : keys) {
        std::int32_t& user = users_[row++];
        key = Distributor::kStays;
        if (user == kUnknown) continue;  // Its count stays 0.
        const Index group = std::ranges::upper_bound(starts, user) - starts.begin() - 1;
        key = static_cast<std::int32_t>(group % processes * rounds + group / processes);
        user -= starts[group];
      }
    };
    distributor_.emplace(rows_.team, rows_.size(), blocks, rounds);
  }

  /// Sends the round's p-th group to the process p.
  RatingEvents distribute(int round) {
    round_ = round;
    return {send(users_), send(items_), send(days_)};
  }

  /// Takes the counts of the rows that last came to this process.
  void answer(Span<const std::int32_t> counts) {
    distributor_->reply(download(rows_.queue, counts), counts_, round_);
  }

  Array<std::int32_t> counts() const { return rows_.keep<std::int32_t>(counts_); }

 private:
  Resident<std::int32_t> send(const std::vector<std::int32_t>& column) const {
    return Resident(upload(rows_.queue, distributor_->send(column, round_)));
  }

  const LogRows& rows_;
  std::vector<std::int32_t> users_;
  std::vector<std::int32_t> items_;
  std::vector<std::int32_t> days_;
  std::optional<Distributor> distributor_;
  int round_ = 0;
  std::vector<std::int32_t> counts_;
};

// The rows that every process has room to count at once.
Index rows_that_fit(const RowStream& rows) {
  const std::size_t room = rows.queue.workspace_bytes(SIZE_MAX) / kCountingBytes;
  const auto own = static_cast<Index>(std::clamp<std::size_t>(room, 1, INT32_MAX));
  return std::ranges::min(rows.team.gather_each(own));
}

// Cuts the users into equally many groups for each process. A group passes `fitting` rows by less
// than its last user has.
std::vector<std::int32_t> group_starts(const std::vector<Index>& rows_of_user, Index fitting,
                                       int processes) {
  const Index rows = std::reduce(rows_of_user.begin(), rows_of_user.end());
  const Index groups = kernels::ceil_div(rows, fitting * processes) * processes;
  const Index group_rows = kernels::ceil_div(rows, groups);
  std::vector<std::int32_t> starts(groups + 1);
  std::int32_t user = 0;
  for (Index group = 1, before = 0; group < groups; ++group) {
    while (user < std::ssize(rows_of_user) && before < group * group_rows) {
      before += rows_of_user[user++];
    }
    starts[group] = user;
  }
  starts.back() = static_cast<std::int32_t>(rows_of_user.size());
  return starts;
}

}  // namespace

LogValues::Values earlier_ratings(const LogRows& log, const LogRows& others,
                                  std::int32_t user_count, const IdSpace& items,
                                  std::int64_t last_day) {
  Queue& queue = log.queue;
  const Buffer<std::int32_t> ranks = upload(queue, item_ranks(items));
  const Team& team = log.team;
  const Index fitting = rows_that_fit(log);
  if (team.alone() && log.size() + others.size() <= fitting) {
    const auto whole = [&](const LogRows& rows) {
      return RatingEvents{{queue, rows.users}, {queue, rows.items}, {queue, rows.days}};
    };
    const RatingEvents events = whole(log);
    const UserHistories histories(queue, events, user_count, ranks, last_day);
    return {publish(queue, histories.count_before(events)),
            publish(queue, histories.count_before(whole(others)))};
  }

  GroupedEvents own(log);
  GroupedEvents other(others);
  std::vector<Index> rows_of_user(user_count);
  own.add_to_loads(rows_of_user);
  other.add_to_loads(rows_of_user);
  team.sum_each(rows_of_user);
  const std::vector<std::int32_t> starts = group_starts(rows_of_user, fitting, team.count());
  own.group(starts);
  other.group(starts);
  for (int round = 0; round < (std::ssize(starts) - 1) / team.count(); ++round) {
    const int mine = round * team.count() + team.index();
    const RatingEvents events = own.distribute(round);
    const UserHistories histories(queue, events, starts[mine + 1] - starts[mine], ranks, last_day);
    own.answer(histories.count_before(events));
    other.answer(histories.count_before(other.distribute(round)));
  }
  return {own.counts(), other.counts()};
}

}  // namespace tare::detail
