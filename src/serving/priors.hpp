#pragma once

// What a model knows of a user or an item apart from its rows: its features, or its neighbours.

#include <cstdint>
#include <vector>

#include "models/factorization/factorization.hpp"

namespace tare::detail {

/// Row r's factor x pays stiffness[r] |x - centre r|^2, and its bias is drawn to biases[r].
struct RowPriors {
  /// Of the rows of `side` that `ids` name; `kUnknown` stands for one that the model lacks. A row's
  /// neighbours stay as the model has them. Empty if the side has no graph and no features.
  RowPriors(Queue& queue, const FactorData& model, const FactorSide& side,
            const std::vector<std::int32_t>& ids);

  bool empty() const { return stiffness.empty(); }

  /// Solves `side`, whose penalties are set, exactly: as `update_side`, under these priors too.
  void solve(Queue& queue, const Objective& objective, const Entries& entries,
             const kernels::FactorSpan& fixed, Span<const float> background,
             const Side& side) const;

  std::vector<float> centres;  ///< Padded as a `Side` is.
  std::vector<float> biases;
  std::vector<float> stiffness;
  bool replaces_penalty = false;  ///< Whether x does not also pay its usual penalty.
};

}  // namespace tare::detail
