#pragma once

// The plain fits behind fit_mf, fit_svdpp and fit_pu. They read none of the options that adapt a
// model, and are called inside `Team::together`.

#include <functional>
#include <type_traits>
#include <utility>

#include "core/memory_need.hpp"
#include "models/factorization/factor_defaults.hpp"
#include "training/fit_driver.hpp"

namespace tare::detail {

template <class Options>
constexpr bool kPositiveOnly = std::is_same_v<Options, PuOptions>;

template <class Options>
constexpr std::string_view kKindOf = kPositiveOnly<Options>               ? "pu"
                                     : std::is_same_v<Options, MfOptions> ? "mf"
                                                                          : "svdpp";

template <class Options>
GraphRegularization graph_of(const Options& options) {
  if constexpr (requires { options.graph; }) return options.graph;
  return {};
}

/// The options of any of the three as they stand, so that their fit is compiled once. The recipe
/// lacks what the data gives.
struct FactorOptions : Recipe {
  /// Borrows `options`.
  template <class Options>
  FactorOptions(const Options& options)
      : Recipe{.kind = kKindOf<Options>,
               .rank = options.rank,
               .solver = options.solver,
               .sweeps = options.iterations.value_or(0),
               .cg_steps = options.cg_steps,
               .full_precision = options.full_precision,
               .seed = options.seed,
               .objective = {.biased = !kPositiveOnly<Options>,
                             .l2 = options.l2.value_or(0),
                             .l2_exponent = options.l2_exponent.value_or(0)}},
        weights(options.weights),
        training(options.training),
        graph(graph_of(options)),
        keep_seen(options.keep_seen),
        tune(options.tune) {
    if constexpr (kPositiveOnly<Options>) {
      objective.alpha = options.alpha.value_or(0);
      objective.confidence = {options.confidence, options.confidence_base, options.confidence_scale,
                              options.count_unit};
      sampled_zeros = options.sampled_zeros;
      item_power = options.item_power.value_or(0);
    } else {
      objective.bias_l2 = options.bias_l2.value_or(0);
    }
    if constexpr (requires { options.rate; }) {
      rate = options.rate;
    } else {
      implicit_l2 = options.implicit_l2.value_or(0);
    }
  }

  bool positive_only() const { return !objective.biased; }

  const View<float>& weights;
  const Training& training;
  GraphRegularization graph;
  bool keep_seen;
  bool tune;
  float item_power = 0;
};

/// Where a fit keeps `log`, beside `more_bytes` that the caller holds with a whole one. Throws
/// `InvalidInput` for settings that conflict, or if there are several processes and they need one.
Placement place_log(Context& context, const RatingsView& log, const FactorOptions& options,
                    std::size_t more_bytes = 0);

/// Of a fit that needs its whole log on the device, likewise beside `more_bytes`.
MemoryNeed factor_need(Queue& queue, const RatingsView& log, const FactorOptions& options,
                       std::size_t more_bytes);

/// Sets an unset `rank` to the warm start's. Throws `InvalidInput` for another kind or rank.
void match_warm_start(const FactorModel& start, std::string_view kind, std::optional<int>& rank);

/// A fit's way to the options in its report.
struct FactorRequest {
  FitSummary& report;
  Settings& settings;
  FitPlan plan;
  Solver& solver;
  std::function<FactorOptions()> options;
  std::function<Knobs(const TrainingLog&, const GraphTerms&)> knobs;
  std::function<double()> tuning_error;  ///< Optional.
};

FactorModel run_factor_fit(Context& context, const RatingsView& log, FactorRequest request);

/// If `tuning_error` is set, tuning goes by it in place of a split of its own.
template <class Options>
Fitted<FactorModel, Options> train_factors(Context& context, const RatingsView& log,
                                           const Options& options,
                                           const TrialError<Options>& tuning_error = {}) {
  FitReport<Options> report{.options = options};
  Options& used = report.options;
  Settings settings(report);
  if (const auto& old = used.training.warm_start)
    match_warm_start(*old, kKindOf<Options>, used.rank.given);
  used.iterations = used.iterations.value_or(used.solver == Solver::sgd ? 50 : 15);
  if constexpr (kPositiveOnly<Options>) {
    used.confidence = confidence_for(team_of(context).any(!log.values.empty()), used.confidence);
  }
  FactorRequest request{
      report,
      settings,
      {kKindOf<Options>, used},
      used.solver,
      [&] { return FactorOptions(used); },
      [&](const auto& data, const auto& graphs) { return knobs_of(used, data, graphs); }};
  if (tuning_error) request.tuning_error = [&] { return tuning_error(used); };
  FactorModel model = run_factor_fit(context, log, std::move(request));
  drop_arrays(used);
  if constexpr (requires { used.graph; }) used.graph.users = used.graph.items = nullptr;
  return {std::move(model), std::move(report)};
}

}  // namespace tare::detail
