#pragma once

// Tries weightings, or a tuner's settings, on models of a split of the log.

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/checks.hpp"
#include "models/factorization/factor_fit.hpp"
#include "models/factorization/graph_terms.hpp"
#include "verdict/adapt/home_log.hpp"
#include "verdict/adapt/search.hpp"
#include "verdict/adapt/value_shift.hpp"

namespace tare::detail {

/// What a plain fit makes of `options`.
template <class Options>
Options without_adapting(Options options) {
  options.user_weights = options.item_weights = {};
  options.weighting.reset();
  options.adapt.reset();
  options.target.reset();
  return options;
}

/// Every call is collective.
template <class Options>
class WeightingTrials {
 public:
  /// Borrows its arguments. Throws `InvalidInput` if the log or the target lacks what they need.
  WeightingTrials(Context& context, const Options& options, const HomeLog& log,
                  const GraphTerms& graphed)
      : context_(context), options_(options), log_(log), graphed_(graphed) {
    require(kPositiveOnly<Options> || log_.rated(), "the training log has no rating column");
    require(!options.adapt || log_.timed(),
            "`adapt` needs a log with times. Without them, give as `target` some rated rows that "
            "are like those to serve; or train without weights");
    if (options.target) {
      require(log_.team().any(options.target->size() > 0), "the target has no rows");
      const bool labelled =
          kPositiveOnly<Options> || log_.team().any(!options.target->values.empty());
      if (labelled) target_ = log_.join(*options.target, kPositiveOnly<Options>);
    }
    if (options.adapt || (options.target && log_.timed())) {
      serve_ = options.adapt ? *options.adapt : log_.kind_of(*options.target);
    }
  }

  Adaptation choose() {
    Adaptation result;
    if (!log_.timed() && (kPositiveOnly<Options> || !target_)) {
      result.warnings.emplace_back(
          kPositiveOnly<Options>
              ? "the log has no times, so there is no weighting to try"
              : "the log has no times and the target no ratings, so there is no weighting to try");
      return result;
    }
    std::vector<std::string> warnings;
    const std::vector<TrialSplit> splits = make_splits(warnings);
    if (splits.empty()) {
      warnings.emplace_back(
          serve_ ? "the log is too small, or has too few times, to try a weighting on"
                 : "the target cannot be scored, so no weighting was tried");
      return {.warnings = warnings};
    }
    Options trial = options_;
    if (trial.solver == Solver::sgd) trial.solver = Solver::automatic;
    trial.iterations = std::min(trial.iterations.value_or(kTrialSweeps), kTrialSweeps);
    result = search_weightings(
        context_, log_.queue(), splits,
        [&](const TrialSplit& split, Span<const float> weights) {
          return train_trial(split, trial, weights);
        },
        /*by_value=*/target_ && !kPositiveOnly<Options>);
    if (!target_) result.held_out = serve_;
    result.warnings.insert(result.warnings.begin(), warnings.begin(), warnings.end());
    return result;
  }

  /// Null where tuning has only its usual split to go by.
  TrialError<Options> tuning_error(const LogWeighting& weighting,
                                   std::vector<std::string>& warnings) {
    if (!options_.tune) return {};
    std::optional<TrialSplit> rows = target_split(/*all_rows=*/true, warnings);
    if (!rows && serve_) rows = make_split(/*all_rows=*/true);
    if (!rows || !rows->usable()) return {};
    const auto split = std::make_shared<const TrialSplit>(std::move(*rows));
    return [this, split, weighting](const Options& options) {
      Queue& queue = log_.queue();
      const TrialFit fit = train_trial(
          *split, options, weights_by_value(queue, split->kept.entries.entries(), weighting));
      return trial_error(queue, *split, fit, weighting);
    };
  }

  AlsSettings settings_of(const Options& used) const {
    return {.exact = used.solver == Solver::als,
            .full_precision = used.full_precision,
            .graphs = graphed_.recipe(graph_of(used))};
  }

 private:
  // The order of the candidates settles long before the model does.
  static constexpr int kTrialSweeps = 6;
  // A smaller target says less about decays than the log's own latest rows do.
  static constexpr Index kFewestTargetRows = 2000;

  // The split that scores the target. Drops the target if the log's own rows are the better test.
  std::optional<TrialSplit> target_split(bool all_rows, std::vector<std::string>& warnings) {
    if (!target_) return std::nullopt;
    TrialSplit split = make_split(all_rows);
    if (worth_scoring(split, warnings)) return split;
    target_.reset();
    return std::nullopt;
  }

  // Rows that were trained on would reward whichever weights learn them by heart.
  bool worth_scoring(const TrialSplit& split, std::vector<std::string>& warnings) const {
    if (split.trained_on > kMostTrainedOn) {
      warnings.push_back(
          fmt::format("{:.0f}% of the target's pairs are in the training log, so it is not scored",
                      100 * split.trained_on));
      return false;
    }
    if (!split.usable()) return false;
    return !serve_ || split.held.users.size() >= kFewestTargetRows ||
           (!kPositiveOnly<Options> && ValueShift(log_.queue(), split).evident());
  }

  // A graph ties users together, so none may be left out.
  TrialSplit make_split(bool all_rows, int tenths_back = 0) const {
    const GraphRecipe graphs = graphed_.recipe({});
    return {log_.queue(),
            log_.team(),
            log_.rows(),
            {serve_.value_or(Serve::next), target_ ? &*target_ : nullptr, kPositiveOnly<Options>,
             all_rows || graphs.any(), graphs.users != nullptr, options_.seed, tenths_back}};
  }

  // Few users of a small log are active on both sides of a cut in time. Earlier cuts add more.
  std::vector<TrialSplit> make_splits(std::vector<std::string>& warnings) {
    constexpr std::size_t kEnoughUsers = 400;
    constexpr int kMostCuts = 4;
    std::vector<TrialSplit> splits;
    if (auto split = target_split(/*all_rows=*/false, warnings))
      splits.push_back(std::move(*split));
    if (target_ || !serve_) return splits;
    const int cuts = serve_ == Serve::future ? kMostCuts : 1;
    std::size_t users = 0;
    for (int cut = 0; cut < cuts && users < kEnoughUsers; ++cut) {
      TrialSplit split = make_split(/*all_rows=*/false, cut);
      users += split.scored_users.size();
      if (split.usable()) splits.push_back(std::move(split));
    }
    return splits;
  }

  // Starts cold, since a warm start has seen the held-out rows.
  TrialFit train_trial(const TrialSplit& split, const Options& options,
                       Span<const float> weights) const {
    Queue& queue = log_.queue();
    RatingsView rows = log_of(queue, split.kept.entries.entries());
    if (graphed_.recipe({}).any()) {
      rows.user_ids = graphed_.log().user_ids;
      rows.item_ids = graphed_.log().item_ids;
    }
    Options trial = without_adapting(options);
    trial.weights = view_of(queue, weights);
    trial.keep_seen = trial.tune = false;
    trial.training = {};
    const auto [model, report] = train_factors(context_, rows, trial);
    return {model, settings_of(report.options)};
  }

  Context& context_;
  const Options& options_;
  const HomeLog& log_;
  const GraphTerms& graphed_;
  std::optional<TargetRows> target_;  // If it is the rows to score.
  std::optional<Serve> serve_;
};

}  // namespace tare::detail
