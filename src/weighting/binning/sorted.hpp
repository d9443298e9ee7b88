#pragma once

// Exact order statistics of values that lie in many chunks and processes, and stay there.
//
// Each chunk is sorted on its own. About sqrt(rows) keys from all of them serve as landmarks, whose
// ranks are sums of counts. A rank that is no landmark's lies among the about sqrt(rows) keys
// between two of them, and only those are gathered.

#include <cstdint>
#include <type_traits>
#include <vector>

#include "weighting/row_stream.hpp"

namespace tare::detail {

/// The ranks [begin, end) that hold one value, when all are sorted.
struct Tie {
  double value;
  Index begin;
  Index end;

  Index size() const { return end - begin; }
};

/// `Real` is float or double, and holds every value. Both zeros are equal, and NaN sorts last.
/// Every call is collective.
template <class Real>
class SortedValues {
 public:
  template <class T>
  SortedValues(const RowStream& rows, const Array<T>& values);

  Tie tie_at(Index rank);
  /// How many values are at most each limit.
  std::vector<Index> counts_at_most(const std::vector<Real>& limits) const;

 private:
  using Key = decltype(kernels::ordered_key(Real{}));

  void choose_landmarks(const std::vector<Key>& own_samples);
  using RunCounts = std::vector<std::vector<Index>>;  // For each run, a count for each limit.
  RunCounts counts_in_runs(const std::vector<Key>& limits) const;
  std::vector<Index> totals_of(const RunCounts& counts, std::size_t limits) const;
  void load_gap(std::size_t next_landmark);

  RowStream rows_;
  RowBuffer<Key> keys_;
  std::vector<View<Key>> runs_;  // The sorted parts of `keys_`.
  std::vector<Key> landmarks_;   // From the least possible key to the greatest.
  std::vector<Index> begins_;    // Of each landmark's tie.
  std::vector<Index> ends_;
  RunCounts run_begins_;  // The same within each run, so that a gap needs no search.
  RunCounts run_ends_;
  std::size_t gap_end_ = 0;  // The landmark that follows `gap_`.
  std::vector<Key> gap_;
};

}  // namespace tare::detail
