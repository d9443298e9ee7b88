#pragma once

#include <cstdint>
#include <optional>

#include "tare/confidence.hpp"
#include "tare/export.hpp"
#include "tare/factor_model.hpp"
#include "tare/fit.hpp"
#include "tare/graph.hpp"
#include "tare/training.hpp"

namespace TARE_API tare {

/// Options of `fit_pu`.
struct PuOptions {
  /// Columns of each factor, from 1 to 4,096.
  int rank = 64;
  /// One for each row of the log; all 1 if empty. A weight multiplies the row's count.
  View<float> weights;
  Solver solver = Solver::automatic;
  /// Sweeps over the data: 15 by default, and 50 under `Solver::sgd`.
  std::optional<int> iterations;
  /// The weight of each unobserved cell. Positive; the default is 0.03 times the mean confidence.
  std::optional<float> alpha;
  /// The penalty on a user's factor is l2 max(n + alpha items, 1)^l2_exponent, where n is the sum
  /// of the user's confidences; items likewise. Positive. The default is 0.015; under another
  /// exponent than 1, it is what gives a typical row the same penalty.
  std::optional<float> l2;
  /// From 0 (one flat penalty) to 1 (in proportion to the row's weight); 1 by default.
  std::optional<float> l2_exponent;
  /// A pair's confidence is confidence_base + confidence_scale f(count / count_unit), with this f.
  Confidence confidence = Confidence::automatic;
  float confidence_base = 0;   ///< Not negative.
  float confidence_scale = 1;  ///< Positive.
  float count_unit = 1;        ///< Positive; not used by `Confidence::binary`.
  /// If positive, trains on a sample of this many cells for each observed pair, in place of all
  /// unobserved cells and with the same total weight. A baseline, which ranks worse.
  /// Not for `Solver::sgd`, which draws its own cells.
  float sampled_zeros = 0;
  /// The first sweep's step under `Solver::sgd`, for confidences of mean 1. It falls linearly
  /// toward 0.
  float rate = 0.1F;
  /// Steps for each row and sweep under `Solver::cg`.
  int cg_steps = 3;
  /// Keeps a GPU from rounding factors to half precision while it solves long rows.
  bool full_precision = false;
  /// Stores each user's items in the model (4 bytes a pair), for recommendations to leave out.
  bool keep_seen = true;
  std::uint64_t seed = 0;
  /// Picks those of `alpha`, `l2` and `l2_exponent` that are unset, by NDCG at 20 on a fifth of
  /// each user's items, and then trains on all of them. Costs up to 12 more fits for each.
  bool tune = false;
  Training training;
  /// Optional graphs over the users or the items. Not for `Solver::sgd`.
  GraphRegularization graph;
  /// These five are as in `MfOptions`. A target's rows are the items to find. Not for
  /// `sampled_zeros`.
  std::optional<Serve> adapt;
  std::optional<RatingsView> target;
  std::optional<LogWeighting> weighting;
  View<float> user_weights;
  View<float> item_weights;
};

/// Completes a matrix of positive-only feedback. With p = user factor . item factor, it minimises
///
///   sum over observed pairs of confidence (p - 1)^2 + alpha sum over all other cells of p^2
///   + the penalties.
///
/// Values are counts and must not be negative; a pair whose count is 0 is unobserved. No solver
/// visits all cells: a sweep of `Solver::cg` or `Solver::cd` costs
/// O(pairs x rank + (users + items) x rank^2). The same seed, device and build give the same bytes,
/// except under `Solver::sgd`.
///
/// It streams, and runs on several processes, as `fit_mf` does, but not with `sampled_zeros`.
/// Throws `InvalidInput`, `OutOfMemory`, `Diverged` or `Cancelled`.
Fitted<FactorModel, PuOptions> fit_pu(Context& context, const RatingsView& log,
                                      const PuOptions& options = {});

/// As for `MfOptions`.
Adaptation choose_weighting(Context& context, const RatingsView& log, const PuOptions& options);

}  // namespace tare
