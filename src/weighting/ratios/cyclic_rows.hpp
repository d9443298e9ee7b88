#pragma once

#include <optional>
#include <vector>

#include "parallel/distributor.hpp"

namespace tare::detail {

struct RowRange {
  Index begin = 0;
  Index end = 0;

  Index size() const { return end - begin; }
  bool contains(Index row) const { return row >= begin && row < end; }
};

/// Shuffled rows in a cyclic distribution over P processes: process p holds the rows at places p, p
/// + P, p + 2P... So every range of places is split evenly, and rows of two samples that have the
/// same place meet. A process's "own" rows are those that it was given, in the order of their
/// places. In one process they are the held rows, and nothing moves.
class CyclicRows {
 public:
  CyclicRows() = default;
  /// `places` are those of the own rows, and are not read in one process.
  CyclicRows(const Team& team, Index own_rows, const std::vector<Index>& places);

  Index all_rows() const { return all_rows_; }
  /// The held rows among a range of places.
  RowRange held(RowRange places) const {
    return {held_before(places.begin), held_before(places.end)};
  }

  // The methods below are collective. They take float or double, and rows have `width` values.

  /// The held rows, from the own rows.
  template <class T>
  std::vector<T> distribute(const std::vector<T>& own, Index width) const;

  /// A value for each own row, from one for each held row.
  Buffer<double> take_back(Queue& queue, Buffer<double> values) const;

  /// Gives every process `count` evenly spaced rows of the first `among`, from the held rows.
  template <class T>
  std::vector<T> collect(Queue& queue, MatrixSpan<const T> rows, Index count, Index among) const;

  /// A value for each held row, from one for each place. This one is not collective.
  Buffer<double> held_part(Queue& queue, Buffer<double> values) const;

 private:
  Index held_before(Index place) const {
    return kernels::ceil_div(place - team_.index(), team_.count());
  }

  Team team_;
  Index all_rows_ = 0;
  std::optional<Distributor> distributor_;
  std::vector<Index> arrivals_;  // The held rows, in the order that they arrive.
};

}  // namespace tare::detail
