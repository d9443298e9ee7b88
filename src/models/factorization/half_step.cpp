#include "models/factorization/half_step.hpp"

#include <algorithm>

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

HalfSteps::HalfSteps(Queue& queue, const FactorData& model, const AlsSettings& settings)
    : queue_(queue),
      objective_(model.objective),
      settings_(settings),
      implicit_(load_side(queue, {.factors = model.implicit_factors}, model.rank)) {
  settings_.cg_steps = kStepsUnderNewWeights;
  settings_.graphs.cg_steps = 2 * std::max(settings.graphs.cg_steps, kStepsUnderNewWeights);
}

void HalfSteps::solve_users(const WeighedSide& entries, const Side& items,
                            const Side& users) const {
  users.set_penalties(queue_, entries.rows, items.factors.rows, objective_);
  if (implicit_.factors.rows == 0) {
    return half_sweep(queue_, Team(), objective_, entries.rows, entries.weight_range, items, users,
                      settings_, settings_.graphs.users);
  }
  UserSets(queue_, entries.rows, entries.weight_range)
      .update_with_centres(implicit_.factors, objective_, items.span(), users, settings_);
}

void HalfSteps::solve_items(const Team& team, const WeighedSide& entries, const Side& users,
                            const Side& items) const {
  items.set_penalties(queue_, entries.rows, team.sum(users.factors.rows), objective_);
  half_sweep(queue_, team, objective_, entries.rows, entries.weight_range, users, items, settings_,
             settings_.graphs.items);
}

}  // namespace tare::detail
