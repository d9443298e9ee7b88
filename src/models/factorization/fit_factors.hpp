#pragma once

// What fit_mf, fit_svdpp and fit_pu share: from checked options to a tuned and trained model.

#include <functional>
#include <utility>

#include "tare/training.hpp"

#include "core/checks.hpp"
#include "core/option_checks.hpp"
#include "models/factorization/factor_trainer.hpp"
#include "models/factorization/placement.hpp"
#include "training/tuning.hpp"

namespace tare::detail {

/// Checks the fields that every factor model's options have.
template <class Options>
void check_factor_options(const Options& options) {
  require(options.rank >= 1 && options.rank <= kernels::kHighestRank,
          "rank is {}; it must be from 1 to {}", options.rank, kernels::kHighestRank);
  require(options.solver >= Solver::automatic && options.solver <= Solver::sgd,
          "the solver of a factorization must be als, cg, cd or sgd");
  require_count("iterations", options.iterations);
  require_count("cg_steps", options.cg_steps);
  require_count("patience", options.training.patience);
  require_count("checkpoint_every", options.training.checkpoint_every);
  require_positive("l2", options.l2);
  if constexpr (requires { options.l2_exponent; }) {
    const float exponent = options.l2_exponent.value_or(0);
    require(exponent >= 0 && exponent <= 1, "l2_exponent is {}; it must be from 0 to 1", exponent);
  }
}

/// Makes options fit for a report, which must not point into the caller's memory.
template <class Options>
void drop_arrays(Options& used) {
  used.weights = {};
  used.training.validation.reset();
  used.training.validation_weights = {};
  used.training.warm_start.reset();
}

void check_warm_start(const FactorModel& start, std::string_view kind, int rank);
/// Extends a fingerprint by the entries of all processes, however they are shared.
std::uint64_t fingerprint_of(Queue& queue, const Entries& entries, std::uint64_t print,
                             const Team& team = Team());

/// What of `options` needs the whole log on one device, as the subject of a sentence, or nothing.
template <class Options>
std::string_view whole_log_method(const Options& options) {
  if (options.solver == Solver::sgd) return "the solver sgd";
  if (options.graph.users != nullptr || options.graph.items != nullptr) return "a fit with a graph";
  if constexpr (requires { options.sampled_zeros; }) {
    if (options.sampled_zeros > 0) return "a fit with sampled_zeros";
  }
  return {};
}

ModelShape model_shape(const Team& team, const IdSpace& users, const IdSpace& items, int rank,
                       Solver solver, bool positive_only, const Training& training);

/// Where a fit keeps `log`. Throws `InvalidInput` if there are several processes, and it needs one.
/// `more_bytes` are those that the caller holds beside a whole log.
template <class Options>
Placement place_log(Context& context, const RatingsView& log, const Options& options,
                    bool positive_only, std::size_t more_bytes = 0) {
  Queue& queue = queue_of(context);
  const Team team = team_of(context);
  if (const std::string_view method = whole_log_method(options); !method.empty()) {
    team.require_alone(method);
    return queue;
  }
  if (options.tune) team.require_alone("tuning");
  const ModelShape model = model_shape(team, users_of(log), items_of(log), options.rank,
                                       options.solver, positive_only, options.training);
  return {queue, team, Placement::whole_bytes(queue, log.size(), model, options.tune) + more_bytes};
}

Knob exponent_knob(std::optional<float>& exponent, double usual);

struct FactorTask {
  Placement placement;
  IdSpace users;
  IdSpace items;
  Entries entries;  ///< This process's share, at home.
  Knobs knobs;
  /// Reads the knobs as they stand, and an unset one as 0.
  std::function<Recipe()> recipe;
  bool tune = false;
  bool keep_seen = true;
  Training training;
  /// If set, tuning goes by this, which reads the knobs as they stand.
  std::function<double()> tuning_error;
};

struct FactorFit {
  FactorData model;
  Trained trained;
  double objective = 0;
  Tuning tuning;
  std::vector<std::string> warnings;
};

/// Leaves the knobs at the values that were used.
FactorFit fit_factors(Context& context, const FactorTask& task);

/// Fills in `used`, which `knobs` point into, and trains. `finish` adds to the recipe what the
/// options of other models lack.
template <class Options>
Fitted<FactorModel, Options> fit_factors(Context& context, const Placement& placement,
                                         const RatingsView& log, const Entries& entries,
                                         Options& used, const Knobs& knobs,
                                         const TrialError<Options>& tuning_error,
                                         const std::function<void(Recipe&)>& finish) {
  if (used.solver == Solver::automatic) {
    used.solver = pick_als_solver(placement.team().sum(entries.size()),
                                  Index{log.user_count} + log.item_count, used.rank);
  }
  used.iterations = used.iterations.value_or(used.solver == Solver::sgd ? 50 : 15);
  const auto recipe = [&] {
    Recipe common{
        .rank = used.rank,
        .solver = used.solver,
        .sweeps = used.iterations.value_or(0),
        .cg_steps = used.cg_steps,
        .full_precision = used.full_precision,
        .seed = used.seed,
        .objective = {.l2 = used.l2.value_or(0), .l2_exponent = used.l2_exponent.value_or(0)}};
    finish(common);
    return common;
  };
  FactorTask task{placement, users_of(log), items_of(log),  entries,      knobs,
                  recipe,    used.tune,     used.keep_seen, used.training};
  if (tuning_error) task.tuning_error = [&] { return tuning_error(used); };
  FactorFit fit = fit_factors(context, task);
  drop_arrays(used);
  return {FactorModel(std::move(fit.model)),
          {used, fit.trained.sweeps, fit.objective, std::move(fit.warnings),
           fit.trained.validation_error, fit.trained.resumed_iterations, std::move(fit.tuning)}};
}

}  // namespace tare::detail
