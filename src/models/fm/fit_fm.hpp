#pragma once

#include "tare/fm.hpp"

namespace tare::detail {

/// `fit_fm` on a log, but for the options' target.
Fitted<FmModel, FmOptions> train_machine(Context& context, const RatingsView& log,
                                         const FmOptions& options);

}  // namespace tare::detail
