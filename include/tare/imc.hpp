#pragma once

// Inductive matrix completion: a factorization whose factors are linear in features, so that it
// scores users and items that it never saw. The result is a `FactorModel` like any other.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tare/confidence.hpp"
#include "tare/export.hpp"
#include "tare/factor_model.hpp"
#include "tare/feature_map.hpp"
#include "tare/fit.hpp"
#include "tare/io.hpp"
#include "tare/metrics.hpp"
#include "tare/side_features.hpp"
#include "tare/sparse.hpp"
#include "tare/training.hpp"

namespace TARE_API tare {

/// What is known of the users and of the items.
struct ImcFeatures {
  FeaturesView users;
  FeaturesView items;
};

/// The options of a side that has features. One without has a free factor for each id.
struct ImcSideOptions {
  bool identity = false;
  std::optional<float> identity_l2;
  FeatureMapOptions map;
};

inline Fields fields(ImcSideOptions& side) {
  return Fields{
             Field(
                 "identity", &side.identity,
                 "Add a free factor for each id of the log, for what its features do not explain"),
             Field("identity_l2", &side.identity_l2, "Penalty on those")
                 .positive()
                 .tuned()
                 .by_default("l2, scaled from the features to the ids")} +
         nested("map", fields(side.map));
}

/// Options of `fit_imc` and `fit_multilabel`.
struct ImcOptions {
  Rank<32> rank;
  /// One for each row of the log; all 1 if empty. Weight 3 acts as three copies of the row.
  View<float> weights;
  /// `cg` solves for each side in turn; `sgd` is mini-batch AdaGrad.
  Solver solver = Solver::automatic;
  std::optional<int> iterations;
  /// The penalty on U and V. The default is in proportion to the strongest pattern that pure noise
  /// would show, given the weights, the ratings' spread and the features' size.
  std::optional<float> l2;
  bool biases = true;
  float bias_l2 = 3;
  bool positive_only = false;
  std::optional<float> alpha;
  Confidence confidence = Confidence::automatic;
  ImcSideOptions users;
  ImcSideOptions items;
  int cg_steps = 10;
  float cg_tolerance = 1e-3F;
  float rate = 0.5F;  ///< Over a parameter's usual size.
  int batches = 8;
  bool keep_seen = true;  ///< Takes 4 bytes a row.
  std::uint64_t seed = 0;
  /// A side with features and no `identity` has whole users or items held out, so that the choice
  /// suits new ones.
  bool tune = false;
  /// Validation rows may name any id that has features. A warm start needs the same features.
  Training training;
  /// For a log: a sample of what the model will meet. Soft matching to it is tried, in up to four
  /// more fits, and kept if it gains more than its standard error.
  std::optional<RatingsView> target;
  /// Matches the log to `target` so, with no trial.
  std::optional<TargetMatching> matching;
};

inline Fields fields(ImcOptions& options) {
  return Fields{
             Field("solver", &options.solver, "How to train; auto is cg")
                 .only({"auto", "cg", "sgd"}),
             detail::rank_field(options.rank, "32; for labels, their number, from 32 to 128"),
             Field("iterations", &options.iterations, "Sweeps over the data")
                 .at_least(1)
                 .by_default("10, or 50 for sgd"),
             Field("l2", &options.l2, "Penalty on factors")
                 .positive()
                 .tuned()
                 .by_default("by a short search, from the noise in the data"),
             Field("biases", &options.biases,
                   "Give ratings a mean and biases, and positive-only features a constant one"),
             Field("bias_l2", &options.bias_l2, "Penalty on the weights of the biases").at_least(0),
             Field("positive_only", &options.positive_only,
                   "Values are counts; implied by alpha, or by a log with no values"),
             Field("alpha", &options.alpha, "Weight of each unobserved cell")
                 .positive()
                 .tuned()
                 .by_default("by a short search, from the density"),
             Field("confidence", &options.confidence,
                   "How a count becomes a confidence; auto is log if the log has values, else "
                   "linear"),
             Field("cg_steps", &options.cg_steps,
                   "The most conjugate gradient steps for each side and sweep")
                 .at_least(1),
             Field("cg_tolerance", &options.cg_tolerance, "They stop at this relative residual")
                 .at_least(0)
                 .below(1),
             Field("rate", &options.rate, "The first step size of sgd").positive(),
             Field("batches", &options.batches, "Steps of sgd in a sweep").at_least(1)} +
         detail::factor_fields(options) + nested("users", fields(options.users)) +
         nested("items", fields(options.items));
}

/// With features x and y, and p = mean + x.u + y.v + x'U V'y, minimises
///
///   sum weight (p - rating)^2 + l2 (|U|^2 + |V|^2) + bias_l2 (|u|^2 + |v|^2).
///
/// Positive-only data has p = x'U V'y, ratings of 1, and alpha p^2 for every other cell.
///
/// The model, of kind "imc", has the log's ids and then all others that have features. An id of the
/// log with no features counts as all zeros, with a warning. A conjugate gradient step costs
/// O((rows + feature values) x rank), and O(ids x rank^2) more if positive-only. The same seed,
/// device and build give the same bytes under both solvers.
/// Throws `InvalidInput`, `OutOfMemory`, `Diverged` or `Cancelled`.
Fitted<FactorModel, ImcOptions> fit_imc(Context& context, const RatingsView& log,
                                        const ImcFeatures& features,
                                        const ImcOptions& options = {});

/// Multi-label classification: positive-only completion with examples for users and labels for
/// items. `options.weights` has one for each example, and scales all of its loss. `validation`
/// takes the place of `options.training.validation`.
///
/// The model, of kind "multilabel", has no users: add some with `apply_features`. An item's id is
/// its label's number. Costs and errors are those of `fit_imc`.
Fitted<FactorModel, ImcOptions> fit_multilabel(Context& context, const MultilabelRows& examples,
                                               const ImcOptions& options = {},
                                               const MultilabelRows* validation = nullptr);

/// `fit_imc` and `fit_multilabel`, picked by the types of their arguments.
inline auto fit(Context& context, const RatingsView& log, const ImcFeatures& features,
                const ImcOptions& options) {
  return fit_imc(context, log, features, options);
}
inline auto fit(Context& context, const MultilabelRows& examples, const ImcOptions& options,
                const MultilabelRows* validation = nullptr) {
  return fit_multilabel(context, examples, options, validation);
}

/// Ranks the labels for each example that has one. `options.weights` has one for each example.
/// Throws `InvalidInput` if no example has a label, and as `apply_features` does.
RankingMetrics evaluate_multilabel(Context& context, const FactorModel& model,
                                   const MultilabelRows& examples,
                                   const RankingOptions& options = {});

/// A model with factors for new rows of features.
struct AppliedFeatures {
  FactorModel model;
  std::vector<std::string> warnings;  ///< Counts sparse values whose column training never saw.
};

/// `model` with factors for these users and items, in O((feature values + ids) x rank). Rows with
/// ids are added to their side, or update the id if it is known. Rows without ids replace the whole
/// side, as "0", "1" and so on. Throws `InvalidInput` if the side was trained without features, or
/// on features of another width or layout.
AppliedFeatures apply_features(Context& context, const FactorModel& model,
                               const ImcFeatures& features);

/// Rows of `rank` numbers, and under a rating model a bias for each.
struct FactorRows {
  Array<float> factors;
  Array<float> biases;
};

/// How one side of a model turns features into factors.
struct FeatureProjection {
  /// For `encode_side_features`. It has no columns unless the features came from a table.
  FeatureEncoder encoder;
  /// The features before the map. If they are sparse, that is how many `columns` there are.
  std::int32_t input_width = 0;
  /// The columns that occurred in sparse features, ascending; empty for dense ones.
  std::vector<std::int32_t> columns;
  FeatureMap map;
  /// U or V: a row for each feature after the map, and a last one that is added to every factor.
  FactorRows weights;
  /// Under `identity`, what is added for each id of the training log.
  FactorRows identities;
};

/// Null for a side without features. It lasts as long as the model.
const FeatureProjection* user_projection(const FactorModel& model);
const FeatureProjection* item_projection(const FactorModel& model);

}  // namespace tare
