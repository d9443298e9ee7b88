#pragma once

// The plain fits behind fit_mf, fit_svdpp and fit_pu. They read none of the options that adapt a
// model, and are called inside `Team::together`.

#include "tare/mf.hpp"
#include "tare/pu.hpp"
#include "tare/svdpp.hpp"

#include "training/tuning.hpp"

namespace tare::detail {

/// Throws `InvalidInput` for an option out of range.
void check_options(const MfOptions& options);
void check_options(const SvdppOptions& options);
void check_options(const PuOptions& options);

/// If `tuning_error` is set, tuning goes by it in place of a split of its own.
Fitted<FactorModel, MfOptions> train_factors(Context& context, const RatingsView& log,
                                             const MfOptions& options,
                                             const TrialError<MfOptions>& tuning_error = {});
Fitted<FactorModel, SvdppOptions> train_factors(Context& context, const RatingsView& log,
                                                const SvdppOptions& options,
                                                const TrialError<SvdppOptions>& tuning_error = {});
Fitted<FactorModel, PuOptions> train_factors(Context& context, const RatingsView& log,
                                             const PuOptions& options,
                                             const TrialError<PuOptions>& tuning_error = {});

}  // namespace tare::detail
