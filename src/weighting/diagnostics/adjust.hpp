#pragma once

#include "tare/diagnostics.hpp"

#include "weighting/adjustment.hpp"

namespace tare::detail {

/// `adjust_weights` on the result's own weights. Returns what it did to each row. Collective.
Adjustment adjust(Context& context, const AdjustOptions& options, Weighting& result);

}  // namespace tare::detail
