#include "weighting/matching/means.hpp"

#include <cmath>

#include "data/column_index.hpp"
#include "weighting/binning/coordinate.hpp"
#include "weighting/matching/problem.hpp"

namespace tare {
namespace detail {

std::vector<double> feature_means(Context& context, const FeatureEncoder& encoder,
                                  const Table& target, View<float> target_weights) {
  const WeightedRows rows(checked_rows(context, target, "target"), target_weights, "target weight");
  const MatchedFeatures features(rows, rows.rule, {}, encode(context, encoder, target));
  std::vector<double> means = features.weighted_means(rows.base);
  means.pop_back();
  return means;
}

MatchTargets means_of(Context& context, const Table& source, const Table& target,
                      const FeatureOptions& features, View<float> target_weights) {
  MatchTargets targets{.encoder = fit_encoder(context, {source, target}, features)};
  const Team team = team_of(context);
  const bool stated = team.sum(target.rows()) == 1;
  const ColumnIndex index(target);
  for (EncodedColumn& column : targets.encoder.columns) {
    if (!stated || column.categorical || !column.marks_missing) continue;
    // A stated mean says nothing of missing cells, and as that mean they drop out of its equation.
    const double mean = team.gather(index.at(column.name).numbers).front();
    column.marks_missing = std::isnan(mean);
    if (!column.marks_missing) column.fill = mean;
  }
  targets.means = feature_means(context, targets.encoder, target, target_weights);
  return targets;
}

Matching match_jointly(Context& context, const Table& source, const MatchTargets& targets,
                       const MatchOptions& options, double largest_dual) {
  const bool only_bins = targets.encoder.columns.empty() && !targets.coordinates.empty();
  MatchingProblem problem(context, targets, options, only_bins ? nullptr : &source);
  return match_penalized(problem, HUGE_VAL, largest_dual);
}

}  // namespace detail

Matching match_means(Context& context, const Table& source, const Table& target,
                     const MatchOptions& options, const FeatureOptions& features,
                     View<float> target_weights) {
  using namespace detail;
  return team_of(context).together([&] {
    checked_rows(context, source, "source");
    checked_rows(context, target, "target");
    require(!options.drop_unreachable, "`drop_unreachable` applies to histograms, not to means");
    return match_jointly(context, source,
                         means_of(context, source, target, features, target_weights), options);
  });
}

}  // namespace tare
