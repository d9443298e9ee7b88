#pragma once

#include "tare/fm.hpp"

#include "training/fit_driver.hpp"

namespace tare::detail {

/// Refuses options that conflict, and fills in every default that does not depend on the data.
void settle_options(FmOptions& used, bool on_log, Settings& settings,
                    std::vector<std::string>& warnings);

}  // namespace tare::detail
