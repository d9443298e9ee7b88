#include "data/hold_out.hpp"

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "sparse/held_rows.hpp"

namespace tare::detail {
namespace {

std::uint8_t mark_of(Part part) { return part == Part::held_out ? 1 : 0; }

}  // namespace

HoldOut HoldOut::at_random(Queue& queue, Index rows, double fraction, std::uint64_t seed,
                           Index most, const Team& team) {
  const Share share = team.share(rows);
  const Index wanted =
      std::min<Index>(std::llround(fraction * static_cast<double>(share.total)), most);
  const auto in_turn = [&](const std::function<Index(Index)>& take) {
    Index taken = 0;
    for (int process = 0; process < team.count(); ++process) {
      taken = team.gather_each(process == team.index() ? take(taken) : 0)[process];
    }
  };
  return {queue, kernels::mark_sample(queue, rows, wanted, seed,
                                      {share.first, share.total - share.first - rows, in_turn})};
}

HoldOut HoldOut::per_user(Queue& queue, const Entries& entries, double fraction, std::uint64_t seed,
                          Index most_users, const Team& team) {
  return {queue, kernels::mark_per_user(queue, entries.users, entries.user_count, most_users,
                                        fraction, seed, team.share(entries.size()).first)};
}

std::vector<RowMask> HoldOut::folds(const std::vector<std::int32_t>& clusters, int count,
                                    std::uint64_t seed) {
  std::vector<std::int32_t> turns(std::ranges::max(clusters) + 1);
  const kernels::Random random = kernels::Random(seed).stream(0);
  for (std::int32_t i = 0; i < std::ssize(turns); ++i) {
    turns[i] = i;
    std::swap(turns[i], turns[random.below(i, i + 1)]);
  }
  std::vector<RowMask> masks(count, RowMask(clusters.size()));
  for (std::size_t row = 0; row < clusters.size(); ++row)
    masks[turns[clusters[row]] % count][row] = 1;
  return masks;
}

Buffer<kernels::Position> HoldOut::rows(Part part) const {
  return kernels::rows_marked(*queue_, marks_, mark_of(part));
}

Buffer<float> HoldOut::weights(Span<const float> all, Part part) const {
  Buffer<float> masked(*queue_, marks_.size());
  for_each(*queue_, masked.size(), kernels::WeighMarked{{marks_, mark_of(part)}, all, masked});
  return masked;
}

std::shared_ptr<TuningSplit> TuningSplit::make(Queue& queue, const Entries& entries,
                                               const HoldOut& choice, bool tune, const Team& team) {
  TuningSplit split{choice.entries(entries, Part::kept), choice.entries(entries, Part::held_out)};
  const bool usable = total_weight(queue, split.kept.entries(), team) > 0 &&
                      total_weight(queue, split.held_out.entries(), team) > 0;
  require(usable || !tune, "the log is too small to tune on: a part of it must be held out");
  return usable ? std::make_shared<TuningSplit>(std::move(split)) : nullptr;
}

// More users or rows than these would cost time and change no choice.
Index most_ranked_users(const Entries& entries, bool tune, const Team& team) {
  constexpr Index kMost = 10'000;
  constexpr Index kFewest = 300;
  constexpr Index kScoresPerEntry = 300;
  return tune ? kMost
              : std::clamp(kScoresPerEntry * team.sum(entries.size()) / entries.item_count, kFewest,
                           kMost);
}

HoldOut tuning_rows(Queue& queue, const Entries& entries, bool positive_only, bool tune,
                    std::uint64_t seed, const Team& team) {
  constexpr Index kMostRatings = 1'000'000;
  return positive_only ? HoldOut::per_user(queue, entries, 0.2, seed,
                                           most_ranked_users(entries, tune, team), team)
                       : HoldOut::at_random(queue, entries.size(), 0.1, seed, kMostRatings, team);
}

}  // namespace tare::detail
