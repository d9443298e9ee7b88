#include "models/factorization/positives.hpp"

#include <bit>
#include <cmath>
#include <optional>
#include <utility>

#include "core/arrays.hpp"
#include "data/device_ratings.hpp"
#include "parallel/team.hpp"
#include "positives/positives.hpp"
#include "sparse/grouped_rows.hpp"

namespace tare::detail {
namespace {

EntryBuffers merge_cells(Queue& queue, const Entries& rows, const kernels::ConfidenceRule& rule) {
  const Index count = rows.size();
  const auto item_count = static_cast<std::uint64_t>(rows.item_count);
  const Buffer<std::uint64_t> cells(queue, count);
  for_each(queue, count, kernels::NumberCells{rows.users, rows.items, item_count, cells});
  const auto bits = static_cast<int>(std::bit_width(rows.user_count * item_count));
  const Buffer<kernels::Position> order = sort_rows(queue, cells, bits);

  const Buffer<float> confidences(queue, count);
  const Buffer<Index> places(queue, count + 1);
  for_each(queue, places.size(),
           kernels::RateCells{cells, order, rows.values, rows.weights, rule, confidences, places});
  run(queue, kernels::ExclusiveScan{places});
  const Index size = download_one(queue, places, count);
  EntryBuffers pairs{{queue, size}, {queue, size},   {},
                     {queue, size}, rows.user_count, rows.item_count};
  for_each(queue, count,
           kernels::ListPairs{cells, confidences, places, item_count, pairs.users, pairs.items,
                              pairs.weights});
  return pairs;
}

// Frees each piece as soon as it is copied.
template <class T>
Buffer<T> join_pieces(Queue& host, std::vector<std::vector<T>> pieces) {
  Index size = 0;
  for (const std::vector<T>& piece : pieces) size += std::ssize(piece);
  Buffer<T> joined(host, size);
  for (Index place = 0; std::vector<T>& piece : pieces) {
    upload(host, piece, joined.subspan(place, std::ssize(piece)));
    place += std::ssize(std::exchange(piece, std::vector<T>()));
  }
  return joined;
}

// All rows of a pair meet in its user's block.
EntryBuffers merge_in_blocks(const Placement& placement, const Entries& share,
                             const kernels::ConfidenceRule& rule) {
  Queue& host = placement.home();
  std::vector<std::vector<std::int32_t>> users;
  std::vector<std::vector<std::int32_t>> items;
  std::vector<std::vector<float>> weights;
  placement.distribute(share, placement.blocks_for(share), [&](Index first, const Entries& block) {
    Queue& sorter = placement.sorter(block.size());
    const EntryBuffers pairs =
        merge_cells(sorter, ResidentEntries(sorter, host, block).entries(), rule);
    users.push_back(download(sorter, pairs.users));
    for (std::int32_t& user : users.back()) user += static_cast<std::int32_t>(first);
    items.push_back(download(sorter, pairs.items));
    weights.push_back(download(sorter, pairs.weights));
  });
  return {join_pieces(host, std::move(users)),
          join_pieces(host, std::move(items)),
          {},
          join_pieces(host, std::move(weights)),
          share.user_count,
          share.item_count};
}

void check_counts(const Placement& placement, const Entries& rows) {
  require_at_least(placement.home(), rows.values, 0, "value",
                   "at least 0, as positive-only data has counts",
                   placement.team().share(rows.size()).first);
}

Buffer<float> checked_confidences(Buffer<float> confidences, kernels::Extent range) {
  require(std::isfinite(range.high),
          "a pair's confidence is too large for single precision; rescale the counts");
  if (range.low == 1 && range.high == 1) return {};
  return confidences;
}

// Nothing unless the rows are the pairs already, as those of a sparse matrix are.
std::optional<Buffer<float>> confidences_in_place(const Placement& placement, const Entries& rows,
                                                  const kernels::ConfidenceRule& rule) {
  Queue& queue = placement.home();
  if (!placement.whole() || !kernels::in_order(queue, {rows.users, rows.items, /*distinct=*/true}))
    return {};
  check_counts(placement, rows);
  Buffer<float> confidences(queue, rows.size());
  for_each(queue, rows.size(), kernels::RateRows{rows.values, rows.weights, rule, confidences});
  const auto range = reduce(queue, rows.size(), kernels::FindExtent<float>{confidences});
  if (range.low <= 0) return {};
  return checked_confidences(std::move(confidences), range);
}

}  // namespace

EntryBuffers merge_positives(const Placement& placement, const Entries& rows,
                             const kernels::ConfidenceRule& rule) {
  Queue& queue = placement.home();
  check_counts(placement, rows);
  EntryBuffers pairs =
      placement.whole() ? merge_cells(queue, rows, rule) : merge_in_blocks(placement, rows, rule);
  const kernels::Extent range = weight_range_of(queue, pairs.entries(), placement.team());
  pairs.weights = checked_confidences(std::move(pairs.weights), range);
  return pairs;
}

SidePositives::SidePositives(Queue& queue, const Entries& trained, Span<const float> side,
                             const kernels::ConfidenceRule& trained_rule)
    : rows(trained), rule(trained_rule) {
  rows.weights = side;
  rule.weighs_result = rule.form == Confidence::logarithmic;
  if (!rule.weighs_result || trained.weights.empty()) return;
  events_ = {queue, rows.size()};
  ratios_ = {queue, rows.size()};
  for_each(queue, rows.size(),
           kernels::SplitSideWeights{trained.values, trained.weights, side, events_, ratios_});
  rows.values = events_;
  rows.weights = ratios_;
}

// The log itself leaves the device once its pairs are known.
PositivePairs positive_pairs(const Placement& placement, const RatingsView& log,
                             View<float> weights, const kernels::ConfidenceRule& rule,
                             std::vector<std::string>& warnings) {
  Queue& queue = placement.home();
  const Team& team = placement.team();
  require(team.any(log.size() > 0), "the training log has no rows");
  DeviceRatings rows(queue, log);
  const Resident<float> row_weights = checked_weights(queue, team, weights, rows.size());
  const Entries events{rows.users,  rows.items,     rows.values,
                       row_weights, log.user_count, log.item_count};
  if (auto confidences = confidences_in_place(placement, events, rule)) {
    return {std::move(rows.users), std::move(rows.items), *std::move(confidences), log.user_count,
            log.item_count};
  }
  EntryBuffers pairs = merge_positives(placement, events, rule);
  require(team.any(!pairs.users.empty()), "no row of the training log has a positive count");
  if (team.sum(reduce(queue, rows.values.size(), kernels::FindExtent<float>{rows.values})).low ==
      0) {
    warnings.emplace_back("some rows have the value 0, and count as unobserved");
  }
  return {Resident(std::move(pairs.users)), Resident(std::move(pairs.items)),
          std::move(pairs.weights), pairs.user_count, pairs.item_count};
}

Confidence confidence_for(bool has_values, Confidence given) {
  if (given != Confidence::automatic) return given;
  return has_values ? Confidence::logarithmic : Confidence::linear;
}

}  // namespace tare::detail
