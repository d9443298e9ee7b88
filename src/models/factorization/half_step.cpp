#include "models/factorization/half_step.hpp"

#include <algorithm>

#include "entry_sums/entry_sums.hpp"
#include "models/factorization/graph_trainer.hpp"
#include "models/factorization/user_sets.hpp"

namespace tare::detail {
namespace {

// New weights move a row further than a sweep of training does, and no later sweep catches up.
constexpr int kStepsUnderNewWeights = 6;

}  // namespace

Side load_side(Queue& queue, const FactorSide& side, int rank, Span<const std::int32_t> sources) {
  const Index rows = sources.empty() ? side.factors.size() / rank : sources.size();
  Side loaded(queue, rows, rank, !side.biases.empty());
  copy_rows(queue, side.factors, loaded.factors, sources);
  copy_rows(queue, side.biases, as_matrix(loaded.biases, 1), sources);
  return loaded;
}

HalfSteps::HalfSteps(Queue& queue, const FactorData& model, const HalfStepSettings& settings)
    : queue_(queue),
      objective_(model.objective),
      settings_{settings.exact, kStepsUnderNewWeights, settings.full_precision},
      graphs_(settings.graphs),
      implicit_(load_side(queue, {.factors = model.implicit_factors}, model.rank)) {}

void HalfSteps::solve_users(const Team& team, const WeighedSide& entries, const Side& items,
                            const Side& users) const {
  if (implicit_.factors.rows == 0) return solve(team, entries, items, users, graphs_.users);
  users.set_penalties(queue_, entries.rows, items.factors.rows, objective_);
  UserSets(queue_, entries.rows, entries.weight_range)
      .update_with_centres(implicit_.factors, objective_, items.span(), users, settings_);
}

void HalfSteps::solve_items(const Team& team, const WeighedSide& entries, const Side& users,
                            const Side& items) const {
  solve(team, entries, users, items, graphs_.items);
}

void HalfSteps::solve(const Team& team, const WeighedSide& entries, const Side& fixed,
                      const Side& side, const GraphMatrix* graph) const {
  const Orientation& rows = entries.rows;
  side.set_penalties(queue_, rows, fixed.factors.rows, objective_);
  if (graph != nullptr) {
    const kernels::RowSegments segments(queue_, rows.offsets);
    return CoupledRows(queue_, objective_, rows, segments, fixed.span(), side, *graph,
                       graphs_.strength)
        .solve({.max_steps = 2 * std::max(graphs_.cg_steps, kStepsUnderNewWeights),
                .tolerance = 1e-6,
                .warm_start = true});
  }
  update_side(queue_, objective_, rows, entries.weight_range, fixed.span(), side, settings_);
  gather_rows(queue_, team, rows.cuts, side.storage);
  gather_rows(queue_, team, rows.cuts, side.biases);
}

}  // namespace tare::detail
