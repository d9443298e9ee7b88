#include <cmath>
#include <set>

#include "tare/verdict.hpp"

#include "core/checks.hpp"
#include "jobs/weigh_steps.hpp"
#include "parallel/team.hpp"

namespace tare {
namespace detail {
namespace {

// Settles the method, and refuses the settings that its search would ignore.
void settle_search(WeighRequest& request, const VerdictOptions& options) {
  GivenSettings& given = request.given;
  Method& method = request.options.method;
  given.refuse({"flatten", "clip_quantile", "raw", "population", "adapt", "for_new_rows"},
               "does not apply to a verdict");
  require(method != Method::chosen && method != Method::rule,
          "`method={}` does not apply to a verdict", name_of(method));
  if (method == Method::automatic) {
    const bool decay_alone = given.any({"half_life"}) && options.strengths.empty() &&
                             !given.any({"lambda", "coordinates", "means"});
    method = decay_alone ? Method::recency : Method::soft;
  }
  const bool searches_soft = method == Method::soft && !options.weigh.means;
  const std::string user =
      options.weigh.means ? "`means`" : fmt::format("`method={}`", name_of(method));
  require(options.strengths.empty() || searches_soft, "`strengths` does not apply to {}", user);
  require(options.powers.empty() || is_ratio(method), "`powers` does not apply to {}", user);
  require(options.strengths.empty() || options.weigh.lambda.empty(),
          "give `strengths` to search, or `lambda` to fix one matching; not both");
  // Under any method, these say how held-out rows are weighed for scoring.
  given.excuse(bin_settings());
  given.excuse({"columns", "target_column", "target_weights"});
  if (searches_soft) given.excuse({"half_life"});
  given.refuse_all_but(settings_of(method), fmt::format("`method={}`", name_of(method)));
}

WeighRequest open_request(Context& context, const Dataset& source, const Dataset& target,
                          const VerdictOptions& options, const std::string& label, bool of_logs) {
  team_of(context).require_alone("the verdict");
  WeighRequest request(context, source, target, options.weigh);
  if (request.options.seed == 0) request.options.seed = options.seed;
  // First, so that a message has the name that the learner knows its setting by.
  check_fields(options.mf);
  check_fields(options.svdpp);
  check_fields(options.pu);
  check_fields(options);
  settle_search(request, options);
  if (!label.empty()) request.options.leave_out.push_back(label);
  request.open(of_logs);
  return request;
}

bool has_two_values(const Column& column) {
  std::set<double> values;
  for (const double number : column.numbers) {
    if (!std::isnan(number) && values.size() <= 2) values.insert(number);
  }
  return column.type == ColumnType::text || values.size() == 2;
}

LearnerKind learner_kind(const WeighRequest& request, const VerdictOptions& options) {
  const LearnerKind kind = options.learner;
  const bool of_tables =
      kind == LearnerKind::ridge || kind == LearnerKind::logistic ||
      (kind == LearnerKind::automatic && (!options.label.empty() || !request.on_logs));
  if (of_tables) {
    require(
        !options.label.empty(),
        "give `label`, the column to predict; or, for a rating log with no header, `learner=mf`");
    if (kind != LearnerKind::automatic) return kind;
    return has_two_values(request.column(options.label)) ? LearnerKind::logistic
                                                         : LearnerKind::ridge;
  }
  require(options.label.empty(), "`label` is for tables, and `learner={}` for logs", name_of(kind));
  if (kind != LearnerKind::automatic) return kind;
  require(request.is_rated(), "the log has no ratings; give `learner=pu` to train on it as it is");
  return LearnerKind::mf;
}

void refuse_other_learners(const VerdictOptions& options, LearnerKind kind) {
  const bool of_tables = kind == LearnerKind::ridge || kind == LearnerKind::logistic;
  for (const std::string& name : changed_fields(options)) {
    const std::string owner = name == "count" ? "pu" : name.substr(0, name.find('.'));
    const bool idle = owner == "mf" || owner == "svdpp" || owner == "pu"
                          ? owner != name_of(kind)
                          : !of_tables && (name == "features" || name == "l2");
    require(!idle, "`{}` does not apply to {}", name,
            kind == LearnerKind::automatic ? "a learner of your own"
                                           : "`learner=" + name_of(kind) + "`");
  }
}

Learner make_learner(const WeighRequest& request, const VerdictOptions& options, LearnerKind kind) {
  Context& context = request.context;
  const Dataset& source = request.source;
  const Dataset& target = *request.target;
  const auto seeded = [&](auto model) {
    if (model.seed == 0) model.seed = options.seed;
    return model;
  };
  if (kind == LearnerKind::mf)
    return mf_learner(context, source.log(), target.log(), seeded(options.mf));
  if (kind == LearnerKind::svdpp)
    return svdpp_learner(context, source.log(), target.log(), seeded(options.svdpp));
  if (kind == LearnerKind::pu)
    return pu_learner(context, source.log(), target.log(), seeded(options.pu), options.count);
  const TableLearnerOptions table{.label = request.column(options.label).name,
                                  .features = {.columns = options.features,
                                               .categorical = request.options.categorical,
                                               .leave_out = request.left_out()},
                                  .l2 = options.l2};
  const auto make = kind == LearnerKind::ridge ? ridge_learner : logistic_learner;
  return make(context, source.table(), target.table(), table);
}

Validated reach_verdict(const WeighRequest& request, const VerdictOptions& options,
                        const Learner& learner) {
  const Coordinates shift = request.coordinates();
  const View<float> base = request.options.base_weights;
  Validated result{validate(request.context, shift, learner,
                            candidates_for(request, options, shift, learner),
                            {options.repeats, options.folds, options.ignore_target_labels, base,
                             request.options.target_weights, options.seed})};
  result.measure = learner.squared ? "RMSE" : "mean loss";
  result.on_logs = request.on_logs;
  result.notes = request.notes;
  result.use.weights = result.weights;
  if (result.weights.empty()) {
    result.use.weights =
        Array(base.empty() ? std::vector<float>(shift.front().source_bins().size(), 1)
                           : base.to_vector());
  }
  if (result.weighting.any()) {
    result.use = log_weights(request.context, request.source.log(), result.weighting,
                             {result.use.weights, !learner.squared});
  }
  return result;
}

}  // namespace
}  // namespace detail

Validated validate(Context& context, const Dataset& source, const Dataset& target,
                   const VerdictOptions& options) {
  using enum LearnerKind;
  const bool of_logs = options.learner == mf || options.learner == svdpp || options.learner == pu;
  const detail::WeighRequest request =
      detail::open_request(context, source, target, options, options.label, of_logs);
  const LearnerKind kind = detail::learner_kind(request, options);
  detail::refuse_other_learners(options, kind);
  Validated result =
      detail::reach_verdict(request, options, detail::make_learner(request, options, kind));
  result.learner = kind;
  if (kind == logistic) result.measure = "logistic loss";
  if (kind == pu) result.measure = fmt::format("1 - NDCG at {}", options.count);
  return result;
}

Validated validate(Context& context, const Dataset& source, const Dataset& target,
                   const Learner& learner, const VerdictOptions& options) {
  detail::require(options.learner == LearnerKind::automatic,
                  "give `learner` or a learner of your own, not both");
  detail::refuse_other_learners(options, LearnerKind::automatic);
  Learner labelled = learner;
  if (labelled.label.empty() && !options.label.empty()) {
    labelled.label = source.table().at(options.label).name;
  }
  return detail::reach_verdict(detail::open_request(context, source, target, options,
                                                    labelled.label, learner.takes_weighting),
                               options, labelled);
}

}  // namespace tare
