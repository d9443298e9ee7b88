#pragma once

#include <cstdint>
#include <optional>

#include "tare/export.hpp"
#include "tare/factor_model.hpp"
#include "tare/fit.hpp"
#include "tare/graph.hpp"
#include "tare/training.hpp"

namespace TARE_API tare {

/// Options of `fit_mf`.
struct MfOptions {
  Rank<32> rank;
  /// One for each row of the log; all 1 if empty. They are used as given: weight 3 acts as three
  /// copies of the row.
  View<float> weights;
  Solver solver = Solver::automatic;
  std::optional<int> iterations;
  /// The penalty on a user's or an item's factor is l2 max(n, 1)^l2_exponent, where n is its total
  /// weight. Under any exponent, the default gives a typical row the same penalty.
  std::optional<float> l2;
  std::optional<float> l2_exponent;
  std::optional<float> bias_l2;
  /// For ratings of standard deviation 1 and weights of mean 1. It falls linearly toward 0.
  float rate = 0.03F;
  int cg_steps = 3;
  bool full_precision = false;
  bool keep_seen = true;  ///< Takes 4 bytes a rating.
  std::uint64_t seed = 0;
  /// Goes by the RMSE on a tenth of the log. A monitor that returns false then gets the best model
  /// so far, in place of `Cancelled`.
  bool tune = false;
  Training training;
  /// Optional graphs over the users or the items. Not for `Solver::sgd`.
  GraphRegularization graph;
  /// Chooses the weighting that serves this best, on rows that are held out of the log, and trains
  /// under it. If none helps, the model is that of a plain fit. The log must have times.
  std::optional<Serve> adapt;
  /// In place of `adapt`: a sample of what the model will meet. The choice is scored on its
  /// ratings. If it has none, or too few, the log's rows are held out to resemble it.
  std::optional<RatingsView> target;
  /// Matches the log to `target`, in place of a choice.
  std::optional<TargetMatching> matching;
  /// Fixes the choice, and leaves `adapt` or `target` only to say which rows `tune` scores. It
  /// multiplies `weights`. If all three are unset, a warm start passes on its own.
  std::optional<LogWeighting> weighting;
  /// In place of a weighting's decays; each has one for every row, or is empty. After the sweeps,
  /// the items are solved once more under `item_weights`, and then the users under `user_weights`,
  /// each in place of `weights`.
  View<float> user_weights;
  View<float> item_weights;
};

inline Fields fields(MfOptions& options) {
  return detail::sweep_fields(options, "4.5 standard deviations of the ratings", "0.25") +
         Fields{detail::bias_l2_field(options.bias_l2), detail::rate_field(options.rate)} +
         detail::row_solver_fields(options) + nested("graph", fields(options.graph));
}

/// Trains a biased matrix factorization, by minimising
///
///   sum weight (mean + b_u + b_i + p_u.q_i - rating)^2 + the penalties,
///
/// where mean is the weighted mean rating. A sweep of `Solver::cg` costs O(ratings x rank); the
/// device holds the log in both orientations and the factors. The same seed, device and build give
/// the same bytes, except under `Solver::sgd`.
///
/// If the log does not fit the GPU or the memory limit, it is streamed from the host, and only the
/// factors must fit. Under several processes, `log`, the weights and the validation rows are this
/// one's shares; all get the model of one process, to rounding, and save it with their context.
/// SGD and graphs do neither, and tuning needs one process.
/// Throws `InvalidInput`, `OutOfMemory`, `Diverged` or `Cancelled`.
Fitted<FactorModel, MfOptions> fit_mf(Context& context, const RatingsView& log,
                                      const MfOptions& options = {});

/// `fit_mf`, picked by the type of its options.
inline auto fit(Context& context, const RatingsView& log, const MfOptions& options) {
  return fit_mf(context, log, options);
}

/// The choice that `fit_mf` makes under `adapt` or `target`, without the fit that follows. It
/// trains for a few sweeps on a sample of the users, and then takes half a sweep for each of some
/// 30 candidates.
Adaptation choose_weighting(Context& context, const RatingsView& log, const MfOptions& options);

}  // namespace tare
