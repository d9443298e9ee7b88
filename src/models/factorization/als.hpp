#pragma once

#include "tare/fit.hpp"

#include "models/factorization/factorization.hpp"

namespace tare::detail {

class GraphMatrix;

struct GraphRecipe {
  const GraphMatrix* users = nullptr;
  const GraphMatrix* items = nullptr;
  float strength = 0;
  int cg_steps = 0;

  bool any() const { return users != nullptr || items != nullptr; }
};

struct AlsSettings {
  bool exact = false;
  int cg_steps = 3;
  bool full_precision = false;
  bool by_coordinates = false;  ///< One round of coordinate descent in place of the CG steps.
  GraphRecipe graphs;
};

/// `Solver::als` where exact solves cost next to nothing, and otherwise `Solver::cg`. `rows`
/// counts the users and the items.
Solver pick_als_solver(Index entries, Index rows, int rank);

/// What an update may take in place of its own. Both are optional.
struct Substitutes {
  /// The `scaled_gram` of the whole fixed side, when the update is given only some of its rows.
  Span<const float> background;
  /// The entries' values, in the order of the rows, which must be resident.
  Span<const float> values;
};

/// Updates this process's rows of `side`, whose entries are `rows`, against the fixed side.
void update_side(Queue& queue, const Objective& objective, const Orientation& rows,
                 kernels::Extent weight_range, const kernels::FactorSpan& fixed, const Side& side,
                 const AlsSettings& settings, const Substitutes& given = {});

/// Updates the rows of `side`: together if it has a `graph`, which is one of the settings'.
/// `holders` are the processes that each have a part of every row's entries, as they do of an
/// item's.
void half_sweep(Queue& queue, const Team& holders, const Objective& objective,
                const Orientation& rows, kernels::Extent weight_range, const Side& fixed,
                const Side& side, const AlsSettings& settings, const GraphMatrix* graph = nullptr);

/// Updates the users, then the items.
void als_sweep(Factorization& model, const AlsSettings& settings);

}  // namespace tare::detail
