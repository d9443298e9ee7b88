#pragma once

// The whole job of weighing rows, as `tare weigh` runs it: choose the columns, weigh, clip and
// flatten, and measure the balance. Its steps are in matching.hpp, ratios.hpp and diagnostics.hpp.
//
// Under several processes, rows and their weights are each process's share. Every call throws
// `InvalidInput` for a setting that is out of range or that the method would ignore, and
// `Infeasible` if no weights meet the constraints.

#include <cstdint>
#include <filesystem>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "tare/adapt.hpp"
#include "tare/context.hpp"
#include "tare/dataset.hpp"
#include "tare/diagnostics.hpp"
#include "tare/export.hpp"
#include "tare/fields.hpp"
#include "tare/matching.hpp"
#include "tare/ratios.hpp"

namespace TARE_API tare {

/// How to weigh. docs/choosing.md says which to use when.
enum class Method {
  /// For tables: entropy matching of bins and means, as fine and as strong as the samples' sizes
  /// warrant, or raking to exact margins. With a `lambda` it is `soft`. For a rating log: `soft`
  /// under any setting that shapes a matching, `rule` if there is a `weighting`, or else `chosen`.
  automatic,
  soft,           ///< `soft_match`
  hard,           ///< `hard_match`
  slack,          ///< `slack_match`
  ks,             ///< `ks_match`
  probabilistic,  ///< `probabilistic_match`
  rake,           ///< `rake`
  recency,        ///< `recency_weights`
  kde,            ///< This and the next seven are those of `RatioMethod`.
  logistic,
  kmm,
  kliep,
  lsif,
  ulsif,
  rulsif,
  discrepancy,
  chosen,  ///< The rule that `choose_weighting` finds best for a factorization of the log.
  rule,    ///< `WeighOptions::weighting` alone.
};

inline Names<Method> names_of(Method /*tag*/) {
  using enum Method;
  return {{"auto", automatic},
          {"soft", soft},
          {"hard", hard},
          {"slack", slack},
          {"ks", ks},
          {"probabilistic", probabilistic},
          {"rake", Method::rake},
          {"recency", recency},
          {"kde", kde},
          {"logistic", logistic},
          {"kmm", kmm},
          {"kliep", kliep},
          {"lsif", lsif},
          {"ulsif", ulsif},
          {"rulsif", rulsif},
          {"discrepancy", discrepancy},
          {"chosen", chosen},
          {"rule", rule}};
}

/// What weights are for, or what `validate` trains.
enum class LearnerKind { automatic, mf, svdpp, pu, ridge, logistic };

inline Names<LearnerKind> names_of(LearnerKind /*tag*/) {
  using enum LearnerKind;
  return {{"auto", automatic}, {"mf", mf},       {"svdpp", svdpp},
          {"pu", pu},          {"ridge", ridge}, {"logistic", logistic}};
}

/// Options of `weigh`. A setting that is not at its default goes to the setting of the same name in
/// the options of the method's steps, whose headers say more. Columns go by name, or by number
/// from 1.
struct WeighOptions {
  Method method = Method::automatic;
  bool means = false;

  std::vector<std::string> columns;
  std::vector<std::string> coordinates;
  std::vector<std::string> categorical;
  std::vector<std::string> leave_out;
  std::string base_column;
  std::string target_column;
  /// In place of those two columns: a weight for each source row, and for each target row.
  View<float> base_weights;
  View<float> target_weights;
  double target_size = 0;

  std::optional<std::int32_t> bins;
  std::optional<Binning> binning;
  /// Ascending cut points by column name, in place of `bins`.
  std::map<std::string, std::vector<double>> edges;
  std::optional<std::int64_t> time_unit;

  std::vector<double> lambda;
  std::optional<Distance> distance;
  std::optional<double> tolerance;
  std::optional<std::int32_t> max_passes;
  std::vector<double> limit;
  std::optional<double> significance;
  double min_ratio = 0;
  double max_ratio = std::numeric_limits<double>::infinity();
  bool keep_total = false;
  bool drop_unreachable = false;
  bool pool_rare = true;
  MatchSolver solver = MatchSolver::automatic;

  std::optional<double> sigma;
  std::optional<double> target_sigma;
  bool plain_kernel = false;
  std::optional<double> beta;
  std::optional<std::int32_t> centers;
  std::optional<double> ridge;
  std::optional<double> epsilon;
  bool standardize = true;
  std::int32_t max_levels = FeatureOptions().max_levels;

  std::optional<double> half_life;
  std::optional<Serve> adapt;
  /// For a log: a fixed rule. Its decays may also go on top of another method's weights.
  std::optional<LogWeighting> weighting;
  LearnerKind learner = LearnerKind::automatic;

  double flatten = 1;
  std::optional<double> clip_quantile;
  /// Matching takes both bounds into its solver, and kmm the cap. Other weights are clipped.
  double max_weight = std::numeric_limits<double>::infinity();
  double min_weight = 0;
  bool raw = false;
  /// By default the weights have mean 1; or under `raw`, they add up to the margins' counts.
  std::optional<double> population;
  bool for_new_rows = false;
  std::uint64_t seed = 0;
};

inline Fields fields(WeighOptions& options) {
  const Fields rows{
      Field("method", &options.method,
            "How to weigh; auto balances the bins and means of tables, meets exact margins, and "
            "chooses the weights of a rating log as a fit with a target does"),
      Field("means", &options.means, "Match the columns' means in place of their histograms"),
      Field("columns", &options.columns, "The columns of a table to weigh by; a*b crosses two")
          .by_default("all that both have, less row ids, weights and the outcome"),
      Field("coordinates", &options.coordinates,
            "What to match in a rating log, of t, dt, us, ms, ut, un, age, place and value; us*ms "
            "crosses two")
          .by_default("t, us and ms"),
      Field("base_column", &options.base_column, "The source's column of weights to start from"),
      Field("target_column", &options.target_column, "The target's column of weights"),
      Field("target_size", &options.target_size,
            "The sample behind the margins; 0 if they are exact")
          .at_least(0)};
  const Fields solving{
      Field("bins", &options.bins, "The most bins for a numeric column or coordinate")
          .between(1, kMostBins)
          .by_default("from the samples' sizes for tables under auto, and otherwise 20"),
      Field("binning", &options.binning, "Bins of equal counts, or of equal widths")
          .by_default("quantile"),
      Field("time_unit", &options.time_unit, "Seconds in one step of t, dt, ut, un and age")
          .at_least(1)
          .by_default("a day"),
      Field("lambda", &options.lambda,
            "How strongly soft matching matches: one value, or one for each coordinate; 0 leaves "
            "one out and inf is exact. For a density ratio, the penalty")
          .at_least(0)
          .or_infinite()
          .by_default("from the samples' sizes for tables under auto, and 100 for soft"),
      Field("distance", &options.distance, "How matching keeps weights near 1")
          .by_default("entropy for rake and for tables under auto, and otherwise quadratic"),
      Field("tolerance", &options.tolerance, "Where the solver stops")
          .positive()
          .by_default("1e-6 of a bin's share for matching"),
      Field("max_passes", &options.max_passes, "The most passes over the rows")
          .at_least(1)
          .by_default("2000 for matching, and 5000 for a ratio")};
  const Fields others{
      Field("standardize", &options.standardize,
            "Give a density ratio's number columns mean 0 and variance 1"),
      Field("max_levels", &options.max_levels,
            "The most levels of a categorical column, for a density ratio or for means")
          .at_least(1),
      Field("half_life", &options.half_life, "recency: the age in days at which a row counts half")
          .positive()
          .or_infinite()
          .by_default("a quarter of the log's span"),
      Field("adapt", &options.adapt,
            "Choose a log's weights for each user's next rows, or for the time after the log")
          .only({"next", "future"}),
      Field("learner", &options.learner,
            "Which model a log's weights are for; auto is mf if the log has values. Give pu for "
            "counts")
          .only({"auto", "mf", "pu"}),
      Field("for_new_rows", &options.for_new_rows,
            "Use only a method whose result can weigh new rows"),
      Field("seed", &options.seed, "Seed of all random choices")};
  return rows + detail::column_fields(options) + solving + detail::matching_fields(options) +
         detail::ratio_fields(options) + others + detail::adjust_fields(options);
}

struct Weighed;

/// A weighting as a function of a row, with the clipping, flattening and scale that were used: the
/// source's own rows get the same weights again. Other rows' weights need not have mean 1.
class WeightingModel {
 public:
  using Function = std::variant<MatchingModel, DensityRatio>;

  explicit WeightingModel(Function function) : function_(std::move(function)) {}

  /// Throws `InvalidInput` unless the file is an intact model of the kind "matching" or "ratio".
  static WeightingModel load(const ModelSource& source);
  /// The file appears whole or not at all. Of several processes, only one should call it.
  void save(const std::filesystem::path& path) const;

  /// The columns that it reads as levels, which are best read from a file as text.
  std::vector<std::string> categorical_columns() const;
  const Function& function() const { return function_; }

  /// Weighs new rows. `options` may give their base weights, and may flatten or clip
  /// further; what the model does already is not done twice.
  Weighed apply(Context& context, const Dataset& rows, const WeighOptions& options = {}) const;
  /// For a matching of logs. `history` is the log that was matched, and gives the statistics of
  /// users and items.
  Weighed apply(Context& context, const Dataset& history, const Dataset& rows,
                const WeighOptions& options = {}) const;

 private:
  Function function_;
};

/// What `weigh` returns. Its `weights` are the final ones, after any clipping and flattening.
struct Weighed : Weighting {
  /// The method that was used; `automatic` only for a saved model.
  Method method = Method::automatic;
  /// The columns of a table that were named, or chosen against a target.
  std::vector<std::string> columns;
  /// Whether the method's weights were then flattened or clipped.
  bool adjusted = false;
  /// The balance is that of the tables' exact values, or else of the bins.
  Diagnostics diagnostics;
  /// That of the means and totals that were given as margins; empty if `adjusted`.
  std::vector<Mismatch> mean_balance;
  /// The population's size, as given or as the margins count it.
  std::optional<double> population;
  /// Unset if the method defines weights only for the rows that it was given.
  std::optional<WeightingModel> model;
  /// What was decided for the caller, such as the columns, a sentence each.
  std::vector<std::string> notes;

  /// For a log under a rule: `weights` and the weights of each side, as a fit takes them.
  std::optional<LogWeights> sides;
  /// What those are for: `mf` or `pu`.
  LearnerKind learner = LearnerKind::automatic;

  /// The method's own result, before any clipping and flattening.
  std::optional<Matching> matching;
  std::optional<RatioWeighting> ratio;
  std::optional<Recency> recency;
  std::optional<Adaptation> adaptation;
};

/// Weighs the source's rows so that they resemble the target's. Both are tables, or both are rating
/// logs. Two files are read as logs if the source's header says so or `coordinates` are named,
/// unless `columns` are.
Weighed weigh(Context& context, const Dataset& source, const Dataset& target,
              const WeighOptions& options = {});

/// Weighs a table's rows so that they meet the margins of a population. They may be shares, counts,
/// means and totals. Counts of no fewer than the rows give the population's size.
Weighed weigh(Context& context, const Dataset& source, const std::vector<Margin>& margins,
              const WeighOptions& options = {});

/// Weighs a log with no target: by `Method::recency`, by `adapt` or by a `weighting`.
Weighed weigh(Context& context, const Dataset& log, const WeighOptions& options);

/// Reads rows of column, level and share, found by those names or by position. Every process reads
/// all of them.
std::vector<Margin> read_margins(const std::filesystem::path& path, ReadOptions options = {});

}  // namespace tare
