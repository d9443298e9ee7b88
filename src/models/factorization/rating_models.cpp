// The plain fits of mf and SVD++.

#include <algorithm>
#include <cmath>

#include "core/option_checks.hpp"
#include "models/factorization/fit_factors.hpp"
#include "models/factorization/rating_scale.hpp"
#include "models/factorization/train_factors.hpp"
#include "models/graph/graphed_log.hpp"
#include "parallel/team.hpp"

namespace tare::detail {
namespace {

constexpr double kUsualExponent = 0.25;

// A checked share of a log at home, and the statistics that defaults scale with.
class RatingData {
 public:
  RatingData(const Placement& placement, const RatingsView& log, View<float> weights)
      : rows_(placement.home(), with_ratings(placement.team(), log)),
        weights_(checked_weights(placement.home(), placement.team(), weights, log.size())),
        scale_(placement.home(), entries(), placement.team()) {
    const double total = total_weight(placement.home(), entries(), placement.team());
    const double cells = static_cast<double>(log.user_count) * log.item_count;
    typical_weight_ = std::max(total / std::sqrt(cells), 1.0);
  }

  float deviation() const { return scale_.deviation; }

  Entries entries() const {
    return {rows_.users, rows_.items, rows_.values, weights_, rows_.user_count, rows_.item_count};
  }

  /// The penalty on a typical row: the geometric mean of the mean user's and the mean item's.
  double typical_penalty(double l2, double exponent) const {
    return l2 * std::pow(typical_weight_, exponent);
  }

  /// Ratings k times as large want factors sqrt(k) times as large, and so k times the penalty.
  template <class Options>
  Knobs knobs(Options& used, double l2_per_deviation) const {
    const auto l2 = [this, &used, l2_per_deviation] {
      return typical_penalty(l2_per_deviation * scale_.deviation,
                             kUsualExponent - used.l2_exponent.value_or(0));
    };
    return {exponent_knob(used.l2_exponent, kUsualExponent),
            {"l2", &used.l2, l2, 1.4},
            {"bias_l2", &used.bias_l2, [] { return 3; }, 2}};
  }

  void describe(Recipe& recipe, std::string_view kind, std::optional<float> bias_l2) const {
    recipe.kind = kind;
    recipe.objective.mean = scale_.mean;
    recipe.objective.bias_l2 = bias_l2.value_or(0);
    recipe.deviation = scale_.deviation;
    recipe.low = static_cast<float>(scale_.range.low);
    recipe.high = static_cast<float>(scale_.range.high);
  }

 private:
  static RatingsView with_ratings(const Team& team, const RatingsView& log) {
    const WholeLog whole(team, log);
    require(whole.rows > 0, "the training log has no rows");
    require(whole.has_values, "the training log has no rating column");
    return log;
  }

  DeviceRatings rows_;
  Resident<float> weights_;
  RatingScale scale_;
  double typical_weight_;
};

}  // namespace

void check_options(const MfOptions& options) {
  check_factor_options(options);
  require_not_negative("bias_l2", options.bias_l2);
  require_positive("rate", options.rate);
}

Fitted<FactorModel, MfOptions> train_factors(Context& context, const RatingsView& log,
                                             const MfOptions& options,
                                             const TrialError<MfOptions>& tuning_error) {
  check_options(options);
  const Placement placement = place_log(context, log, options, /*positive_only=*/false);
  const GraphedLog graphed(queue_of(context), log, options.graph, options.solver);
  const RatingData data(placement, graphed.log(), options.weights);
  MfOptions used = options;
  Knobs knobs = data.knobs(used, 4.5);
  graphed.add_knob(knobs, used.graph, data.deviation());
  auto fitted = fit_factors(context, placement, graphed.log(), data.entries(), used, knobs,
                            tuning_error, [&](Recipe& recipe) {
                              data.describe(recipe, "mf", used.bias_l2);
                              recipe.rate = used.rate;
                              recipe.graphs = graphed.recipe(used.graph);
                            });
  graphed.finish(fitted.report);
  return fitted;
}

void check_options(const SvdppOptions& options) {
  check_factor_options(options);
  require_not_negative("bias_l2", options.bias_l2);
  require_positive("implicit_l2", options.implicit_l2);
  require(options.solver != Solver::sgd, "the solver of SVD++ must be als, cg or cd, not sgd");
}

Fitted<FactorModel, SvdppOptions> train_factors(Context& context, const RatingsView& log,
                                                const SvdppOptions& options,
                                                const TrialError<SvdppOptions>& tuning_error) {
  check_options(options);
  team_of(context).require_alone("SVD++");
  const Placement whole(queue_of(context));
  const RatingData data(whole, log, options.weights);
  SvdppOptions used = options;
  Knobs knobs = data.knobs(used, 5.5);
  const auto implicit_l2 = [&] {
    return data.typical_penalty(used.l2.value_or(0), used.l2_exponent.value_or(0));
  };
  knobs.push_back({"implicit_l2", &used.implicit_l2, implicit_l2, 2});
  return fit_factors(context, whole, log, data.entries(), used, knobs, tuning_error,
                     [&](Recipe& recipe) {
                       data.describe(recipe, "svdpp", used.bias_l2);
                       recipe.implicit_l2 = used.implicit_l2.value_or(0);
                     });
}

}  // namespace tare::detail
