#pragma once

// Solves one side of a trained model again, under other weights and against the other side.

#include "models/factorization/factor_trainer.hpp"

namespace tare::detail {

/// A copy of a model's side: of the rows that `sources` names, or of all if it is empty. A source
/// of `kUnknown` gives zeros.
Side load_side(Queue& queue, const FactorSide& side, int rank,
               Span<const std::int32_t> sources = {});

/// The entries of the rows to solve.
struct WeighedSide {
  Orientation rows;
  kernels::Extent weight_range{1, 1};
};

class HalfSteps {
 public:
  /// Borrows `model` and the graphs. Unless the settings are exact, rows take a few conjugate
  /// gradient steps from where they are.
  HalfSteps(Queue& queue, const FactorData& model, const AlsSettings& settings);

  /// Each replaces its last argument, whose penalties then follow the new weights. The users
  /// may be some of the model's, unless they have a graph. For SVD++, their columns ascend.
  void solve_users(const WeighedSide& entries, const Side& items, const Side& users) const;
  /// Collective: the entries and the users are this process's.
  void solve_items(const Team& team, const WeighedSide& entries, const Side& users,
                   const Side& items) const;

 private:
  Queue& queue_;
  const Objective& objective_;
  AlsSettings settings_;
  Side implicit_;  // SVD++'s y; it has no rows in other models.
};

}  // namespace tare::detail
