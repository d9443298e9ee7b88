#pragma once

#include <string>
#include <vector>

#include "tare/ratings.hpp"

#include "models/factorization/placement.hpp"
#include "sparse/confidence.hpp"

namespace tare::detail {

/// Merges the rows of a positive-only log into its distinct pairs with a positive count. The result
/// has no values, and its weights are the confidences, or empty if those are all 1. Costs one sort.
/// Throws `InvalidInput` for a negative value, or a confidence too large for a float.
/// The rows and the result are at home, where each process gets the pairs of a range of users.
EntryBuffers merge_positives(const Placement& placement, const Entries& rows,
                             const kernels::ConfidenceRule& rule);

/// What to merge for a half-step under a side's weights. Those scale the confidence that a pair was
/// trained with. Inside a logarithm, uneven weights would lower the mean confidence, and so act as
/// another alpha and penalty whatever the rows' times.
struct SidePositives {
  /// Borrows the `trained` rows and `side`, which is empty only if their weights are.
  SidePositives(Queue& queue, const Entries& trained, Span<const float> side,
                const kernels::ConfidenceRule& trained_rule);

  Entries rows;
  kernels::ConfidenceRule rule;

 private:
  Buffer<float> events_;
  Buffer<float> ratios_;
};

/// A log's distinct pairs. They borrow its columns if it lists them in order already.
struct PositivePairs {
  Resident<std::int32_t> users;
  Resident<std::int32_t> items;
  Buffer<float> weights;
  std::int32_t user_count = 0;
  std::int32_t item_count = 0;

  Entries entries() const { return {users, items, {}, weights, user_count, item_count}; }
};

/// Checks a training log and its weights, and merges them so. Throws `InvalidInput` also if no pair
/// is left.
PositivePairs positive_pairs(const Placement& placement, const RatingsView& log,
                             View<float> weights, const kernels::ConfidenceRule& rule,
                             std::vector<std::string>& warnings);

/// `given`, or what `Confidence::automatic` stands for on a log with or without values.
Confidence confidence_for(bool has_values, Confidence given);

}  // namespace tare::detail
