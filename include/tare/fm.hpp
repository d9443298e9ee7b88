#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "tare/export.hpp"
#include "tare/fit.hpp"
#include "tare/fm_model.hpp"

namespace TARE_API tare {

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
  /// Stops once this many sweeps in a row have not lowered the validation error. The default is 3;
  /// under `mcmc` it counts kept samples, and is 20.
  std::optional<int> patience;
  /// A model of the same task, form and rank to start from: its last sample, joined by the names
  /// of features. New features start as usual.
  std::optional<FmModel> warm_start;
  /// These two mean what they do in `Training`.
  std::filesystem::path checkpoint;
  int checkpoint_every = 5;
};

/// Options of `fit_fm`.
struct FmOptions {
  /// Columns of each factor, up to 4,096. Rank 0 is the linear model; a polynomial ignores it.
  int rank = 8;
  FmTask task = FmTask::automatic;
  FmForm form = FmForm::standard;
  /// One for each row; all 1 if empty. They are used as given: weight 3 acts as three copies.
  View<float> weights;
  /// `als`, `sgd` (AdaGrad) or `mcmc` (Gibbs sampling, which learns its own penalties, and cannot
  /// train the diagonal form). The default is `mcmc`, unless another option needs `als` or `sgd`.
  Solver solver = Solver::automatic;
  /// Sweeps over the data. The default is 120 for `mcmc`, and otherwise 30.
  std::optional<int> iterations;
  /// The penalty on factors, or on a polynomial's pairs. Positive. The default is 12, times the
  /// standard deviation of the labels for the factors of a regression.
  std::optional<float> l2;
  /// The penalty on w. Positive; the default is 3.
  std::optional<float> linear_l2;
  /// Whether the model has w0.
  bool bias = true;
  /// Whether the model has w.
  bool linear = true;
  /// Clips a regression's predictions to the range of its training labels.
  bool clip = true;
  /// The ascending columns at which a new field starts. Each field has its own priors under `mcmc`,
  /// whatever the form. A log has two fields already: the user's and the item's.
  std::vector<std::int32_t> field_starts;

  /// AdaGrad's step, for labels scaled to variance 1. The default is 0.1.
  std::optional<float> rate;
  /// The first sweeps of `mcmc`, which give no sample. The default is a sixth of them, up to 20.
  std::optional<int> burn_in;
  /// The most samples that `mcmc` keeps, evenly spaced. The default is 200. The model's size and
  /// time grow with them.
  std::optional<int> max_samples;

  /// For a log: what is known of its users and its items. The model stores a copy.
  const SideFeatures* user_features = nullptr;
  const SideFeatures* item_features = nullptr;
  /// For a log: whether ids are features too on a side that has a table.
  bool identity = true;
  /// For a log: stores each user's items (4 bytes a row), for recommendations to leave out.
  bool keep_seen = true;

  std::uint64_t seed = 0;
  /// Picks those of `l2`, `linear_l2` and `rate` that are unset and that the model uses, by the
  /// error on a fifth of the rows, and then trains on all of them. Costs up to 12 more fits for
  /// each.
  bool tune = false;
  FmTraining training;
};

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

}  // namespace tare
