#pragma once

// What a model keeps of its training data, so that it can learn from new rows without the old log.
// The seen items already say which pairs occurred, so a row costs only its value: one byte, mostly.

#include <cstdint>
#include <vector>

#include "models/factorization/factor_data.hpp"
#include "models/factorization/rating_matrix.hpp"

namespace tare::detail {

/// Rows of a log on the host. Empty values or weights are all 1.
struct HostRows {
  Index size() const { return std::ssize(users); }
  /// The result has times only if both have.
  void append(const HostRows& more);
  /// Keeps the rows whose mark is set.
  void keep(const std::vector<bool>& marks);

  std::vector<std::int32_t> users;
  std::vector<std::int32_t> items;
  std::vector<float> values;
  std::vector<float> weights;
  std::vector<std::int64_t> times;
};

/// The values and weights of this process's entries, as a trainer has them.
Evidence download_evidence(Queue& queue, const Orientation& by_user);

/// Replaces the seen items and the evidence of `model` by `rows`, less those that are no event.
/// Under a `team`, they are the rows of this process's users.
void store_rows(Queue& queue, HostRows rows, FactorData& model, const Team& team = Team());

/// The rows of a range of users, as a log would have them: ratings or counts, with the caller's
/// weights. There are none if the model has no seen items. If it has no evidence, the values are
/// estimated from its factors.
HostRows stored_rows(const FactorData& model, const UserRange& users);

}  // namespace tare::detail
