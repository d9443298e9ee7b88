#include "tare/demo.hpp"

#include "tare/candidates.hpp"

namespace tare {
namespace {

Adaptation choose_without_ratings(Context& context, const RatingsView& log, RatingsView recent,
                                  MfOptions options) {
  if (log.times.empty()) {
    return {.warnings = {"the log has no times to choose by; a fit can choose by the recent "
                         "ratings, as its target"}};
  }
  recent.values = {};
  options.target = recent;
  return choose_weighting(context, log, options);
}

}  // namespace

Demonstration demo(Context& context, const RatingsView& log, const RatingsView& recent,
                   const DemoOptions& options) {
  check_fields(options);
  const ResidentRatings rows(context, log);
  const Coordinates shift =
      rating_coordinates(context, rows, recent, options.coordinates, options.binning);
  Demonstration result{.scored_recent = !recent.values.empty()};
  Candidate weighted;
  if (options.match) {
    const Matching& matching = result.matching.emplace(soft_match(context, shift, *options.match));
    result.warnings = matching.warnings;
    weighted = {{.method = "soft"}, [&] { return Weighting(matching); }};
  } else {
    result.choice = choose_without_ratings(context, rows, recent, options.model);
    const Adaptation& choice = result.choice;
    result.warnings = choice.warnings;
    if (!choice.weighting.any() || !result.scored_recent) {
      result.unweighted_error =
          result.scored_recent
              ? evaluate_ratings(context, fit_mf(context, rows, options.model).model, recent).rmse
              : choice.unweighted_error;
      result.weighted_error =
          choice.weighting.any() ? choice.candidates.front().error : result.unweighted_error;
      return result;
    }
    weighted = decay_candidate(choice.weighting);
  }

  const Verdict& verdict = result.verdict.emplace(
      validate(context, shift, mf_learner(context, rows, recent, options.model), {{weighted}},
               {.repeats = options.repeats, .seed = options.model.seed}));
  result.warnings.insert(result.warnings.end(), verdict.warnings.begin(), verdict.warnings.end());
  result.unweighted_error = verdict.unweighted_error;
  result.weighted_error = verdict.candidates.front().error;
  result.scored_recent = verdict.scored_target;
  return result;
}

}  // namespace tare
