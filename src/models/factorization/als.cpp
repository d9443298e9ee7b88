#include "models/factorization/als.hpp"

#include <optional>

#include "als/descent.hpp"
#include "core/arrays.hpp"
#include "models/factorization/coupled_rows.hpp"
#include "models/factorization/eigenbasis.hpp"
#include "models/factorization/shared_items.hpp"

namespace tare::detail {
namespace {

void solve_block(Queue& queue, const kernels::RowProblems& problems, const kernels::RowOrder* order,
                 kernels::Extent weight_range, const AlsSettings& settings,
                 kernels::RoundedFactors& rounded) {
  if (settings.exact) return run(queue, kernels::SolveRows{problems, order});
  if (settings.by_coordinates) return run(queue, kernels::DescendRows{problems, order});
  run(queue, kernels::RefineRows{.problems = problems,
                                 .order = order,
                                 .steps = settings.cg_steps,
                                 .least_weight = static_cast<float>(weight_range.low),
                                 .greatest_weight = static_cast<float>(weight_range.high),
                                 .allow_halves = !settings.full_precision,
                                 .rounded = &rounded});
}

}  // namespace

Solver pick_als_solver(Index entries, Index rows, int rank) {
  constexpr double kNegligibleMultiplyAdds = 5e7;
  const double sweep =
      (static_cast<double>(entries) + static_cast<double>(rows) * rank / 6) * rank * rank;
  return sweep <= kNegligibleMultiplyAdds ? Solver::als : Solver::cg;
}

void update_side(Queue& queue, const Objective& objective, const Orientation& rows,
                 kernels::Extent weight_range, const kernels::FactorSpan& fixed, const Side& side,
                 const AlsSettings& settings, const Substitutes& given) {
  const Buffer<float> gram =
      scaled_gram(queue, fixed.factors, given.background.empty() ? objective.alpha : 0);
  const Span<const float> background = given.background.empty() ? gram : given.background;
  std::optional<Eigenbasis> basis;
  if (!background.empty() && !settings.exact && !settings.by_coordinates &&
      run(queue,
          kernels::PaysToRotate{side.factors.stride, side.factors.rows, fixed.factors.rows})) {
    basis.emplace(queue, background, fixed.factors);
  }
  kernels::RoundedFactors rounded;
  rows.for_each_block(queue, [&](const RowBlock& block) {
    const Index count = block.rows.rows();
    kernels::RowProblems problems{.entries = block.rows,
                                  .fixed = basis ? basis->fixed() : fixed.factors,
                                  .fixed_biases = fixed.biases,
                                  .mean = objective.mean,
                                  .alpha = objective.alpha,
                                  .background = basis ? basis->diagonal() : background,
                                  .penalties = side.penalties.subspan(block.first, count),
                                  .bias_penalty = objective.bias_l2,
                                  .factors = side.factors.row_range(block.first, count),
                                  .biases = part_of(side.biases, block.first, count)};
    if (!given.values.empty()) problems.entries.values = given.values;
    if (basis) basis->enter(problems.factors);
    solve_block(queue, problems, block.order, weight_range, settings, rounded);
    if (basis) basis->leave(problems.factors);
  });
}

void half_sweep(Queue& queue, const Team& holders, const Objective& objective,
                const Orientation& rows, kernels::Extent weight_range, const Side& fixed,
                const Side& side, const AlsSettings& settings, const GraphMatrix* graph) {
  if (graph != nullptr) {
    const kernels::RowSegments segments(queue, rows.offsets);
    return CoupledRows(queue, objective, rows, segments, fixed.span(), side, *graph,
                       settings.graphs.strength)
        .solve({.max_steps = settings.graphs.cg_steps, .tolerance = 1e-6, .warm_start = true});
  }
  if (!holders.alone()) {
    return update_shared_items(queue, holders, objective, rows, fixed, side, settings);
  }
  update_side(queue, objective, rows, weight_range, fixed.span(), side, settings);
}

void als_sweep(Factorization& model, const AlsSettings& settings) {
  const RatingMatrix& matrix = model.matrix;
  half_sweep(model.queue, Team(), model.objective, matrix.by_user, matrix.weight_range, model.items,
             model.users, settings, settings.graphs.users);
  half_sweep(model.queue, matrix.team, model.objective, matrix.by_item, matrix.weight_range,
             model.users, model.items, settings, settings.graphs.items);
}

}  // namespace tare::detail
