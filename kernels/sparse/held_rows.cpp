#include "sparse/held_rows.hpp"

#include <vector>

#include <fmt/core.h>

#include "tare/error.hpp"

#include "vector/vector.hpp"

namespace tare::kernels {
namespace {

template <class Test>
Buffer<Position> rows_passing(Queue& queue, Index rows, const Test& test) {
  constexpr Index kRunsPerTask = kElementsPerTask / kRowsPerRun;
  if (rows > kMostSortedRows) {
    throw InvalidInput(
        fmt::format("there are {} rows, and one device splits at most {}", rows, kMostSortedRows));
  }
  const Index runs = ceil_div(rows, kRowsPerRun);
  const Buffer<Index> offsets = zeros<Index>(queue, runs + 1);
  for_each(queue, runs, ListPassing<Test>{test, rows, offsets, {}}, kRunsPerTask);
  run(queue, ExclusiveScan{offsets});
  Buffer<Position> listed(queue, download_one(queue, offsets, runs));
  for_each(queue, runs, ListPassing<Test>{test, rows, offsets, listed}, kRunsPerTask);
  return listed;
}

}  // namespace

// Each choice depends on those before it. But a row that is not taken while all are still wanted
// never is, which leaves the host about wanted (1 + log(rows / wanted)) rows to go through.
Buffer<std::uint8_t> mark_sample(Queue& queue, Index rows, Index wanted, std::uint64_t seed,
                                 const LogPart& part) {
  const SplitDraws draws(seed);
  const Index first = part.before;
  const Index total = first + rows + part.after;
  std::vector<Position> taken =
      download(queue, rows_passing(queue, rows, MayBeTaken{draws, total, wanted, first}));
  const auto take = [&](Index earlier) {
    const Index left = wanted - earlier;
    Index count = 0;
    for (const Position row : taken) {
      taken[count] = row;  // A branch here could not be predicted.
      count += draws.takes(first + row, total, left - count) ? 1 : 0;
    }
    taken.resize(count);
    return earlier + count;
  };
  if (part.in_turn) {
    part.in_turn(take);
  } else {
    take(0);
  }
  Buffer<std::uint8_t> marks = zeros<std::uint8_t>(queue, rows);
  for_each(queue, std::ssize(taken), MarkRows{upload(queue, taken), marks});
  return marks;
}

Buffer<std::uint8_t> mark_per_user(Queue& queue, Span<const std::int32_t> users,
                                   std::int32_t user_count, Index most_users, double fraction,
                                   std::uint64_t seed, Index first_row) {
  const SplitDraws draws(seed);
  const Buffer<Position> rows =
      rows_passing(queue, users.size(), IsOfDrawnUser{Random(seed), users, user_count, most_users});
  {
    const Buffer<std::uint64_t> keys(queue, rows.size());
    for_each(queue, rows.size(), DrawRowKeys{draws, rows, keys, first_row});
    run(queue, SortByKey<std::uint64_t>{keys, rows});
  }
  const Buffer<std::int32_t> row_users(queue, rows.size());
  for_each(queue, rows.size(), Gather<std::int32_t>{users, rows, row_users});
  const Groups groups = group_by(queue, row_users, user_count);
  Buffer<std::uint8_t> marks = zeros<std::uint8_t>(queue, users.size());
  for_each(queue, rows.size(),
           MarkQuotas{draws, fraction, rows, row_users, groups.offsets, groups.order, marks});
  return marks;
}

Buffer<Position> rows_marked(Queue& queue, Span<const std::uint8_t> marks, std::uint8_t mark) {
  return rows_passing(queue, marks.size(), HasMark{marks, mark});
}

}  // namespace tare::kernels
