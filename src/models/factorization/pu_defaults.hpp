#pragma once

// The rules that set the options of positive-only models from the data. Their results have three
// digits, so the order of the sums behind them, and thus the number of processes, does not show.

#include <cstdint>

#include "tare/view.hpp"

namespace tare::detail {

/// The size of a positive-only log.
struct PairStatistics {
  double users = 0;
  double items = 0;
  double pairs = 0;
  double mean_confidence = 1;

  /// The mean confidence times the root of the density. That is halfway, in ratio, between a cell
  /// that weighs as much as a pair, and all cells together weighing as much as all pairs.
  double alpha() const;

  /// The penalty cuts off the singular values that are below it, in the matrix of confidences with
  /// each row and column divided by the root of weight^exponent. This is a share of the largest one
  /// that pairs at random would have.
  double l2(double alpha, double exponent) const;

  /// The penalty on a user's factor, or an item's, at the mean weight.
  double row_penalty(bool of_user, double alpha, double l2, double exponent) const;
};

/// -1/4, which gives an item a total weight of count^(3/4), as word2vec's noise does. It shrinks
/// to 0 as the counts, which are on the host, vary no more than chance would make them.
double usual_item_power(View<std::int32_t> counts);

}  // namespace tare::detail
