#include <cmath>
#include <utility>

#include "core/checks.hpp"
#include "jobs/weigh_steps.hpp"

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
  const Matching matching =
      means ? of_means(request, calibration) : of_histograms(request, calibration);
  MethodResult result{.weighed = {matching}, .bounded = true};
  if (request.on_logs || request.margins) result.coordinates = calibration.coordinates;
  result.weighed.model.emplace(matching.model);
  result.weighed.matching = matching;
  result.weighed.calibration = std::move(calibration);
  return result;
}

}  // namespace tare::detail
