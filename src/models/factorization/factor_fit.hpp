#pragma once

// The plain fits behind fit_mf, fit_svdpp and fit_pu. They read none of the options that adapt a
// model, and are called inside `Team::together`. Each template is defined for their three options.

#include <type_traits>

#include "tare/mf.hpp"
#include "tare/pu.hpp"
#include "tare/svdpp.hpp"

#include "core/memory_need.hpp"
#include "models/factorization/placement.hpp"
#include "training/tuning.hpp"

namespace tare::detail {

template <class Options>
constexpr bool kPositiveOnly = std::is_same_v<Options, PuOptions>;

template <class Options>
constexpr std::string_view kKindOf = kPositiveOnly<Options>               ? "pu"
                                     : std::is_same_v<Options, MfOptions> ? "mf"
                                                                          : "svdpp";

template <class Options>
GraphRegularization graph_of(const Options& options) {
  if constexpr (requires { options.graph; }) return options.graph;
  return {};
}

/// Where a fit keeps `log`, beside `more_bytes` that the caller holds with a whole one. Throws
/// `InvalidInput` for settings that conflict, or if there are several processes and they need one.
template <class Options>
Placement place_log(Context& context, const RatingsView& log, const Options& options,
                    std::size_t more_bytes = 0);

/// Of a fit that needs its whole log on the device, likewise beside `more_bytes`.
template <class Options>
MemoryNeed factor_need(Queue& queue, const RatingsView& log, const Options& options,
                       std::size_t more_bytes);

/// If `tuning_error` is set, tuning goes by it in place of a split of its own.
template <class Options>
Fitted<FactorModel, Options> train_factors(Context& context, const RatingsView& log,
                                           const Options& options,
                                           const TrialError<Options>& tuning_error = {});

void check_warm_start(const FactorModel& start, std::string_view kind, int rank);

}  // namespace tare::detail
