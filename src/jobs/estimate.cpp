#include "tare/estimate.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/checks.hpp"
#include "core/distinct.hpp"
#include "data/column_index.hpp"
#include "jobs/estimate_request.hpp"
#include "jobs/weigh_request.hpp"
#include "weighting/binning/shares.hpp"
#include "weighting/survey/figures.hpp"

namespace tare {
namespace detail {
namespace {

// Weights with a mean of this or more count members of a population, and are not merely relative.
constexpr double kLeastExpansion = 1.5;

const Table& checked_sample(Context& context, const Dataset& rows, const EstimateOptions& options) {
  check_fields(options.weighing);
  check_fields(options);
  require(!options.outcomes.empty() || options.replicates, "name the `outcomes` to estimate");
  require(options.replicates || !options.replicate_count, "`replicate_count` needs `replicates`");
  require(
      !options.treatment.empty() || (options.treated.empty() && options.effect == Estimand::att),
      "`effect` and `treated` need a `treatment`");
  checked_rows(context, rows.table(), "sample");
  return rows.table();
}

void refuse_without_target(const EstimateOptions& options) {
  require(options.target_kind == TargetKind::automatic, "`target_kind` needs a `target`");
}

void refuse_treatment(const EstimateOptions& options) {
  require(options.treatment.empty(),
          "a `treatment` weighs the sample's own arms, and takes no `target`, `margins` or model");
}

bool bounds_ratio(const WeighOptions& options) {
  return options.min_ratio > 0 || std::isfinite(options.max_ratio);
}

WeighedSample one_arm(const EstimateRequest& request, const ArmWeighting& weighting,
                      std::optional<double> population) {
  WeighedSample sample(request.context, request.table, request.base,
                       std::vector<std::uint8_t>(request.base.size()), {weighting});
  sample.population = population.value_or(sample.population);
  sample.population_known = population.has_value();
  sample.rescales = !population || !request.has_base || !bounds_ratio(request.options.weighing);
  return sample;
}

Estimates one_arm_figures(const EstimateRequest& request, const WeighedSample& sample,
                          std::optional<Weighed> weighed, const Words& notes = {}) {
  Estimates result = request.figures(sample);
  if (weighed) add_remarks(*weighed, result);
  result.notes.insert(result.notes.end(), notes.begin(), notes.end());
  if (!request.has_base && !sample.population_known) {
    result.notes.emplace_back("totals are for a population of the sample's size; see `population`");
  }
  const WeighOptions& options = request.options.weighing;
  if ((options.min_weight > 0 || std::isfinite(options.max_weight)) && !options.population &&
      !options.raw) {
    result.notes.emplace_back(
        "with no `population`, `max_weight` and `min_weight` are multiples of the mean weight");
  }
  result.weighed = std::move(weighed);
  return result;
}

// The features that the weights follow the target in, also if they are no calibration.
std::optional<MatchingModelState> followed_features(const EstimateRequest& request,
                                                    const Weighed& weighed, const Table* target) {
  if (weighed.matching) {
    MatchingModelState model = weighed.matching->model.state();
    if (weighed.adjusted) model.softness.clear();
    return model.kind == RowKind::table ? std::optional(std::move(model)) : std::nullopt;
  }
  if (target == nullptr || weighed.columns.empty()) return std::nullopt;
  const WeighOptions& options = request.options.weighing;
  const FeatureOptions features{weighed.columns, options.categorical, true, options.max_levels};
  return MatchingModelState{.encoder =
                                fit_encoder(request.context, {request.table, *target}, features)};
}

ArmWeighting following(const Weighed& weighed, const std::optional<MatchingModelState>& model) {
  return {calibration_of(weighed).weights, model ? &*model : nullptr};
}

double base_total(const EstimateRequest& request) {
  return request.design.team.sum(std::accumulate(request.base.begin(), request.base.end(), 0.0));
}

// Whether the base weights say how large the population is.
bool expands(const EstimateRequest& request) {
  const auto rows = static_cast<double>(request.design.team.sum(request.table.rows()));
  return !request.options.fpc.empty() || base_total(request) >= kLeastExpansion * rows;
}

// Whether a target of `rows` rows is too large to be a sample of the population that the base
// weights stand for. They may fall well short of it, as they do under nonresponse.
bool is_whole_population(const EstimateRequest& request, double size, double rows) {
  if (request.options.weighing.population) return std::abs(rows - size) <= 0.01 * size;
  const double error = std::sqrt(
      request.design.variance(std::vector<double>(request.base.begin(), request.base.end())));
  return rows >= 0.99 * size - std::min(2 * error, size / 2) && rows <= 4 * size;
}

// What a table's rows are as a target.
struct TargetRole {
  std::vector<float> weights;
  std::optional<double> sampling_fraction;  // Unset for the whole population.
  std::optional<double> population;
  Words notes;
};

TargetRole role_of(const EstimateRequest& request, const Dataset& target) {
  const Team& team = request.design.team;
  const WeighOptions& options = request.options.weighing;
  const View<float> given =
      WeighRequest(request.context, request.table, target, options).options.target_weights;
  const bool weighted = team.any(!given.empty());
  TargetRole role{weighted ? given.to_vector() : std::vector<float>(target.table().rows(), 1)};
  const auto rows = static_cast<double>(team.sum(target.table().rows()));
  const double total = team.sum(std::accumulate(role.weights.begin(), role.weights.end(), 0.0));
  const double size = options.population.value_or(base_total(request));
  const bool comparable = !weighted && (options.population || expands(request));
  const TargetKind kind = request.options.target_kind;
  const bool whole =
      kind == TargetKind::population ||
      (kind == TargetKind::automatic && comparable && is_whole_population(request, size, rows));
  if (!whole) role.sampling_fraction = comparable && rows < 0.99 * size ? rows / size : 0;
  role.population = options.population;
  if (!role.population && total > 0 && (whole || total >= kLeastExpansion * rows))
    role.population = total;
  if (kind != TargetKind::automatic) return role;
  role.notes.push_back(fmt::format(
      "the target's {} rows count as {}", rows,
      whole ? "the whole population, which the weights say is about that large; if not, give "
              "`target_kind=sample`"
            : "a sample, which adds to the variance; if not, give `target_kind=population`"));
  return role;
}

// `weigh` takes ratios at the base weights' own total, and the weights here add up to the target's.
Weighed weigh_within_ratios(const EstimateRequest& request, const Dataset& rows,
                            const Dataset& target, TargetRole& role) {
  WeighOptions options = request.options.weighing;
  if (!bounds_ratio(options) || !request.has_base || options.population || !role.population) {
    return weigh(request.context, rows, target, options);
  }
  const double scale = base_total(request) / *role.population;
  options.min_ratio *= scale;
  options.max_ratio *= scale;
  const std::string restated = fmt::format(
      "the base weights add up to {:.4g} times the population, and ratios are given here as if "
      "they added up to it",
      scale);
  if (std::abs(scale - 1) > 1e-3) role.notes.push_back(restated);
  try {
    return weigh(request.context, rows, target, options);
  } catch (const Infeasible& error) {
    throw Infeasible(fmt::format("{} ({})", error.what(), restated));
  }
}

Estimates to_target(EstimateRequest request, const Dataset& rows, const Dataset& target) {
  WeighOptions& options = request.options.weighing;
  const bool logs = options.columns.empty() && (rows.is_log() || !options.coordinates.empty());
  // A log's default weights are those that help a factorization, and need not balance anything.
  if (logs && options.method == Method::automatic) options.method = Method::soft;
  TargetRole role = logs ? TargetRole{.population = options.population} : role_of(request, target);
  Weighed weighed = weigh_within_ratios(request, rows, target, role);
  const auto model =
      followed_features(request, weighed, weighed.columns.empty() ? nullptr : &target.table());
  WeighedSample sample = one_arm(request, following(weighed, model), role.population);
  if (model && role.sampling_fraction) {
    sample.sample_target(request.context, *model, target.table(), role.weights,
                         *role.sampling_fraction);
  }
  return one_arm_figures(request, sample, std::move(weighed), role.notes);
}

// Margins in thousands, or per mille, pass for counts.
void compare_counts(const EstimateRequest& request, Weighed& weighed) {
  if (!weighed.population || request.options.weighing.population || !expands(request)) return;
  const double size = base_total(request);
  if (*weighed.population >= size / 2 && *weighed.population <= 2 * size) return;
  weighed.warnings.push_back(fmt::format(
      "totals are for the {:.10g} that the margins count, but the base weights add up to {:.0f}; "
      "if the margins are in other units, give the `population`",
      *weighed.population, size));
}

}  // namespace

EstimateRequest::EstimateRequest(Context& on, const Dataset& rows, const EstimateOptions& settings)
    : context(on),
      table(checked_sample(on, rows, settings)),
      options(settings),
      design(team_of(on), table, options.cluster, options.strata, options.fpc) {
  WeighOptions& weighing = options.weighing;
  const ColumnIndex index(table);
  for (const std::string& name : options.outcomes)
    weighing.leave_out.push_back(index.at(name).name);
  for (const std::string& name :
       {options.cluster, options.fpc, options.treatment, weighing.base_column}) {
    if (!name.empty()) weighing.leave_out.push_back(table.at(name).name);
  }
  const WeighOptions given{.base_column = std::exchange(weighing.base_column, ""),
                           .base_weights = weighing.base_weights};
  weighing.base_weights = WeighRequest(on, rows, std::nullopt, given).options.base_weights;
  has_base = WeightedRows({on, table.rows()}, weighing.base_weights, "base weight").weighted;
  if (!has_base && !options.fpc.empty()) {
    weighing.base_weights = design.inverse_fractions();
    has_base = true;
    notes.emplace_back("the base weights are one over the sampling fractions that `fpc` gives");
  }
  base = has_base ? weighing.base_weights.to_vector() : std::vector<float>(table.rows(), 1);
}

Estimates EstimateRequest::figures(const WeighedSample& weighed) const {
  Estimates result = estimate_figures(context, table, design, weighed, options);
  result.notes.insert(result.notes.begin(), notes.begin(), notes.end());
  result.warnings.insert(result.warnings.begin(), design.warnings.begin(), design.warnings.end());
  return result;
}

ArmWeighting calibration_of(const Weighed& weighed) {
  const bool solved =
      weighed.matching && !weighed.adjusted && !weighed.matching->model.state().softness.empty();
  if (!solved) return {weighed.weights.to_vector()};
  return {weighed.matching->weights.to_vector(), &weighed.matching->model.state()};
}

void add_remarks(const Weighed& weighed, Estimates& result) {
  append_distinct(weighed.notes, result.notes);
  append_distinct(weighed.warnings, result.warnings);
  if (!result.calibrated)
    append_distinct({"the variance takes these weights as fixed"}, result.notes);
  if (weighed.status != Status::converged) result.status = weighed.status;
}

}  // namespace detail

Estimates estimate(Context& context, const Dataset& sample, const EstimateOptions& options) {
  using namespace detail;
  return team_of(context).together([&] {
    refuse_without_target(options);
    const EstimateRequest request(context, sample, options);
    if (!options.treatment.empty()) return estimate_effects(request);
    GivenSettings(options.weighing)
        .refuse_all_but({"base_column", "population", "seed", "leave_out", "categorical"},
                        "a sample with no `target`, `margins` or `treatment`");
    return one_arm_figures(request, one_arm(request, {request.base}, options.weighing.population),
                           {});
  });
}

Estimates estimate(Context& context, const Dataset& sample, const Dataset& target,
                   const EstimateOptions& options) {
  using namespace detail;
  return team_of(context).together([&] {
    refuse_treatment(options);
    return to_target({context, sample, options}, sample, target);
  });
}

Estimates estimate(Context& context, const Dataset& sample, const std::vector<Margin>& margins,
                   const EstimateOptions& options) {
  using namespace detail;
  return team_of(context).together([&] {
    refuse_treatment(options);
    refuse_without_target(options);
    const EstimateRequest request(context, sample, options);
    Weighed weighed = weigh(context, sample, margins, request.options.weighing);
    compare_counts(request, weighed);
    const auto model = followed_features(request, weighed, nullptr);
    WeighedSample rows = one_arm(request, following(weighed, model), weighed.population);
    if (options.weighing.target_size > 0) rows.sample_margins(options.weighing.target_size);
    return one_arm_figures(request, rows, std::move(weighed));
  });
}

Estimates estimate(Context& context, const Dataset& sample, const Weighed& weighed,
                   const EstimateOptions& options) {
  using namespace detail;
  return team_of(context).together([&] {
    refuse_treatment(options);
    refuse_without_target(options);
    const EstimateRequest request(context, sample, options);
    require(weighed.weights.size() == request.table.rows(), "there are {} weights for {} rows",
            weighed.weights.size(), request.table.rows());
    const auto population = weighed.population ? weighed.population : options.weighing.population;
    return one_arm_figures(request, one_arm(request, {weighed.weights.to_vector()}, population),
                           weighed);
  });
}

}  // namespace tare
