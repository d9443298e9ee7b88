#include "tare/weigh.hpp"

#include <utility>

#include "tare/mf.hpp"
#include "tare/pu.hpp"

#include "core/checks.hpp"
#include "jobs/weigh_steps.hpp"
#include "parallel/team.hpp"

namespace tare {
namespace detail {
namespace {

// What `Method::automatic` stands for.
Method resolved_method(const WeighRequest& request) {
  const WeighOptions& options = request.options;
  if (options.method != Method::automatic) return options.method;
  if (request.margins || !request.given.all_among(settings_of(Method::chosen))) return Method::soft;
  if (options.weighting && !options.adapt) return Method::rule;
  const bool logs = options.adapt || (request.target && request.source.is_log());
  return logs ? Method::chosen : Method::soft;
}

MethodResult by_ratio(const WeighRequest& request) {
  const RatioOptions options = request.ratio_options();
  MethodResult result{.bounded = options.max_weight && request.options.min_weight == 0};
  std::optional<RatioWeighting> ratio;
  if (request.on_logs) {
    result.coordinates = request.coordinates();
    ratio = estimate_ratio(request.context, result.coordinates, options);
  } else {
    request.given.refuse(bin_settings(), fmt::format("does not apply to `method={}` on a table",
                                                     name_of(options.method)));
    ratio = estimate_ratio(request.context, request.source.table(), request.needed_target().table(),
                           options);
  }
  result.weighed = {*ratio};
  if (ratio->ratio) result.weighed.model.emplace(*ratio->ratio);
  result.weighed.ratio = std::move(ratio);
  return result;
}

MethodResult by_recency(const WeighRequest& request) {
  const Recency recency = recency_weights(request.context, request.source.log().times,
                                          step_options<RecencyOptions>(request.options));
  MethodResult result{.weighed = {recency}};
  result.weighed.recency = recency;
  return result;
}

template <class FitOptions>
Adaptation choose_for(const WeighRequest& request) {
  FitOptions options;
  options.weights = request.options.base_weights;
  options.seed = request.options.seed;
  options.adapt = request.options.adapt;
  if (request.target) options.target = request.target->log();
  return choose_weighting(request.context, request.source.log(), options);
}

// The rule's weights by value are the rows' own, and its decays are the sides'.
MethodResult by_rule(const WeighRequest& request) {
  const WeighOptions& options = request.options;
  std::optional<Adaptation> choice;
  if (options.method == Method::chosen) {
    require(options.adapt || request.target, "`method=chosen` needs a `target` or `adapt`");
    choice = options.learner == LearnerKind::pu ? choose_for<PuOptions>(request)
                                                : choose_for<MfOptions>(request);
  }
  const LogWeighting& rule = choice ? choice->weighting : *options.weighting;
  const LogWeights by_value =
      log_weights(request.context, request.source.log(),
                  {.value_weights = rule.value_weights, .value_edges = rule.value_edges},
                  {.base_weights = options.base_weights});
  MethodResult result{.weighed = {adjust_weights(request.context, by_value.weights, {})},
                      .sides = LogWeighting{rule.users, rule.items}};
  if (choice) result.weighed.warnings = choice->warnings;
  result.weighed.adaptation = std::move(choice);
  return result;
}

void check_rule(const WeighOptions& options) {
  require(options.weighting || options.method != Method::rule, "`method=rule` needs `weighting`");
  if (!options.weighting) return;
  require(!options.adapt && options.method != Method::chosen,
          "`weighting` fixes what `adapt` would choose");
  require(options.method == Method::rule || options.weighting->value_weights.empty(),
          "`value_weights` does not go with another weighting");
  require(!options.for_new_rows,
          "`for_new_rows` cannot store weights for a side; a fit's model does");
}

void settle_learner(WeighRequest& request) {
  LearnerKind& learner = request.options.learner;
  if (learner != LearnerKind::automatic) return;
  learner = request.is_rated() ? LearnerKind::mf : LearnerKind::pu;
  if (learner == LearnerKind::mf) {
    request.notes.emplace_back(
        "These weights are for ratings; if the values are counts, give `learner=pu`");
  }
}

Weighed run_weigh(WeighRequest& request) {
  const Method method = request.options.method = resolved_method(request);
  const WeighOptions& options = request.options;
  const bool ruled = method == Method::chosen || method == Method::rule;
  request.given.refuse_all_but(settings_of(method), fmt::format("`method={}`", name_of(method)));
  require(!request.margins || is_matching(method), "`margins` does not apply to `method={}`",
          name_of(method));
  check_rule(options);
  request.open(ruled || method == Method::recency);
  request.population = known_population(request);
  if (options.raw) request.options.population = request.population;
  const bool rows_only = method == Method::recency || method == Method::kmm ||
                         method == Method::discrepancy || (is_ratio(method) && request.on_logs);
  require(!options.for_new_rows || !rows_only,
          "`method={}` cannot weigh new rows{}, so it has nothing to save", name_of(method),
          is_ratio(method) && request.on_logs ? " of a log" : "");
  if (ruled || options.weighting) settle_learner(request);
  if (request.on_logs && is_matching(method) &&
      !request.given.any({"method", "lambda", "coordinates"})) {
    request.notes.emplace_back(
        "These settings fix a soft matching, unchecked. Without them the weights are chosen");
  }

  MethodResult result = ruled                 ? by_rule(request)
                        : is_matching(method) ? by_matching(request)
                        : is_ratio(method)    ? by_ratio(request)
                                              : by_recency(request);
  if (!ruled) result.sides = options.weighting;
  if (request.on_logs && request.target && result.coordinates.empty()) {
    result.coordinates = request.coordinates();
  }
  return review(request, std::move(result));
}

Weighed weigh_toward(Context& context, const Dataset& source, const std::optional<Dataset>& target,
                     const std::optional<std::vector<Margin>>& margins,
                     const WeighOptions& options) {
  return team_of(context).together([&] {
    WeighRequest request(context, source, target, options);
    request.margins = margins;
    return run_weigh(request);
  });
}

}  // namespace
}  // namespace detail

Weighed weigh(Context& context, const Dataset& source, const Dataset& target,
              const WeighOptions& options) {
  return detail::weigh_toward(context, source, target, std::nullopt, options);
}

Weighed weigh(Context& context, const Dataset& source, const std::vector<Margin>& margins,
              const WeighOptions& options) {
  return detail::weigh_toward(context, source, std::nullopt, margins, options);
}

Weighed weigh(Context& context, const Dataset& log, const WeighOptions& options) {
  return detail::weigh_toward(context, log, std::nullopt, std::nullopt, options);
}

}  // namespace tare
