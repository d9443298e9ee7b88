// The fits of the models that have no sides, and so can only weigh their rows by matching.

#include "jobs/fit_target.hpp"

#include <utility>

#include "tare/candidates.hpp"

#include "models/fm/fit_fm.hpp"
#include "models/fm/fm_options.hpp"
#include "models/imc/fit_inductive.hpp"

namespace tare {
namespace detail {

TargetWeights::TargetWeights(Context& context, const RatingsView& log, const RatingsView& target,
                             TargetMatching matching, View<float> base_weights, std::uint64_t seed,
                             bool on_device) {
  require(matching.match.base_weights.empty(),
          "a fit's `weights` are the base weights of its `matching`");
  matching.match.base_weights = std::move(base_weights);
  matching.match.seed = seed;
  Matching result = soft_match(
      context, rating_coordinates(context, log, target, matching.coordinates, matching.binning),
      matching.match);
  weights = on_device ? result.weights : Array(result.weights.to_vector());
  result.weights = result.multipliers = {};
  matching_ = std::move(result);
}

// Each candidate costs a whole fit, so there are few.
TargetWeights::TargetWeights(Context& context, const RatingsView& log, const RatingsView& target,
                             const Learner& learner, View<float> base_weights, std::uint64_t seed)
    : weights(std::move(base_weights)) {
  const Coordinates shift = rating_coordinates(context, log, target);
  const MatchingSearch search{
      .match = {.lambda = {kDefaultLambda}, .base_weights = weights, .seed = seed}};
  Candidates candidates = matching_candidates(context, shift, search);
  if (learner.squared && learner.scores_target) {
    candidates.list.push_back(value_candidates(context, log, target, search).front());
  }
  verdict_ = std::make_shared<const Verdict>(validate(
      context, shift, learner, candidates, {.repeats = 1, .base_weights = weights, .seed = seed}));
  if (!verdict_->weights.empty()) weights = verdict_->weights;
}

void TargetWeights::add_to(FitSummary& report) const {
  const std::vector<std::string>& warnings = matching_ ? matching_->warnings : verdict_->warnings;
  report.warnings.insert(report.warnings.begin(), warnings.begin(), warnings.end());
  report.matching = matching_;
  report.verdict = verdict_;
}

}  // namespace detail

namespace {

// `train` takes the log and options with no target. `need` is its memory.
template <class Options, class Need, class Train, class MakeLearner>
auto fit_to_target(Context& context, const RatingsView& log, const Options& options,
                   const Need& need, const Train& train, const MakeLearner& make_learner) {
  const auto with_target = [&] {
    // Both logs, their bins, and the candidates' weights.
    constexpr double kBytesPerRow = 64;
    detail::MemoryNeed all = need();
    if (options.target)
      all.bytes += kBytesPerRow * static_cast<double>(log.size() + options.target->size());
    return all;
  };
  const auto train_plain = [&](const RatingsView& rows, Options plain) {
    plain.target.reset();
    return train(rows, plain);
  };
  return detail::stating_need(context, with_target, [&] {
    if (options.matching)
      return detail::fit_matched(context, log, options, /*whole=*/true, train_plain);
    if (!options.target) return train(log, options);
    Options trial = options;
    trial.weights = {};
    trial.target.reset();
    const detail::TargetWeights checked(context, log, *options.target,
                                        make_learner(*options.target, trial), options.weights,
                                        options.seed);
    trial.weights = checked.weights;
    auto fitted = train(log, trial);
    checked.add_to(fitted.report);
    return fitted;
  });
}

}  // namespace

Fitted<FmModel, FmOptions> fit_fm(Context& context, const RatingsView& log,
                                  const FmOptions& options) {
  return fit_to_target(
      context, log, options, [&] { return detail::machine_need(log, options); },
      [&](const RatingsView& rows, const FmOptions& plain) {
        return detail::train_machine(context, rows, plain);
      },
      [&](const RatingsView& target, const FmOptions& plain) {
        return fm_learner(context, log, target, plain);
      });
}

Fitted<FactorModel, ImcOptions> fit_imc(Context& context, const RatingsView& log,
                                        const ImcFeatures& features, const ImcOptions& options) {
  auto fitted = fit_to_target(
      context, log, options, [&] { return detail::inductive_need(log, features, options); },
      [&](const RatingsView& rows, const ImcOptions& plain) {
        return detail::train_inductive(context, rows, features, plain);
      },
      [&](const RatingsView& target, const ImcOptions& plain) {
        return imc_learner(context, log, target, features, plain);
      });
  if (!user_projection(fitted.model) && !item_projection(fitted.model)) {
    fitted.report.warnings.emplace_back(
        "with no `features.users` or `features.items`, only known ids get scores");
  }
  return fitted;
}

}  // namespace tare
