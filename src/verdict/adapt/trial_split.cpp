#include "verdict/adapt/trial_split.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include "adapt/trial.hpp"
#include "core/host_arrays.hpp"
#include "data/hold_out.hpp"
#include "factors/factors.hpp"
#include "models/factorization/row_owners.hpp"
#include "sparse/sparse.hpp"
#include "vector/vector.hpp"

namespace tare::detail {
namespace {

using Numbers = std::vector<std::int32_t>;

enum SplitStream : std::uint64_t { sampling = 0xada97, ties, scoring, halving };

DatedBuffers select_dated(Queue& queue, const DatedRows& rows,
                          Span<const kernels::Position> positions) {
  return {select_entries(queue, rows.entries, positions), gathered(queue, rows.ages, positions),
          rows.scale, gathered(queue, rows.fine_ages, positions)};
}

// The rows whose new user is not `kUnknown`, under that number.
DatedBuffers select_users(Queue& queue, const DatedRows& rows, Span<const std::int32_t> users,
                          std::int32_t user_count, bool needs_event = false) {
  Entries entries = rows.entries;
  entries.users = users;
  entries.user_count = user_count;
  const Buffer<Index> places(queue, rows.size() + 1);
  for_each(queue, places.size(),
           kernels::MarkPresentRows{users, entries.values, entries.weights, needs_event, places});
  run(queue, kernels::ExclusiveScan{places});
  const Buffer<kernels::Position> positions(queue, download_one(queue, places, rows.size()));
  for_each(queue, rows.size(), kernels::ListMarkedRows{places, positions});
  return select_dated(queue, {entries, rows.ages, rows.scale, rows.fine_ages}, positions);
}

// `numbers` has each user's new number.
DatedBuffers renumber_users(Queue& queue, const DatedRows& rows, const Numbers& numbers,
                            Index user_count, bool needs_event = false) {
  const Buffer<std::int32_t> users(queue, rows.size());
  for_each(queue, users.size(),
           kernels::Translate{rows.entries.users, upload(queue, numbers), users});
  return select_users(queue, rows, users, static_cast<std::int32_t>(user_count), needs_event);
}

std::vector<Index> rows_by_user(Queue& queue, const Team& team, const Entries& rows) {
  return download(queue, KeyTotals(queue, team, rows.users, rows.user_count).sums);
}

Numbers shuffled(Numbers values, const kernels::Random& random) {
  draw_to_front(values, std::ssize(values), random);
  return values;
}

// Each user's number in the sample, or `kUnknown`. A fifth of a long log keeps the search well
// under the time and the memory of the fit itself. Up to half of it goes to the target's users.
Numbers sample_users(const std::vector<Index>& lengths, const SplitPlan& plan) {
  constexpr Index kFewestRows = 1'000'000;
  constexpr Index kMostRows = 20'000'000;
  constexpr Index kFewestUsers = 5000;
  const Index total = std::reduce(lengths.begin(), lengths.end());
  const Index budget = std::clamp(total / 5, kFewestRows, kMostRows);
  Numbers numbers = count_up<std::int32_t>(std::ssize(lengths));
  if (plan.all_rows || total <= budget) return numbers;

  std::vector<bool> taken(lengths.size());
  Index rows = 0;
  Index users = 0;
  const auto take = [&](const Numbers& from, Index parts) {
    for (const std::int32_t user : shuffled(from, kernels::Random(plan.seed).stream(sampling))) {
      if (rows >= budget / parts && users >= kFewestUsers / parts) return;
      if (user == kUnknown || taken[user] || lengths[user] == 0) continue;
      taken[user] = true;
      rows += lengths[user];
      ++users;
    }
  };
  if (plan.target != nullptr) take(plan.target->log_users, 2);
  take(numbers, 1);
  for (std::int32_t next = 0; std::int32_t& user : numbers) user = taken[user] ? next++ : kUnknown;
  return numbers;
}

template <class T>
void gather_shares(Queue& queue, const Team& team, Buffer<T>& share) {
  if (!team.alone()) share = upload(queue, team.gather(download(queue, share)));
}

DatedBuffers from_all_processes(Queue& queue, const Team& team, DatedBuffers rows) {
  gather_shares(queue, team, rows.entries.users);
  gather_shares(queue, team, rows.entries.items);
  gather_shares(queue, team, rows.entries.values);
  gather_shares(queue, team, rows.entries.weights);
  gather_shares(queue, team, rows.ages);
  gather_shares(queue, team, rows.fine_ages);
  return rows;
}

// The age under which `tenths` of the rows lie. Rows of one time stay on one side of it, and the
// latest are always under it.
Index age_limit(const RankedAges& ages, int tenths) {
  if (tenths == 0) return 0;
  const Age at_cut = ages[ages.size() * tenths / 10];
  return std::max<Index>(at_cut, Index{ages[0]} + 1);
}

// Each user's rows from the latest to the earliest, with those of one time shuffled.
Timelines shuffled_timelines(Queue& queue, const DatedRows& rows, std::uint64_t seed,
                             Span<const Index> numbers) {
  const Span<const std::int32_t> users = rows.entries.users;
  const std::int32_t count = rows.entries.user_count;
  if (rows.fine_ages.empty()) return {queue, users, rows.ages, count, rows.scale, seed, numbers};
  // One key cannot hold both ages, so a stable sort by the second follows a sort within it.
  AgeScale second;
  second.oldest = DatedRows::kOldestFineAge;
  const Timelines within(queue, users, rows.fine_ages, count, second, seed, numbers);
  Timelines timelines(queue, gathered(queue, users, within.order),
                      gathered(queue, rows.ages, within.order), count, rows.scale);
  timelines.order = gathered(queue, Span<const kernels::Position>(within.order), timelines.order);
  return timelines;
}

Buffer<std::uint8_t> mark_latest(Queue& queue, const DatedRows& rows, std::uint64_t seed,
                                 Span<const Index> numbers = {}) {
  Buffer<std::uint8_t> marks(queue, rows.size());
  const Timelines timelines = shuffled_timelines(queue, rows, seed, numbers);
  for_each(queue, rows.size(),
           kernels::CutLatestRows{rows.entries.users, timelines.order, timelines.offsets(queue),
                                  kLatestRows, marks});
  return marks;
}

// A user's rows meet on one process, which marks them as it would in the whole log.
Buffer<std::uint8_t> mark_shared_latest(Queue& host, const Team& team, const DatedRows& rows,
                                        std::uint64_t seed) {
  const ToOwners route(team, user_owners(host, team, rows.entries), rows.entries.users);
  std::vector<Index> numbers(rows.size());
  std::iota(numbers.begin(), numbers.end(), team.share(rows.size()).first);
  numbers = route.send(numbers);
  const DatedBuffers own{{.users = upload(host, route.send(rows.entries.users)),
                          .user_count = rows.entries.user_count},
                         upload(host, route.send(rows.ages)),
                         rows.scale,
                         upload(host, route.send(rows.fine_ages))};
  const auto marks = mark_latest(host, own.rows(), seed, upload(host, numbers));
  return upload(host, route.reply(download(host, marks)));
}

// The rows to keep, and those to hold out.
std::pair<DatedBuffers, DatedBuffers> cut_log(Queue& queue, const Team& team, const DatedRows& rows,
                                              const SplitPlan& plan) {
  Buffer<std::uint8_t> marks;
  Index limit = 0;
  if (plan.serve == Serve::next) {
    const std::uint64_t seed = kernels::Random(plan.seed).bits(ties);
    marks =
        team.alone() ? mark_latest(queue, rows, seed) : mark_shared_latest(queue, team, rows, seed);
  } else if (team.any(rows.size() > 0)) {
    const RankedAges ages(queue, team, rows.ages);
    const Index least = age_limit(ages, plan.tenths_back);
    limit = age_limit(ages, plan.tenths_back + 1);
    marks = {queue, rows.size()};
    for_each(queue, rows.size(), kernels::CutYoungRows{rows.ages, least, limit, marks});
  }
  const HoldOut choice(queue, std::move(marks));
  std::pair parts{select_dated(queue, rows, choice.rows(Part::kept)),
                  select_dated(queue, rows, choice.rows(Part::held_out))};
  // Ages count from the end of the rows that are trained on.
  const Span<Age> ages = parts.first.ages;
  for_each(queue, ages.size(), kernels::LowerAges{static_cast<Age>(limit), ages});
  return parts;
}

// Rows to score, before their users are chosen.
struct ScorableRows {
  Entries entries;
  Team holders;                 // The processes that each have a share of them.
  Numbers kept_users;           // Each of their users in the kept rows, or `kUnknown`.
  std::vector<bool> unsampled;  // Whether the log knows the user, but its sample does not.
};

// Each candidate solves the scored users, and for positive-only data ranks every item for them. So
// they are limited, to a cost that stays a small part of a fit of all `log_rows`.
Numbers choose_scored(Queue& queue, const Team& team, const ScorableRows& scorable,
                      const Entries& kept, Index log_rows, const SplitPlan& plan) {
  constexpr Index kFewestUsers = 2000;
  constexpr Index kMostUsers = 20'000;
  const Index most_rows = std::max<Index>(log_rows / 20, 300'000);
  const Index most_scores = std::max<Index>(3 * log_rows, 50'000'000);
  const Index most_users =
      plan.positive_only ? std::min(most_scores / kept.item_count, kMostUsers) : kMostUsers;
  const std::vector<Index> kept_lengths = rows_by_user(queue, team, kept);
  const std::vector<Index> held_lengths = rows_by_user(queue, scorable.holders, scorable.entries);
  Numbers chosen;
  Index rows = 0;
  for (const std::int32_t user : shuffled(count_up<std::int32_t>(scorable.entries.user_count),
                                          kernels::Random(plan.seed).stream(scoring))) {
    const Index users = std::ssize(chosen);
    if (users >= kFewestUsers && (users >= most_users || rows >= most_rows)) break;
    const std::int32_t source = scorable.kept_users[user];
    const Index length = source == kUnknown ? 0 : kept_lengths[source];
    if (held_lengths[user] == 0 || scorable.unsampled[user]) continue;
    // A new user's ratings are predicted from the items' biases, but they get no ranking.
    if ((plan.positive_only && length == 0) || (plan.coupled_users && source == kUnknown)) continue;
    chosen.push_back(user);
    rows += length + held_lengths[user];
  }
  std::ranges::sort(chosen);
  return chosen;
}

// Fills in the split's rows to solve and to score.
void take_scored(Queue& queue, const ScorableRows& scorable, const Numbers& chosen,
                 const SplitPlan& plan, TrialSplit& split) {
  const std::int32_t kept_count = split.kept.entries.user_count;
  Numbers solved = count_up<std::int32_t>(plan.coupled_users ? kept_count : 0);
  Numbers held_numbers(scorable.entries.user_count, kUnknown);
  for (const std::int32_t user : chosen) {
    const std::int32_t source = scorable.kept_users[user];
    held_numbers[user] = plan.coupled_users ? source : static_cast<std::int32_t>(solved.size());
    if (!plan.coupled_users) solved.push_back(source);
  }
  Numbers own_numbers(kept_count, kUnknown);
  for (std::int32_t place = 0; place < std::ssize(solved); ++place) {
    if (solved[place] != kUnknown) own_numbers[solved[place]] = place;
  }
  split.solved = upload(queue, solved);
  split.own = from_all_processes(
      queue, split.team, renumber_users(queue, split.kept.rows(), own_numbers, std::ssize(solved)));
  EntryBuffers held = from_all_processes(queue, scorable.holders,
                                         renumber_users(queue, {scorable.entries}, held_numbers,
                                                        std::ssize(solved), plan.positive_only))
                          .entries;
  const UnseenRows unseen(queue, split.own.entries.entries(), held.users, held.items);
  split.trained_on = unseen.trained_on;
  if (unseen.trained_on > 0 && !plan.positive_only && split.timed) {
    held = select_users(queue, {held.entries()}, unseen.users, held.user_count).entries;
  }
  kernels::Groups groups = group_by(queue, held.users, held.user_count);
  split.held = select_entries(queue, held.entries(), groups.order);
  split.held_offsets = std::move(groups.offsets);
}

// A user counts with the weight of their ratings, or once in a ranking.
void describe_scored(Queue& queue, const Numbers& chosen, const SplitPlan& plan,
                     TrialSplit& split) {
  const EntryBuffers& held = split.held;
  if (plan.positive_only) split.relevant.emplace(queue, held.users, held.items, held.user_count);
  const KeyTotals weights(queue, Team(), held.users, held.user_count, held.weights);
  const std::vector<Index> totals = download(queue, weights.sums);
  const std::vector<Index> lengths = rows_by_user(queue, Team(), held.entries());
  const kernels::Random coin = kernels::Random(plan.seed).stream(halving);
  for (std::int32_t user = 0; user < held.user_count; ++user) {
    if ((plan.positive_only ? lengths[user] : totals[user]) == 0) continue;
    split.scored.ratios.push_back(
        plan.positive_only ? 1 : static_cast<double>(totals[user]) / weights.per_unit);
    const std::int32_t cluster = plan.coupled_users ? user : chosen[user];
    split.scored.clusters.push_back(cluster);
    split.scored.halves.push_back(coin.bits(cluster) % 2);
    split.scored_users.push_back(user);
  }
}

}  // namespace

UnseenRows::UnseenRows(Queue& queue, const Entries& trained, Span<const std::int32_t> row_users,
                       Span<const std::int32_t> row_items)
    : users(queue, row_users.size()) {
  const UserItems seen(queue, trained.users, trained.items, trained.user_count);
  const Index repeats =
      reduce(queue, users.size(), kernels::DropSeenPairs{row_users, row_items, seen.sets(), users});
  if (repeats > 0) trained_on = static_cast<double>(repeats) / static_cast<double>(users.size());
}

Serve kind_of_target(Queue& queue, const Team& team, const RatingsView& log, std::int64_t latest,
                     const RatingsView& target) {
  const DeviceRatings rows(queue, target, users_of(log), items_of(log));
  const Index total = team.sum(target.size());
  if (team.any(!target.times.empty())) {
    const Resident<std::int64_t> times(queue, target.times);
    const Index late = team.sum(reduce(queue, times.size(), kernels::CountFromTime{times, latest}));
    return 2 * late > total ? Serve::future : Serve::next;
  }
  // Without times, new users give the future away.
  constexpr Index kRowsPerNewUserRow = 10;
  const Index strangers = team.sum(reduce(queue, rows.size(), kernels::CountUnknown{rows.users}));
  return kRowsPerNewUserRow * strangers > total ? Serve::future : Serve::next;
}

TrialSplit::TrialSplit(Queue& queue, const Team& holders, const DatedRows& log,
                       const SplitPlan& plan)
    : team(holders) {
  const Numbers sampled = sample_users(rows_by_user(queue, team, log.entries), plan);
  const std::int32_t user_count = std::ranges::max(sampled) + 1;
  kept = renumber_users(queue, log, sampled, user_count, plan.positive_only);

  ScorableRows scorable;
  DatedBuffers held_out;
  if (plan.target != nullptr) {
    scorable.entries = plan.target->entries.entries();
    for (const std::int32_t user : plan.target->log_users) {
      scorable.kept_users.push_back(user == kUnknown ? kUnknown : sampled[user]);
      scorable.unsampled.push_back(user != kUnknown && sampled[user] == kUnknown);
    }
  } else {
    std::tie(kept, held_out) = cut_log(queue, team, kept.rows(), plan);
    scorable = {held_out.entries.entries(), team, count_up<std::int32_t>(user_count),
                std::vector<bool>(user_count)};
  }
  timed = team.any(!kept.ages.empty());
  const Numbers chosen =
      choose_scored(queue, team, scorable, kept.entries.entries(), team.sum(log.size()), plan);
  if (chosen.empty() || total_weight(queue, kept.entries.entries(), team) == 0) return;
  take_scored(queue, scorable, chosen, plan, *this);
  describe_scored(queue, chosen, plan, *this);
}

}  // namespace tare::detail
