// What follows every method of `weigh`.

#include <memory>
#include <utility>

#include "core/checks.hpp"
#include "jobs/weigh_steps.hpp"
#include "weighting/binning/shares.hpp"
#include "weighting/diagnostics/adjust.hpp"
#include "weighting/matching/model.hpp"
#include "weighting/ratios/model.hpp"

namespace tare::detail {
namespace {

// Makes the model give the weights that were returned.
void adjust_model(const WeighRequest& request, std::optional<Adjustment> adjustment,
                  Weighed& weighed) {
  if (weighed.matching) {
    MatchingModelState state = weighed.matching->model.state();
    state.adjustment = adjustment;
    weighed.model.emplace(publish(std::move(state)));
  } else if (weighed.ratio && weighed.model) {
    const WeightedRows rows({request.context, weighed.weights.size()}, request.options.base_weights,
                            "base weight");
    if (rows.weighted) {
      if (!adjustment) adjustment.emplace();
      adjustment->base_scale = request.options.raw ? 1 : 1 / rows.mean_weight;
    }
    auto state = std::make_shared<RatioModel>(weighed.ratio->ratio->state());
    state->adjustment = adjustment;
    weighed.model.emplace(DensityRatio(std::move(state)));
  }
}

Diagnostics diagnostics_of(const WeighRequest& request, const MethodResult& result) {
  const WeighOptions& options = request.options;
  const View<float> weights = result.weighed.weights;
  if (request.on_logs || !request.target) {
    return diagnose(request.context, result.coordinates, weights, options.base_weights);
  }
  return diagnose(
      request.context, request.source.table(), request.target->table(), weights,
      {options.columns, options.categorical, options.base_weights, options.target_weights});
}

}  // namespace

Weighed review(const WeighRequest& request, MethodResult result) {
  const WeighOptions& options = request.options;
  Weighed& weighed = result.weighed;
  if (weighed.method == Method::automatic) weighed.method = options.method;
  weighed.columns = options.columns;
  weighed.notes = request.notes;
  weighed.population = request.population;

  weighed.adjusted =
      options.flatten != 1 || options.clip_quantile.has_value() ||
      (!result.bounded && request.given.any({"max_weight", "min_weight", "population"}));
  std::optional<Adjustment> adjustment;
  if (weighed.adjusted) {
    adjustment = adjust(request.context, step_options<AdjustOptions>(options), weighed);
  }
  adjust_model(request, adjustment, weighed);
  if (request.margins && weighed.matching && !weighed.adjusted) {
    for (const Mismatch& feature : weighed.matching->balance) {
      if (feature.source_shares.empty()) weighed.mean_balance.push_back(feature);
    }
  }

  if (weighed.effective_size > 0) {
    weighed.diagnostics = diagnostics_of(request, result);
    if (const auto remaining = imbalance_warning(request, weighed)) {
      weighed.warnings.insert(weighed.warnings.begin(), *remaining);
    }
    const Words& more = weighed.diagnostics.warnings;
    weighed.warnings.insert(weighed.warnings.end(), more.begin(), more.end());
  }

  if (result.sides) {
    weighed.learner = options.learner;
    weighed.sides = log_weights(request.context, request.source.log(), *result.sides,
                                {weighed.weights, options.learner == LearnerKind::pu});
    if (result.sides->any()) {
      weighed.notes.emplace_back(
          "The effective size and the balance are those of the column 'weight' alone");
    }
  } else if (options.learner != LearnerKind::automatic) {
    weighed.warnings.emplace_back("`learner` has no effect without weights for a side");
  }
  return std::move(weighed);
}

}  // namespace tare::detail
