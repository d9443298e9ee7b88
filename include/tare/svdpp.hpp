#pragma once

#include <cstdint>
#include <optional>

#include "tare/export.hpp"
#include "tare/factor_model.hpp"
#include "tare/fit.hpp"
#include "tare/training.hpp"

namespace TARE_API tare {

/// Fields with no comment mean what they do in `MfOptions`, and have the same defaults.
struct SvdppOptions {
  int rank = 32;
  View<float> weights;
  /// How the users and items are solved for: any but `Solver::sgd`.
  Solver solver = Solver::automatic;
  std::optional<int> iterations;
  /// As in `MfOptions`, with a default of 5.5 times the standard deviation of the ratings.
  std::optional<float> l2;
  std::optional<float> l2_exponent;
  std::optional<float> bias_l2;
  /// The flat penalty on each y. Positive; the default is the penalty on a typical row's factor.
  std::optional<float> implicit_l2;
  /// Conjugate gradient steps in each sweep: for the table of y, and for each row under
  /// `Solver::cg`.
  int cg_steps = 3;
  bool full_precision = false;
  bool keep_seen = true;
  std::uint64_t seed = 0;
  /// As in `MfOptions`; it picks `implicit_l2` too.
  bool tune = false;
  Training training;
  std::optional<Serve> adapt;
  std::optional<RatingsView> target;
  std::optional<LogWeighting> weighting;
  View<float> user_weights;
  View<float> item_weights;
};

/// Trains SVD++ (Koren 2008), which also learns from which items a user has rated. It is `fit_mf`
/// with the user's factor
///
///   z_u = p_u + |N(u)|^-1/2 sum over N(u) of y_j,
///
/// where N(u) is the set of the user's items, whatever their weights. The penalties are on p and y,
/// and the model's user factors are z. A sweep costs O(ratings x rank), about twice that of
/// `fit_mf`. The same seed, device and build give the same bytes.
/// Throws `InvalidInput`, `OutOfMemory`, `Diverged` or `Cancelled`.
Fitted<FactorModel, SvdppOptions> fit_svdpp(Context& context, const RatingsView& log,
                                            const SvdppOptions& options = {});

/// As for `MfOptions`.
Adaptation choose_weighting(Context& context, const RatingsView& log, const SvdppOptions& options);

}  // namespace tare
