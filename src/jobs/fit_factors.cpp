// The main job: choose a weighting, train under it, and solve each side again under its own.

#include "jobs/fit_factors.hpp"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "tare/metrics.hpp"

#include "core/checks.hpp"
#include "jobs/fit_target.hpp"
#include "jobs/weighting_trials.hpp"
#include "models/factorization/factor_fit.hpp"
#include "models/factorization/graph_terms.hpp"
#include "models/factorization/held_out.hpp"
#include "models/factorization/warm_start.hpp"
#include "parallel/team.hpp"

namespace tare {
namespace {

using namespace detail;

template <class Options>
bool has_side_weights(const Team& team, const Options& options) {
  return team.any(!options.user_weights.empty() || !options.item_weights.empty());
}

template <class Options>
bool inherits_weighting(const Team& team, const Options& options) {
  const std::optional<FactorModel>& start = options.training.warm_start;
  return start && start->weighting().any() && !options.weighting && !options.adapt &&
         !options.target && !has_side_weights(team, options);
}

// The log with its ages and two sets of weights; under tuning, a split of all of it too.
template <class Options>
std::size_t weighting_bytes(const RatingsView& log, const Options& options) {
  return (24 + (options.tune ? 72 : 0)) * log.size();
}

template <class Options>
Placement place_job(Context& context, const RatingsView& log, const Options& options) {
  check_fields(options);
  const bool sided = has_side_weights(team_of(context), options);
  const bool chooses = !options.weighting && (options.adapt || options.target);
  const bool decays =
      options.weighting && (options.weighting->users.any() || options.weighting->items.any());
  require(!options.adapt || !options.target,
          "give `adapt` or `target`, not both: a target says what the model will serve");
  require(!options.adapt || !options.weighting || options.tune,
          "`weighting` fixes the weighting that `adapt` would choose");
  require(!sided || !(chooses || decays),
          "`user_weights` and `item_weights` fix each side's weights, so none are left to choose "
          "or to decay");
  if constexpr (kPositiveOnly<Options>) {
    require(!options.weighting || options.weighting->value_weights.empty(),
            "`value_weights` are for ratings, not for positive-only data");
    require(options.sampled_zeros == 0 || !(chooses || decays || sided),
            "`sampled_zeros` does not go with weights for a side, given or chosen");
  }
  return place_log(context, log, options, weighting_bytes(log, options));
}

template <class Options>
class FactorJob {
 public:
  FactorJob(Context& context, const RatingsView& log, const Options& options)
      : context_(context),
        options_(options),
        placement_(place_job(context, log, options)),
        graphed_(queue_of(context), log, graph_of(options), graph_warnings_),
        log_(placement_, graphed_.log(), options.weights,
             /*dated=*/!has_side_weights(placement_.team(), options)),
        trials_(context, options, log_, graphed_) {}

  Adaptation choose() { return trials_.choose(); }

  Fitted<FactorModel, Options> fit() {
    std::optional<Adaptation> adaptation;
    std::vector<std::string> warnings;
    LogWeighting weighting = options_.weighting.value_or(LogWeighting());
    if (inherits_weighting(log_.team(), options_)) {
      weighting = inherited(warnings);
    } else if (!options_.weighting && (options_.adapt || options_.target)) {
      adaptation = choose();
      weighting = adaptation->weighting;
      warnings = adaptation->warnings;
    }
    log_.check_fit_for(weighting);
    const bool sided =
        weighting.users.any() || weighting.items.any() || has_side_weights(log_.team(), options_);
    for (const View<float>& side : {options_.user_weights, options_.item_weights}) {
      checked_weights(log_.queue(), log_.team(), side, log_.rows().size(), "side weight");
    }

    const Resident<float> weights = weights_by_value(log_.queue(), log_.rows().entries, weighting);
    Options plain = without_adapting(options_);
    plain.weights = view_of(log_.queue(), weights);
    if (auto& limit = plain.training.time_limit) {
      limit = std::max(*limit - clock_.seconds(), std::numeric_limits<double>::min());
    }
    plain.keep_seen = plain.keep_seen || (sided && plain.training.validation);
    auto [trained, report] =
        train_factors(context_, log_.view(), plain, trials_.tuning_error(weighting, warnings));
    FactorData model = trained.data();
    model.weighting = weighting;
    if (sided) {
      log_.solve_sides(model, trials_.settings_of(report.options), weights, weighting,
                       {options_.user_weights, options_.item_weights});
      if (report.validation_error) report.validation_error = validation_error(FactorModel(model));
    }
    if (!options_.keep_seen) {
      forget_seen(model);
    } else if (weighting.users.any() || weighting.items.any()) {
      log_.store_dated_rows(model);
    }

    report.options.keep_seen = options_.keep_seen;
    report.options.training.time_limit = options_.training.time_limit;
    if (options_.tune) report.options.adapt = options_.adapt;
    report.options.weighting = weighting;
    report.adaptation = std::move(adaptation);
    report.warnings.insert(report.warnings.begin(), warnings.begin(), warnings.end());
    report.warnings.insert(report.warnings.end(), graph_warnings_.begin(), graph_warnings_.end());
    return {FactorModel(std::move(model)), std::move(report)};
  }

  FactorModel with_decays(const Fitted<FactorModel, Options>& trained) const {
    const LogWeighting weighting = options_.weighting.value_or(LogWeighting());
    log_.check_fit_for(weighting);
    FactorData model = trained.model.data();
    model.weighting = weighting;
    log_.solve_sides(model, trials_.settings_of(trained.report.options),
                     weights_by_value(log_.queue(), log_.rows().entries, weighting), weighting, {});
    return FactorModel(std::move(model));
  }

 private:
  static void forget_seen(FactorData& model) {
    model.seen_offsets = {};
    model.seen_items = {};
    model.evidence = {};
  }

  LogWeighting inherited(std::vector<std::string>& warnings) const {
    LogWeighting weighting = options_.training.warm_start->weighting();
    if (!log_.timed() && (weighting.users.any() || weighting.items.any())) {
      warnings.emplace_back("the warm start's weights decay with time, but this log has no times");
      weighting.users = weighting.items = {};
    }
    return weighting;
  }

  double validation_error(const FactorModel& model) const {
    const Training& training = options_.training;
    const RatingsView& rows = training.validation.value_or(RatingsView());
    if constexpr (kPositiveOnly<Options>) {
      const RankingOptions ranking{.count = kRankedItems, .weights = training.validation_weights};
      return 1 - evaluate_ranking(context_, model, rows, ranking).ndcg;
    }
    return evaluate_ratings(context_, model, rows, training.validation_weights).rmse;
  }

  Stopwatch clock_;
  Context& context_;
  const Options& options_;
  Placement placement_;
  std::vector<std::string> graph_warnings_;
  GraphTerms graphed_;
  HomeLog log_;
  WeightingTrials<Options> trials_;
};

template <class Options>
Fitted<FactorModel, Options> fit_log(Context& context, const RatingsView& log, Options options) {
  if (options.adapt == Serve::none) {
    require(!options.weighting || !options.weighting->any(),
            "`weighting` does not go with `adapt=none`");
    options.adapt.reset();
    options.weighting.emplace();
  }
  const Team team = team_of(context);
  const auto train = [&](const RatingsView& rows, const Options& all) {
    const bool plain = !all.adapt && !all.target && !all.weighting &&
                       !has_side_weights(team, all) && !inherits_weighting(team, all);
    auto fitted = plain ? train_factors(context, rows, all) : FactorJob(context, rows, all).fit();
    fitted.model = with_popularity(context, fitted.model, rows, all.weights);
    return fitted;
  };
  const auto match_and_train = [&](const RatingsView& rows, Options all) {
    if (!all.matching) return train(rows, all);
    if (!all.weighting) all.weighting.emplace();
    check_fields(all);
    const bool whole = place_log(context, rows, all, weighting_bytes(rows, all)).whole();
    return fit_matched(context, rows, all, whole, train);
  };
  const auto need = [&] {
    const bool weighs = options.adapt || options.target || options.weighting;
    return factor_need(queue_of(context), log, options, weighs ? weighting_bytes(log, options) : 0);
  };
  return stating_need(context, need, [&] {
    return team.together(
        [&] { return fit_from_start(context, kKindOf<Options>, log, options, match_and_train); });
  });
}

template <class Options>
Adaptation choose_for(Context& context, const RatingsView& log, const Options& options) {
  require(options.adapt.value_or(Serve::none) != Serve::none || (!options.adapt && options.target),
          "choosing a weighting needs `adapt` or `target`");
  require(!options.weighting && !options.matching, "the options have a weighting already");
  return team_of(context).together([&] { return FactorJob(context, log, options).choose(); });
}

}  // namespace

template <class Options>
FactorModel detail::with_decays(Context& context, const RatingsView& log, const Options& options,
                                const Fitted<FactorModel, Options>& trained) {
  return FactorJob(context, log, options).with_decays(trained);
}

template FactorModel detail::with_decays(Context&, const RatingsView&, const MfOptions&,
                                         const Fitted<FactorModel, MfOptions>&);
template FactorModel detail::with_decays(Context&, const RatingsView&, const SvdppOptions&,
                                         const Fitted<FactorModel, SvdppOptions>&);
template FactorModel detail::with_decays(Context&, const RatingsView&, const PuOptions&,
                                         const Fitted<FactorModel, PuOptions>&);

Fitted<FactorModel, MfOptions> fit_mf(Context& context, const RatingsView& log,
                                      const MfOptions& options) {
  return fit_log(context, log, options);
}

Fitted<FactorModel, SvdppOptions> fit_svdpp(Context& context, const RatingsView& log,
                                            const SvdppOptions& options) {
  return fit_log(context, log, options);
}

Fitted<FactorModel, PuOptions> fit_pu(Context& context, const RatingsView& log,
                                      const PuOptions& options) {
  return fit_log(context, log, options);
}

Adaptation choose_weighting(Context& context, const RatingsView& log, const MfOptions& options) {
  return choose_for(context, log, options);
}

Adaptation choose_weighting(Context& context, const RatingsView& log, const SvdppOptions& options) {
  return choose_for(context, log, options);
}

Adaptation choose_weighting(Context& context, const RatingsView& log, const PuOptions& options) {
  return choose_for(context, log, options);
}

}  // namespace tare
