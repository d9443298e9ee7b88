#pragma once

#include "tare/mf.hpp"
#include "tare/pu.hpp"
#include "tare/svdpp.hpp"

namespace tare::detail {

/// What a fit of `log` under `options` returns, given `trained`, which is that fit without the
/// decays of `options.weighting`. Costs half a sweep and a sort for each side.
template <class Options>
FactorModel with_decays(Context& context, const RatingsView& log, const Options& options,
                        const Fitted<FactorModel, Options>& trained);

}  // namespace tare::detail
