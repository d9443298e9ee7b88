#include "models/factorization/fit_factors.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "fingerprint/fingerprint.hpp"
#include "models/factorization/held_out.hpp"
#include "models/graph/graph_penalty.hpp"

namespace tare::detail {
namespace {

RatingMatrix sort_entries(const FactorTask& task, const Entries& entries, const Recipe& recipe,
                          Index tuning_rows = 0) {
  ModelShape model = model_shape(task.placement.team(), task.users, task.items, recipe.rank,
                                 recipe.solver, !recipe.objective.biased, task.training);
  model.validation_rows += tuning_rows;
  return task.placement.matrix(entries, model);
}

// Trials start cold, since a warm start has seen the held-out rows.
Tuning tune_on_split(Context& context, const FactorTask& task, const Recipe& outline) {
  Queue& queue = queue_of(context);
  Queue& home = task.placement.home();
  const bool positive_only = !outline.objective.biased;
  const TuningSplit split(home, task.entries, positive_only, outline.seed);
  const RatingsView rows = log_of(home, split.held_out.entries());
  const RatingMatrix matrix = sort_entries(task, split.kept.entries(), outline, rows.size());
  // A positive's weight is its confidence, which says nothing of how much its user matters.
  const View<float> weights = positive_only ? View<float>() : view_of(home, split.held_out.weights);
  const HeldOut held_out(task.placement, rows, weights, users_of(rows), items_of(rows),
                         positive_only, matrix.by_user.cuts);
  return tune(context, task.knobs, [&] {
    const Recipe recipe = task.recipe();
    const auto trainer = make_trainer(queue, matrix, recipe);
    train(context, *trainer, {.sweeps = recipe.sweeps, .report_progress = false});
    return held_out.error(trainer->model(), recipe);
  });
}

Buffer<std::int32_t> rows_in(Queue& queue, const IdSpace& space, const Ids& start,
                             std::string_view what, std::vector<std::string>& warnings) {
  std::vector<std::int32_t> rows(space.count, kUnknown);
  if (space.ids != nullptr) {
    rows = space.ids->indices_in(start);
  } else {
    std::iota(rows.begin(), rows.begin() + std::min(space.count, start.size()), 0);
  }
  const Index left_out = start.size() - (std::ssize(rows) - std::ranges::count(rows, kUnknown));
  if (left_out > 0) {
    warnings.push_back(fmt::format(
        "{} of the warm start's {} {} are not in the training log, and so not in the model",
        left_out, start.size(), what));
  }
  return upload(queue, rows);
}

// The sweeps count only under SGD, whose steps depend on them; other runs can be extended.
std::string describe(const Recipe& recipe) {
  constexpr std::string_view kSolvers[] = {"automatic", "als", "cg", "cd", "sgd"};
  const Objective& terms = recipe.objective;
  std::string text = fmt::format(
      "{}, rank {}, solver {}, seed {}, l2 {}, l2_exponent {}", recipe.kind, recipe.rank,
      kSolvers[static_cast<int>(recipe.solver)], recipe.seed, terms.l2, terms.l2_exponent);
  text += terms.biased
              ? fmt::format(", bias_l2 {}", terms.bias_l2)
              : fmt::format(", alpha {}, sampled_zeros {}", terms.alpha, recipe.sampled_zeros);
  if (recipe.graphs.any()) {
    text += fmt::format(", graph strength {} and steps {}", recipe.graphs.strength,
                        recipe.graphs.cg_steps);
  }
  if (recipe.implicit_l2 > 0) text += fmt::format(", implicit_l2 {}", recipe.implicit_l2);
  text +=
      recipe.solver == Solver::sgd
          ? fmt::format(", rate {}, iterations {}", recipe.rate, recipe.sweeps)
          : fmt::format(", cg_steps {}, full_precision {}", recipe.cg_steps, recipe.full_precision);
  return text;
}

// The processes would otherwise wait for one another's sweeps, or mix their rows.
void require_same_recipe(const Team& team, const Recipe& recipe) {
  const auto texts = team.merge({fmt::format("{}, {} sweeps", describe(recipe), recipe.sweeps)});
  require(texts.size() == 1, "the processes have different options: ({}) and ({})", texts.front(),
          texts.back());
}

template <class T>
std::uint64_t shared_fingerprint(Queue& queue, const Team& team, Span<const T> values,
                                 std::uint64_t previous) {
  const Share share = team.share(values.size());
  const kernels::Random random(previous);
  const kernels::HashElement<T> hash{values, random, share.first};
  return random.bits(share.total) + team.sum(reduce(queue, share.size, hash));
}

Checkpointing checkpointing(const FactorTask& task, const Recipe& recipe,
                            const std::optional<HeldOut>& validation) {
  const Training& training = task.training;
  if (training.checkpoint.empty()) return {};
  Queue& queue = task.placement.home();
  const Team& team = task.placement.team();
  std::uint64_t data = fingerprint_of(queue, task.entries, 0, team);
  if (validation) data = fingerprint_of(queue, validation->entries(), data, team);
  for (const GraphMatrix* graph : {recipe.graphs.users, recipe.graphs.items}) {
    if (recipe.graphs.any())
      data = fingerprint_of(queue, graph != nullptr ? graph->entries() : Entries{}, data + 1);
  }
  return {training.checkpoint, training.checkpoint_every, describe(recipe), data};
}

}  // namespace

void check_warm_start(const FactorModel& start, std::string_view kind, int rank) {
  require(start.kind() == kind, "the warm start is a model of kind '{}', not '{}'", start.kind(),
          kind);
  require(start.rank() == rank, "the warm start has rank {}, but rank is {}", start.rank(), rank);
}

std::uint64_t fingerprint_of(Queue& queue, const Entries& entries, std::uint64_t print,
                             const Team& team) {
  print = shared_fingerprint(queue, team, entries.users, print);
  print = shared_fingerprint(queue, team, entries.items, print);
  print = shared_fingerprint(queue, team, entries.values, print);
  return shared_fingerprint(queue, team, entries.weights, print);
}

ModelShape model_shape(const Team& team, const IdSpace& users, const IdSpace& items, int rank,
                       Solver solver, bool positive_only, const Training& training) {
  return {.users = users.count,
          .items = items.count,
          .rank = rank,
          .exact = solver == Solver::als,
          .positive_only = positive_only,
          .validation_rows = team.sum(training.validation ? training.validation->size() : 0)};
}

Knob exponent_knob(std::optional<float>& exponent, double usual) {
  return {"l2_exponent", &exponent, [=] { return usual; }, 0.25, Knob::Scale::linear, 0, 1};
}

FactorFit fit_factors(Context& context, const FactorTask& task) {
  Queue& queue = queue_of(context);
  const Training& training = task.training;
  const Recipe outline = task.recipe();
  if (training.warm_start) check_warm_start(*training.warm_start, outline.kind, outline.rank);
  const auto validation_rows = [&](const RowCuts& user_blocks) {
    return held_out_rows(task.placement, training, task.users, task.items,
                         !outline.objective.biased, user_blocks);
  };

  FactorFit fit;
  if (task.tune && std::ranges::any_of(task.knobs, &Knob::unset)) {
    validation_rows({{0, task.users.count}});  // Bad rows are refused before the time is spent.
    fit.tuning = task.tuning_error ? tune(context, task.knobs, task.tuning_error)
                                   : tune_on_split(context, task, outline);
  }
  fill_defaults(task.knobs);
  const Recipe recipe = task.recipe();
  require_same_recipe(task.placement.team(), recipe);
  const RatingMatrix matrix = sort_entries(task, task.entries, recipe);
  const std::optional<HeldOut> validation = validation_rows(matrix.by_user.cuts);
  const auto trainer = make_trainer(queue, matrix, recipe);
  if (const auto& start = training.warm_start) {
    const auto users = rows_in(queue, task.users, start->user_ids(), "users", fit.warnings);
    const auto items = rows_in(queue, task.items, start->item_ids(), "items", fit.warnings);
    trainer->start_from(start->data(), {users, items});
  }

  Schedule schedule{.sweeps = recipe.sweeps,
                    .patience = training.patience,
                    .checkpoint = checkpointing(task, recipe, validation)};
  if (validation) {
    schedule.validation_error = [&] { return validation->error(trainer->model(), recipe); };
  }
  fit.trained = train(context, *trainer, schedule);
  fit.objective = trainer->objective_value();
  if (!std::isfinite(fit.objective)) trainer->diverge(fit.trained.sweeps);
  fit.model = trainer->snapshot(task.users, task.items, task.keep_seen);
  return fit;
}

}  // namespace tare::detail
