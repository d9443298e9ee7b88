#include <cmath>

#include "core/option_checks.hpp"
#include "models/factorization/fit_factors.hpp"
#include "models/factorization/positives.hpp"
#include "models/factorization/train_factors.hpp"
#include "models/graph/graphed_log.hpp"

namespace tare::detail {
namespace {

// Scaling every confidence scales alpha and the penalties with them, and leaves the model as it is.
Knobs knobs_of(PuOptions& used, double total, double mean_confidence, double cells) {
  const auto l2 = [&used, total, cells] {
    const double typical_weight = (total + used.alpha.value_or(0) * cells) / std::sqrt(cells);
    return 0.015 * std::pow(typical_weight, 1.0 - used.l2_exponent.value_or(1));
  };
  return {{"alpha", &used.alpha, [=] { return 0.03 * mean_confidence; }, 2.5},
          exponent_knob(used.l2_exponent, 1),
          {"l2", &used.l2, l2, 1.6}};
}

}  // namespace

void check_options(const PuOptions& options) {
  check_factor_options(options);
  require_positive("alpha", options.alpha);
  require_not_negative("confidence_base", options.confidence_base);
  require_positive("confidence_scale", options.confidence_scale);
  require_positive("count_unit", options.count_unit);
  require_not_negative("sampled_zeros", options.sampled_zeros);
  require_positive("rate", options.rate);
  require(options.sampled_zeros == 0 || options.solver != Solver::sgd,
          "sampled_zeros does not go with the solver sgd, which draws its own cells");
  require(options.sampled_zeros == 0 ||
              (options.graph.users == nullptr && options.graph.items == nullptr),
          "sampled_zeros does not go with a graph");
}

Fitted<FactorModel, PuOptions> train_factors(Context& context, const RatingsView& log,
                                             const PuOptions& options,
                                             const TrialError<PuOptions>& tuning_error) {
  check_options(options);
  const Placement placement = place_log(context, log, options, /*positive_only=*/true);
  const Team& team = placement.team();
  PuOptions used = options;
  used.confidence = confidence_for(WholeLog(team, log).has_values, used.confidence);
  const kernels::ConfidenceRule rule{used.confidence, used.confidence_base, used.confidence_scale,
                                     used.count_unit};
  std::vector<std::string> warnings;
  const GraphedLog graphed(placement.device(), log, options.graph, options.solver);
  const EntryBuffers merged =
      positive_pairs(placement, graphed.log(), options.weights, rule, warnings);
  const Entries pairs = merged.entries();
  const double total = total_weight(placement.home(), pairs, team);
  const double mean_confidence = total / static_cast<double>(team.sum(pairs.size()));
  Knobs knobs = knobs_of(used, total, mean_confidence,
                         static_cast<double>(pairs.user_count) * pairs.item_count);
  graphed.add_knob(knobs, used.graph, mean_confidence);
  auto fitted = fit_factors(context, placement, graphed.log(), pairs, used, knobs, tuning_error,
                            [&](Recipe& recipe) {
                              recipe.kind = "pu";
                              recipe.objective.biased = false;
                              recipe.objective.alpha = used.alpha.value_or(0);
                              recipe.objective.confidence = rule;
                              recipe.rate = used.rate;
                              recipe.sampled_zeros = used.sampled_zeros;
                              recipe.graphs = graphed.recipe(used.graph);
                            });
  graphed.finish(fitted.report);
  fitted.report.warnings.insert(fitted.report.warnings.begin(), warnings.begin(), warnings.end());
  return fitted;
}

}  // namespace tare::detail
