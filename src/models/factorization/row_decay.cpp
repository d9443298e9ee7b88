#include "models/factorization/row_decay.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "core/checks.hpp"
#include "core/model_sections.hpp"
#include "histogram/tally.hpp"
#include "parallel/device_arrays.hpp"
#include "vector/vector.hpp"
#include "weights/weights.hpp"

namespace tare::detail {
namespace {

// `unit` is the half-life's units in one of the distances'.
template <class Distance>
Buffer<float> decayed(Queue& queue, Span<const Distance> distances, double unit, const Decay& decay,
                      Span<const float> base) {
  const double rate = std::min<double>(unit / decay.half_life, std::numeric_limits<float>::max());
  Buffer<float> weights(queue, distances.size());
  for_each(queue, weights.size(),
           kernels::DecayRows<Distance>{distances, base, static_cast<float>(rate),
                                        static_cast<float>(decay.floor), weights});
  return weights;
}

// Scales `weights` so that each user has the total that they have in `rows`. The penalty on a
// factor grows with that total, and so stays as it was.
Buffer<float> keep_user_totals(Queue& queue, const Team& team, const Entries& rows,
                               Buffer<float> weights) {
  const KeyTotals wanted(queue, team, rows.users, rows.user_count, rows.weights);
  const KeyTotals totals(queue, team, rows.users, rows.user_count, weights);
  const Buffer<float> factors(queue, rows.user_count);
  for_each(
      queue, factors.size(),
      kernels::DivideTotals{wanted.sums, totals.sums, totals.per_unit / wanted.per_unit, factors});
  for_each(queue, weights.size(), kernels::ScaleByKey{rows.users, factors, weights});
  return weights;
}

}  // namespace

KeyTotals::KeyTotals(Queue& queue, const Team& team, Span<const std::int32_t> keys,
                     std::int32_t key_count, Span<const float> weights)
    : sums(kernels::zeros<Index>(queue, key_count)) {
  if (team.any(!weights.empty())) {
    const double greatest =
        team.sum(reduce(queue, weights.size(), kernels::FindExtent<float>{weights})).high;
    // A power of two, so that scaling is exact, which leaves each amount below 2^27.
    if (greatest > 0) per_unit = std::ldexp(1, std::min(26 - std::ilogb(greatest), 127));
    run(queue, kernels::Tally<kernels::KeyedValues>{
                   keys.size(), {keys, weights, static_cast<float>(per_unit)}, sums});
  } else {
    run(queue, kernels::Tally<kernels::Occurrences>{keys.size(), {keys}, sums});
  }
  sum_everywhere(team, queue, sums);
}

void check_weighting(const LogWeighting& weighting) {
  check_fields(weighting);
  const std::vector<float>& edges = weighting.value_edges;
  require(
      edges.size() + 1 == std::max<std::size_t>(weighting.value_weights.size(), 1),
      "there are {} `value_weights` and {} `value_edges`; an edge lies between each two weights",
      weighting.value_weights.size(), edges.size());
  require(ascends_strictly(edges), "the `value_edges` must ascend");
}

Resident<float> weights_by_value(Queue& queue, const Entries& rows, const LogWeighting& weighting) {
  if (weighting.value_weights.empty()) return {queue, view_of(queue, rows.weights)};
  Buffer<float> weights(queue, rows.size());
  for_each(queue, weights.size(),
           kernels::WeighRatings{rows.values, upload(queue, weighting.value_edges),
                                 upload(queue, weighting.value_weights), rows.weights, weights});
  return Resident(std::move(weights));
}

Buffer<float> places_from_end(Queue& queue, const Team& team, const DatedRows& rows) {
  const Timelines timelines(queue, rows.entries.users, rows.ages, rows.entries.user_count,
                            rows.scale);
  return timelines.places_of(queue, team, timelines);
}

Buffer<float> weights_by_place(Queue& queue, const Team& team, const Entries& rows,
                               Span<const float> places, const Decay& decay) {
  return keep_user_totals(queue, team, rows, decayed(queue, places, 1, decay, rows.weights));
}

Buffer<float> weights_by_age(Queue& queue, const Team& team, const DatedRows& rows,
                             const Decay& decay, double* log_scale) {
  Buffer<float> weights =
      decayed(queue, rows.ages, rows.scale.days(1), decay, rows.entries.weights);
  if (log_scale == nullptr) {
    return keep_user_totals(queue, team, rows.entries.transposed(), std::move(weights));
  }
  if (*log_scale == 0) {
    const double wanted = total_weight(queue, rows.entries, team);
    *log_scale = wanted / total_weight(queue, rows.under(weights).entries, team);
  }
  for_each(queue, weights.size(), kernels::ScaleWeights{weights, *log_scale});
  return weights;
}

double typical_age(Queue& queue, const DatedRows& rows, const Team& team) {
  const RankedAges ages(queue, team, rows.ages);
  const Age median = ages[ages.size() / 2];
  return rows.scale.days(median > 0 ? median : ages[ages.size() - 1]);
}

RankedAges::RankedAges(Queue& queue, const Team& team, Span<const Age> ages)
    : queue_(queue),
      team_(team),
      ascending_(sorted_ages(queue, ages)),
      size_(team.sum(ages.size())) {}

// The least age with more than `place` rows at or under it. Shared rows are on the host.
Age RankedAges::operator[](Index place) const {
  if (team_.alone()) return download_one(queue_, ascending_, place);
  const auto ages = std::views::iota(Index{0}, Index{std::numeric_limits<Age>::max()} + 1);
  return static_cast<Age>(*std::ranges::partition_point(ages, [&](Index age) {
    return team_.sum(kernels::count_at_most(ascending_, age)) <= place;
  }));
}

}  // namespace tare::detail
