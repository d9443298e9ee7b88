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
  Rank<64> rank;
  /// One for each row of the log; all 1 if empty. A weight multiplies the row's count.
  View<float> weights;
  Solver solver = Solver::automatic;
  std::optional<int> iterations;
  std::optional<float> alpha;
  /// The penalty on a user's factor is l2 max(n + alpha items, 1)^l2_exponent, where n is the sum
  /// of the user's confidences; items likewise.
  std::optional<float> l2;
  std::optional<float> l2_exponent;
  /// A pair's confidence is confidence_base + confidence_scale f(count / count_unit), with this f.
  Confidence confidence = Confidence::automatic;
  float confidence_base = 0;
  float confidence_scale = 1;
  float count_unit = 1;
  /// That is then scaled by the item's number of users to this power, over the mean of those
  /// scales.
  std::optional<float> item_power;
  /// The sample has the total weight of all unobserved cells, and ranks worse. Not for
  /// `Solver::sgd`, which draws its own cells.
  float sampled_zeros = 0;
  /// For confidences of mean 1. It falls linearly toward 0.
  float rate = 0.1F;
  int cg_steps = 3;
  bool full_precision = false;
  bool keep_seen = true;  ///< Takes 4 bytes a pair.
  std::uint64_t seed = 0;
  /// Goes by NDCG at 20 on a fifth of each user's items.
  bool tune = false;
  Training training;
  /// Optional graphs over the users or the items. Not for `Solver::sgd`.
  GraphRegularization graph;
  /// These six are as in `MfOptions`. A target's rows are the items to find. Not for
  /// `sampled_zeros`.
  std::optional<Serve> adapt;
  std::optional<RatingsView> target;
  std::optional<TargetMatching> matching;
  std::optional<LogWeighting> weighting;
  View<float> user_weights;
  View<float> item_weights;
};

inline Fields fields(PuOptions& options) {
  return detail::sweep_fields(options, "a share of the noise in a log of this shape", "1") +
         Fields{Field("alpha", &options.alpha, "Weight of each unobserved cell")
                    .positive()
                    .tuned()
                    .by_default("the mean confidence times the root of the density"),
                Field("item_power", &options.item_power,
                      "Scale confidences by their item's number of users to this power")
                    .between(-1, 1)
                    .tuned()
                    .by_default(
                        "down to -0.25 as items differ in popularity; 0 if alpha or l2 is given"),
                Field("confidence", &options.confidence,
                      "How a count becomes a confidence; auto is log if the log has values, else "
                      "linear"),
                Field("confidence_base", &options.confidence_base, "Added to every confidence")
                    .at_least(0),
                Field("confidence_scale", &options.confidence_scale, "Multiplies the count's part")
                    .positive(),
                Field("count_unit", &options.count_unit, "Counts are divided by this first")
                    .positive(),
                Field("sampled_zeros", &options.sampled_zeros,
                      "A baseline: use this many random cells for each pair, in place of all")
                    .at_least(0),
                detail::rate_field(options.rate)} +
         detail::row_solver_fields(options) + nested("graph", fields(options.graph));
}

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

/// `fit_pu`, picked by the type of its options.
inline auto fit(Context& context, const RatingsView& log, const PuOptions& options) {
  return fit_pu(context, log, options);
}

/// As for `MfOptions`.
Adaptation choose_weighting(Context& context, const RatingsView& log, const PuOptions& options);

}  // namespace tare
