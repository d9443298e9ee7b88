#pragma once

// Learners are what `validate` trains with and without weights.

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tare/context.hpp"
#include "tare/export.hpp"
#include "tare/features.hpp"
#include "tare/fields.hpp"
#include "tare/fm.hpp"
#include "tare/imc.hpp"
#include "tare/mf.hpp"
#include "tare/pu.hpp"
#include "tare/ratings.hpp"
#include "tare/split.hpp"
#include "tare/svdpp.hpp"
#include "tare/table.hpp"

namespace TARE_API tare {

/// One training run that `validate` asks for. The arrays are on the host.
struct LearnerTrial {
  /// One for each source row: 0 where it is held out, with mean 1 over the others.
  std::span<const float> weights;
  /// 1 for each source row to score and not to train on. If empty, score the target's rows.
  std::span<const std::uint8_t> held_out;
  /// Add this to the learner's own seed.
  std::uint64_t repeat = 0;
  /// A rule to weigh by as well. It is empty unless the learner `takes_weighting`.
  LogWeighting weighting;
};

/// A way to train and score. To bring your own, set `losses` and whichever other fields apply.
struct Learner {
  /// Trains, and returns the loss of each row to score, in order. NaN leaves a row out; those rows
  /// must not depend on the weights.
  std::function<std::vector<double>(const LearnerTrial&)> losses;
  /// Whether the target has labels, so that it can be scored.
  bool scores_target = false;
  /// Whether losses are squared errors, which are reported as an RMSE. Others are reported as
  /// means.
  bool squared = false;
  /// Whether the result depends on a seed, so that trials must be repeated.
  bool seeded = false;
  /// The source rows to hold out if the target is not scored. If empty, each row is in one fold.
  RowMask held_out;
  /// Optional: each row's cluster, such as its user, from 0. Rows of a cluster may be dependent.
  std::vector<std::int32_t> source_clusters;
  std::vector<std::int32_t> target_clusters;
  /// Whether each cluster counts once, however many rows it has.
  bool per_cluster = false;
  /// Whether it applies `LearnerTrial::weighting`, as the factorizations do.
  bool takes_weighting = false;
  /// The table's column that it predicts, if any. `validate` does not weigh by it unless told to.
  std::string label;
};

// The learners below borrow their context and data, which must outlive them. They throw
// `InvalidInput` for data that they cannot train on. The factorizations train once for all trials
// that differ only in their decays.

/// `fit_mf`, under the squared error, clustered by user. If `recent` has no ratings, each user's
/// latest 5 rows of `log` are held out, or a random tenth if there are no times.
Learner mf_learner(Context& context, const RatingsView& log, const RatingsView& recent,
                   const MfOptions& options = {});

/// `fit_svdpp`, likewise.
Learner svdpp_learner(Context& context, const RatingsView& log, const RatingsView& recent,
                      const SvdppOptions& options = {});

/// `fit_pu`. A user's loss is 1 - NDCG of their best `count` unseen items, and each known user
/// counts once. The rows of `recent` are the items to find.
Learner pu_learner(Context& context, const RatingsView& log, const RatingsView& recent,
                   const PuOptions& options = {}, std::int32_t count = 20);

/// `fit_fm` on a log, as `mf_learner`. A classifier's loss is the squared error of its probability.
/// It takes no weights for a side, and leaves out `options.training`.
Learner fm_learner(Context& context, const RatingsView& log, const RatingsView& recent,
                   const FmOptions& options = {});

/// `fit_imc` likewise, which on positive-only data is scored as `pu_learner` is.
Learner imc_learner(Context& context, const RatingsView& log, const RatingsView& recent,
                    const ImcFeatures& features, const ImcOptions& options = {});

/// Options of `ridge_learner` and `logistic_learner`.
struct TableLearnerOptions {
  /// The target may lack it, or leave it empty. Rows with no label are neither trained on nor
  /// scored.
  std::string label;
  /// By default the columns of `choose_columns`, less the label.
  FeatureOptions features;
  double l2 = 1;
};

inline Fields fields(TableLearnerOptions& options) {
  return Fields{Field("label", &options.label, "The column to predict, by name or number from 1"),
                Field("l2", &options.l2,
                      "The penalty on the squared coefficients, beside a sum of losses whose "
                      "weights have mean 1")
                    .positive()} +
         nested("features", fields(options.features));
}

/// Ridge regression on a number column, under the squared error.
Learner ridge_learner(Context& context, const Table& source, const Table& target,
                      const TableLearnerOptions& options);

/// Logistic regression on a column with two values, under the logistic loss.
Learner logistic_learner(Context& context, const Table& source, const Table& target,
                         const TableLearnerOptions& options);

}  // namespace tare
