#pragma once

#include <cstdint>
#include <optional>

#include "tare/export.hpp"
#include "tare/factor_model.hpp"
#include "tare/fit.hpp"
#include "tare/training.hpp"

namespace TARE_API tare {

/// Options of `fit_svdpp`. Those that `MfOptions` has too mean the same.
struct SvdppOptions {
  Rank<32> rank;
  View<float> weights;
  Solver solver = Solver::automatic;
  std::optional<int> iterations;
  std::optional<float> l2;
  std::optional<float> l2_exponent;
  std::optional<float> bias_l2;
  std::optional<float> implicit_l2;
  int cg_steps = 3;  ///< Also for the table of y, under any solver.
  bool full_precision = false;
  bool keep_seen = true;
  std::uint64_t seed = 0;
  bool tune = false;
  Training training;
  std::optional<Serve> adapt;
  std::optional<RatingsView> target;
  std::optional<TargetMatching> matching;
  std::optional<LogWeighting> weighting;
  View<float> user_weights;
  View<float> item_weights;
};

inline Fields fields(SvdppOptions& options) {
  return detail::sweep_fields(options, "5.5 standard deviations of the ratings", "0.25") +
         Fields{detail::bias_l2_field(options.bias_l2),
                Field("implicit_l2", &options.implicit_l2, "Penalty on each implicit factor")
                    .positive()
                    .tuned()
                    .by_default("that on a typical row")} +
         detail::row_solver_fields(options);
}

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

/// `fit_svdpp`, picked by the type of its options.
inline auto fit(Context& context, const RatingsView& log, const SvdppOptions& options) {
  return fit_svdpp(context, log, options);
}

/// As for `MfOptions`.
Adaptation choose_weighting(Context& context, const RatingsView& log, const SvdppOptions& options);

}  // namespace tare
