#include <cmath>
#include <utility>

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

Matching of_histograms(const WeighRequest& request, Calibration& calibration) {
  Context& context = request.context;
  const Coordinates& bins = calibration.coordinates =
      request.margins ? margin_coordinates(context, request.source.table(), chosen_margins(request),
                                           request.options.target_size)
                      : request.coordinates();
  const Method method = request.options.method;
  if (method == Method::slack) return slack_match(context, bins, calibration.options);
  if (method == Method::ks) return ks_match(context, bins, calibration.options);
  if (method == Method::probabilistic)
    return probabilistic_match(context, bins, calibration.options);
  return soft_match(context, bins, calibration.options);
}

Matching of_means(const WeighRequest& request, Calibration& calibration) {
  require(!calibration.options.lambda.empty(), "`means` takes `method` soft, hard or rake");
  require(!request.on_logs, "`means` on a rating log needs `columns`");
  FeatureOptions& features = calibration.features = step_options<FeatureOptions>(request.options);
  if (request.margins) {
    calibration.means = means_table(request);
    features.columns.clear();
    for (const Column& column : calibration.means.columns) features.columns.push_back(column.name);
  }
  return match_means(request.context, request.source.table(),
                     request.margins ? calibration.means : request.target->table(),
                     calibration.options, features, calibration.target_weights);
}

// A caller who shapes the bins gets weights that are constant within them.
MatchTargets automatic_targets(const WeighRequest& request, const SampleSizes& sizes) {
  const WeighOptions& options = request.options;
  Context& context = request.context;
  const Table& source = request.source.table();
  if (options.means) {
    auto features = step_options<FeatureOptions>(options);
    const Table means = request.margins ? means_table(request) : Table();
    if (request.margins) features.columns.clear();
    for (const Column& column : means.columns) features.columns.push_back(column.name);
    const Table& target = request.margins ? means : request.target->table();
    MatchTargets targets{.encoder = fit_encoder(context, {source, target}, features)};
    targets.means = feature_means(context, targets.encoder, target, options.target_weights);
    return targets;
  }
  if (request.margins) {
    return {margin_coordinates(context, source, chosen_margins(request), options.target_size)};
  }
  const Table& target = request.target->table();
  CoordinateOptions binning = request.binning();
  binning.bins = options.bins.value_or(automatic_bins(sizes, options.columns.size()));
  const Coordinates bins = table_coordinates(context, source, target, options.columns, binning);
  if (request.given.any(bin_settings()) || options.solver == MatchSolver::gauss_seidel)
    return {bins};
  return with_means(context, source, target, bins, options.target_weights);
}

Matching automatically(const WeighRequest& request, Calibration& calibration) {
  const WeighOptions& options = request.options;
  Context& context = request.context;
  const Table& source = request.source.table();
  const SampleSizes sizes{effective_rows(context, source, options.base_weights, "source"),
                          request.margins ? options.target_size
                                          : effective_rows(context, request.target->table(),
                                                           options.target_weights, "target")};
  const MatchTargets targets = automatic_targets(request, sizes);
  calibration.coordinates = targets.coordinates;
  calibration.options.distance = options.distance.value_or(Distance::entropy);
  return match_automatically(context, source, targets, sizes, calibration.options);
}

}  // namespace

MethodResult by_matching(const WeighRequest& request) {
  const bool means = request.options.means;
  require(request.target || request.margins, "give either a `target` or `margins`");
  if (!request.margins) request.given.refuse({"target_size"}, "applies to `margins` only");
  if (!means) request.given.refuse({"max_levels"}, "applies to `means` and to density ratios only");
  if (means) request.given.refuse(bin_settings(), "does not apply to `means`");
  if (request.margins) request.given.refuse(bin_settings(), "does not apply to `margins`");

  Calibration calibration{.target_weights = request.options.target_weights,
                          .options = solved_options(request)};
  const bool automatic = !request.on_logs && !request.given.any({"method", "lambda"});
  const Matching matching = automatic ? automatically(request, calibration)
                            : means   ? of_means(request, calibration)
                                      : of_histograms(request, calibration);
  MethodResult result{.weighed = {matching}, .bounded = true};
  if (automatic && calibration.options.lambda == std::vector{HUGE_VAL}) {
    result.weighed.method =
        calibration.options.distance == Distance::entropy ? Method::rake : Method::hard;
  }
  if (request.on_logs || request.margins) result.coordinates = calibration.coordinates;
  result.weighed.model.emplace(matching.model);
  result.weighed.matching = matching;
  result.weighed.calibration = std::move(calibration);
  return result;
}

}  // namespace tare::detail
