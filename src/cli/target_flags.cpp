#include "target_flags.hpp"

#include <algorithm>
#include <utility>

#include "tare/candidates.hpp"

#include "verdict_report.hpp"

namespace tare::cli {

void TargetFlags::declare(Flags& flags) {
  flags.heading("Weighing in the same run");
  flags.input("--target", path_,
              "A sample of the rows to serve. The weighting is chosen for it, unless a flag below "
              "fixes one; any --weights are the base weights",
              Need::optional);
  matching_.declare(flags, "match-");
}

Array<float> TargetFlags::weights(Job& job, const Inputs& inputs, const RatingsView& log,
                                  Array<float> given, const Checker& checker, Report& report) {
  if (path_.empty()) {
    job.refuse(MatchingFlags::soft_flags(), "shapes the matching, so it needs --target");
    return given;
  }
  if (log.user_count == 0) throw InvalidInput("--target needs a log; with libsvm, give --weights");
  matching_.options.base_weights = given;
  matched_ = job.given_any(MatchingFlags::soft_flags());
  const bool needs_values =
      !matched_ || job.given("--tune") ||
      std::ranges::any_of(matching_.coordinate_names, [](const std::string& name) {
        return name.find("value") != std::string::npos;
      });
  target_ = needs_values ? inputs.ratings(job, path_) : inputs.pairs(job, path_);
  if (!matched_)
    return checker ? checked_weights(job, log, given, checker(target_), report) : given;
  const Matching matching = matching_.match(job, matching_.coordinates(job, log, target_));
  job.note(
      "The flags fix a soft matching, which is not checked and can hurt. Without them the "
      "weighting is "
      "chosen; 'tare validate' measures this one");
  report["weighting"] = "soft matching";
  report["effective_size"] = matching.effective_size;
  report["balance"] = balance_report(matching);
  return matching.weights;
}

std::optional<RatingsView> TargetFlags::target() const {
  return path_.empty() ? std::nullopt : std::optional<RatingsView>(target_);
}

// Each candidate costs a whole fit, so there are few.
Array<float> TargetFlags::checked_weights(Job& job, const RatingsView& log,
                                          const Array<float>& given, const Learner& learner,
                                          Report& report) const {
  Context& context = job.context();
  const Coordinates shift = matching_.coordinates(job, log, target_);
  MatchingSearch search{.match = matching_.match_options(job)};
  search.match.lambda = {kDefaultLambda};
  Candidates candidates = matching_candidates(context, shift, search);
  if (learner.squared && learner.scores_target) {
    candidates.list.push_back(value_candidates(context, log, target_, search).front());
  }
  const Verdict verdict = validate(context, shift, learner, candidates,
                                   {.repeats = 1, .base_weights = given, .seed = job.seed()});
  job.warn(verdict.warnings);
  const bool weighted = !verdict.weights.empty();
  report["weighting"] =
      weighted ? as_flags(verdict.candidates.front().label, "--coordinates") : "unweighted";
  report.update(choice_report(verdict.finding, verdict.gain, verdict.standard_error, weighted));
  return weighted ? verdict.weights : given;
}

}  // namespace tare::cli
