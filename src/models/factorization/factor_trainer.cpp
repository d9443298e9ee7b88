#include "models/factorization/factor_trainer.hpp"

#include <algorithm>
#include <cmath>

#include "models/factorization/graph_penalty.hpp"

namespace tare::detail {
namespace {

// A start much longer than the trained factors takes many sweeps to shrink, so past some rank the
// length stops growing.
float starting_spread(const Recipe& recipe) {
  constexpr float kFullSpreadRank = 128;
  const float share = std::min(kFullSpreadRank / static_cast<float>(recipe.rank), 1.0F);
  return 0.1F * std::sqrt(recipe.deviation * share);
}

}  // namespace

FactorTrainer::FactorTrainer(Queue& queue, const RatingMatrix& matrix, const Recipe& recipe)
    : queue_(queue),
      recipe_(recipe),
      model_(queue, matrix, recipe.objective, recipe.rank, starting_spread(recipe), recipe.seed) {}

void FactorTrainer::sweep(int /*number*/) { als_sweep(model_, recipe_.als()); }

double FactorTrainer::objective_value() const {
  const auto graph_term = [&](const GraphMatrix* graph, const Side& side) {
    return graph == nullptr ? 0
                            : recipe_.graphs.strength *
                                  graph->penalty(queue_, side.storage, side.factors.stride);
  };
  return model_.objective_value() + graph_term(recipe_.graphs.users, model_.users) +
         graph_term(recipe_.graphs.items, model_.items);
}

std::vector<Span<float>> FactorTrainer::parameters() const {
  return {model_.users.storage, model_.users.biases, model_.items.storage, model_.items.biases};
}

void FactorTrainer::start_from(const FactorData& start, const RowSources& sources) {
  copy_rows(queue_, start.users.factors, model_.users.factors, sources.users);
  copy_rows(queue_, start.users.biases, as_matrix(model_.users.biases, 1), sources.users);
  copy_rows(queue_, start.items.factors, model_.items.factors, sources.items);
  copy_rows(queue_, start.items.biases, as_matrix(model_.items.biases, 1), sources.items);
}

FactorData FactorTrainer::snapshot(const IdSpace& users, const IdSpace& items) const {
  FactorData data = model_.snapshot(users, items);
  data.kind = recipe_.kind;
  data.low = recipe_.low;
  data.high = recipe_.high;
  return data;
}

std::unique_ptr<FactorTrainer> make_trainer(Queue& queue, const RatingMatrix& matrix,
                                            const Recipe& recipe) {
  if (recipe.solver == Solver::sgd) return sgd_trainer(queue, matrix, recipe);
  if (recipe.kind == "svdpp") return svdpp_trainer(queue, matrix, recipe);
  if (recipe.sampled_zeros > 0) return sampled_trainer(queue, matrix, recipe);
  return std::make_unique<FactorTrainer>(queue, matrix, recipe);
}

}  // namespace tare::detail
