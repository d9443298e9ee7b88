#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tare/export.hpp"
#include "tare/fit.hpp"
#include "tare/fm_model.hpp"
#include "tare/training.hpp"

namespace TARE_API tare {

struct LibsvmRows;

/// How a machine's training starts, stops and survives an interruption.
struct FmTraining {
  /// Held-out rows, scored after every sweep; the best sweep's model is returned. The error is the
  /// RMSE, or a classifier's log loss. Set this one to train on a log,
  std::optional<RatingsView> validation;
  /// and these two to train on sparse rows.
  std::optional<SparseView> validation_rows;
  View<float> validation_labels;
  /// One for each validation row; all 1 if empty.
  View<float> validation_weights;
  std::optional<int> patience;
  /// A model of the same task, form and rank to start from: its last sample, joined by the names
  /// of features. New features start as usual. It passes on what a `Training::warm_start` does.
  std::optional<FmModel> warm_start;
  /// The rest mean what they do in `Training`.
  std::filesystem::path checkpoint;
  int checkpoint_every = 5;
  std::optional<double> time_limit;
  bool drop_absent = false;
  std::vector<std::string> given;
};

inline Fields fields(FmTraining& training) {
  return detail::stopping_fields(training, "3, or 20 kept samples under mcmc");
}

/// Options of `fit_fm`.
struct FmOptions {
  int rank = 8;  ///< A polynomial ignores it.
  FmTask task = FmTask::automatic;
  FmForm form = FmForm::standard;
  /// One for each row; all 1 if empty. They are used as given: weight 3 acts as three copies.
  View<float> weights;
  /// `sgd` is AdaGrad. `mcmc` is Gibbs sampling, which cannot train the diagonal form.
  Solver solver = Solver::automatic;
  std::optional<int> iterations;
  std::optional<float> l2;
  std::optional<float> linear_l2;
  bool bias = true;
  bool linear = true;
  bool clip = true;
  /// Each field has its own priors under `mcmc`, whatever the form. A log has two fields already:
  /// the user's and the item's.
  std::vector<std::int32_t> field_starts;

  std::optional<float> rate;  ///< For labels scaled to variance 1.
  std::optional<int> burn_in;
  std::optional<int> max_samples;  ///< The model's size and time grow with them.

  /// For a log: what is known of its users and its items. The model stores a copy.
  const SideFeatures* user_features = nullptr;
  const SideFeatures* item_features = nullptr;
  bool identity = true;
  bool keep_seen = true;  ///< Takes 4 bytes a row.

  std::uint64_t seed = 0;
  /// Goes by the error on a fifth of the rows. Costs up to 12 more fits for each setting.
  bool tune = false;
  FmTraining training;
  /// For a log: a sample of what the model will meet. Soft matching to it is tried, in up to four
  /// more fits, and kept if it gains more than its standard error.
  std::optional<RatingsView> target;
  /// Matches the log to `target` so, with no trial.
  std::optional<TargetMatching> matching;
  /// As in `LibsvmRows`. The model keeps them, and `Model::read` then reads tables by name.
  Ids column_names;
};

inline Fields fields(FmOptions& options) {
  return Fields{
             Field(
                 "task", &options.task,
                 "What to predict; auto is classification if the labels are 0 and 1, or -1 and 1"),
             Field("form", &options.form, "Which pairs of features count, and how"),
             Field("rank", &options.rank, "Columns of each factor; 0 is the linear model")
                 .between(0, 4096),
             Field("field_starts", &options.field_starts,
                   "The ascending columns of sparse rows at which a new field starts")
                 .at_least(0),
             Field("bias", &options.bias, "Give the model a constant"),
             Field("linear", &options.linear, "Give each feature a weight of its own"),
             Field("clip", &options.clip,
                   "Clip a regression's predictions to the range of its labels"),
             Field("solver", &options.solver,
                   "How to train; auto is mcmc, which learns its penalties, unless another setting "
                   "rules it out")
                 .only({"auto", "als", "sgd", "mcmc"}),
             Field("iterations", &options.iterations, "Sweeps over the data")
                 .at_least(1)
                 .by_default("120 for mcmc, and otherwise 30"),
             Field("l2", &options.l2, "Penalty on factors, or on a polynomial's pairs")
                 .positive()
                 .tuned()
                 .by_default(
                     "12, times the labels' standard deviation for the factors of a regression"),
             Field("linear_l2", &options.linear_l2, "Penalty on the features' weights")
                 .positive()
                 .tuned()
                 .by_default("3"),
             Field("rate", &options.rate, "AdaGrad's step under sgd")
                 .positive()
                 .tuned()
                 .by_default("0.1"),
             Field("burn_in", &options.burn_in, "The first sweeps of mcmc, which give no sample")
                 .at_least(0)
                 .by_default("a sixth of them, up to 20"),
             Field("max_samples", &options.max_samples,
                   "The most samples that mcmc keeps, evenly spaced")
                 .at_least(1)
                 .by_default("200"),
             Field("identity", &options.identity,
                   "On a log's side that has a table, make the ids features too")} +
         detail::factor_fields(options);
}

/// Trains a factorization machine on sparse rows, whose columns ascend. `als` and `sgd` minimise
///
///   sum weight loss(score, label) + linear_l2 |w|^2 + l2 |V|^2,
///
/// and `mcmc` reports its last sample's first term as the objective. A sweep costs O(entries x
/// rank), and memory grows with the columns that occur, however large their numbers. The same seed,
/// device and build give the same bytes, but for `sgd` on a GPU or on several threads.
/// Throws `InvalidInput`, `OutOfMemory`, `Diverged` or `Cancelled`.
Fitted<FmModel, FmOptions> fit_fm(Context& context, const SparseView& rows, View<float> labels,
                                  const FmOptions& options = {});

/// Likewise on a log, whose row is its user's id and features, and its item's id and features.
Fitted<FmModel, FmOptions> fit_fm(Context& context, const RatingsView& log,
                                  const FmOptions& options = {});

/// `fit_fm`, picked by the type of its options.
inline auto fit(Context& context, const SparseView& rows, View<float> labels,
                const FmOptions& options) {
  return fit_fm(context, rows, labels, options);
}
inline auto fit(Context& context, const RatingsView& log, const FmOptions& options) {
  return fit_fm(context, log, options);
}

/// `fit_fm` on the rows of a file, which must have labels. The model keeps the names of a table's
/// columns, and the columns of a warm start and of `validation_rows` are found by those names.
Fitted<FmModel, FmOptions> fit(Context& context, const LibsvmRows& rows, FmOptions options,
                               const LibsvmRows* validation_rows = nullptr);

}  // namespace tare
