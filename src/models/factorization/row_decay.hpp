#pragma once

// The weights that a `LogWeighting` gives rows. Each result has the rows' own weights multiplied
// in. Calls that take a team are collective.

#include "tare/adapt.hpp"

#include "models/factorization/rating_matrix.hpp"
#include "weighting/binning/timeline.hpp"

namespace tare::detail {

/// Rows of a log with their ages, which are empty if it has no times.
struct DatedRows {
  Entries entries;
  Span<const Age> ages;
  AgeScale scale;
  /// Nanoseconds before the end of each row's second; empty if all times are whole seconds.
  Span<const Age> fine_ages;
  static constexpr Age kOldestFineAge = 999'999'999;

  Index size() const { return entries.size(); }
  DatedRows under(Span<const float> weights) const {
    DatedRows rows = *this;
    rows.entries.weights = weights;
    return rows;
  }
};

/// Throws `InvalidInput` for a number out of range, or edges that do not fit the value weights.
void check_weighting(const LogWeighting& weighting);

/// The rows' own weights, borrowed, if the rule has none by value.
Resident<float> weights_by_value(Queue& queue, const Entries& rows, const LogWeighting& weighting);

/// Each row's place from the end of its user's history. Costs one sort.
Buffer<float> places_from_end(Queue& queue, const Team& team, const DatedRows& rows);

/// For the users' side.
Buffer<float> weights_by_place(Queue& queue, const Team& team, const Entries& rows,
                               Span<const float> places, const Decay& decay);

/// For the items' side. Each item keeps its total weight, unless `log_scale` is given. The decay is
/// then multiplied by that, which if it is 0 is first set to what keeps the total of all rows.
Buffer<float> weights_by_age(Queue& queue, const Team& team, const DatedRows& rows,
                             const Decay& decay, double* log_scale);

/// The median age of the rows in days, which the half-lives to try are fractions of. If that is 0,
/// the greatest.
double typical_age(Queue& queue, const DatedRows& rows, const Team& team = Team());

/// The ages of all processes' rows, in ascending order. Each process sorts and keeps its own.
class RankedAges {
 public:
  RankedAges(Queue& queue, const Team& team, Span<const Age> ages);

  Index size() const { return size_; }
  /// Collective.
  Age operator[](Index place) const;

 private:
  Queue& queue_;
  Team team_;
  Buffer<Age> ascending_;
  Index size_;
};

/// The total weight of each key's rows, in units of 1 / `per_unit`. Empty weights count the rows.
struct KeyTotals {
  KeyTotals(Queue& queue, const Team& team, Span<const std::int32_t> keys, std::int32_t key_count,
            Span<const float> weights = {});

  Buffer<Index> sums;
  double per_unit = 1;
};

}  // namespace tare::detail
