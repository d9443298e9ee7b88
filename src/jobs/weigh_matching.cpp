#include <cmath>

#include "core/checks.hpp"
#include "jobs/weigh_steps.hpp"
#include "weighting/matching/automatic.hpp"

namespace tare::detail {
namespace {

// Hard matching and raking are soft matching at an infinite strength.
MatchOptions solved_options(const WeighRequest& request) {
  const Method method = request.options.method;
  MatchOptions options = request.match_options();
  require(method == Method::soft || options.lambda.empty(),
          "`lambda` applies to soft matching only");
  if (method == Method::soft && options.lambda.empty()) options.lambda = {kDefaultLambda};
  if (method == Method::hard || method == Method::rake) options.lambda = {HUGE_VAL};
  if (method == Method::rake) options.distance = Distance::entropy;
  return options;
}

// `sizes` are given if no method is named.
MatchTargets targets_of(const WeighRequest& request, const std::optional<SampleSizes>& sizes) {
  const WeighOptions& options = request.options;
  Context& context = request.context;
  if (request.margins) return margin_targets(request);
  if (options.means) {
    require(!request.on_logs, "`means` on a rating log needs `columns`");
    return means_of(context, request.source.table(), request.target->table(),
                    step_options<FeatureOptions>(options), options.target_weights);
  }
  if (!sizes) return {request.coordinates()};
  const Table& source = request.source.table();
  const Table& target = request.target->table();
  auto binning = step_options<CoordinateOptions>(options);
  binning.bins = options.bins.value_or(automatic_bins(*sizes, options.columns));
  const Coordinates bins = table_coordinates(context, source, target, options.columns, binning);
  // A caller who shapes the bins gets weights that are constant within them.
  if (request.given.any(bin_settings()) || options.solver == MatchSolver::gauss_seidel)
    return {bins};
  return with_means(context, source, target, bins, options.target_weights);
}

SampleSizes sizes_of(const WeighRequest& request) {
  const WeighOptions& options = request.options;
  return {effective_rows(request.context, request.source.table(), options.base_weights, "source"),
          request.margins ? options.target_size
                          : effective_rows(request.context, request.target->table(),
                                           options.target_weights, "target")};
}

Matching by_named_method(const WeighRequest& request, const MatchTargets& targets,
                         const MatchOptions& options) {
  Context& context = request.context;
  const Coordinates& bins = targets.coordinates;
  if (bins.empty() || !targets.encoder.columns.empty()) {
    require(!options.lambda.empty(),
            "`means` takes `method` soft, hard or rake, as do margins with a mean");
    require(!bins.empty() || !options.drop_unreachable,
            "`drop_unreachable` applies to histograms, not to means");
    return match_jointly(context, request.source.table(), targets, options);
  }
  const Method method = request.options.method;
  if (method == Method::slack) return slack_match(context, bins, options);
  if (method == Method::ks) return ks_match(context, bins, options);
  if (method == Method::probabilistic) return probabilistic_match(context, bins, options);
  return soft_match(context, bins, options);
}

}  // namespace

MethodResult by_matching(const WeighRequest& request) {
  const bool means = request.options.means;
  require(request.target || request.margins, "give either a `target` or `margins`");
  if (!request.margins) request.given.refuse({"target_size"}, "applies to `margins` only");
  if (!means) request.given.refuse({"max_levels"}, "applies to `means` and to density ratios only");
  if (means) request.given.refuse(bin_settings(), "does not apply to `means`");
  if (request.margins) request.given.refuse(bin_settings(), "does not apply to `margins`");

  MatchOptions options = solved_options(request);
  std::optional<SampleSizes> sizes;
  if (!request.on_logs && !request.given.any({"method", "lambda"})) {
    sizes = sizes_of(request);
    options.distance = request.options.distance.value_or(Distance::entropy);
  }
  const MatchTargets targets = targets_of(request, sizes);
  const Matching matching =
      sizes ? match_automatically(request.context, request.source.table(), targets, *sizes, options)
            : by_named_method(request, targets, options);
  MethodResult result{.weighed = {matching}, .bounded = true};
  if (sizes && options.lambda == std::vector{HUGE_VAL}) {
    result.weighed.method = options.distance == Distance::entropy ? Method::rake : Method::hard;
  }
  if (request.on_logs || request.margins) result.coordinates = targets.coordinates;
  result.weighed.model.emplace(matching.model);
  result.weighed.matching = matching;
  return result;
}

}  // namespace tare::detail
