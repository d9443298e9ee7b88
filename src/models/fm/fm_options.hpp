#pragma once

#include "tare/fm.hpp"

#include "core/memory_need.hpp"
#include "training/fit_driver.hpp"

namespace tare::detail {

/// Refuses options that conflict, and fills in every default that does not depend on the data.
void settle_options(FmOptions& used, bool on_log, Settings& settings,
                    std::vector<std::string>& warnings);

/// For options as they were given.
MemoryNeed machine_need(const SparseView& rows, const FmOptions& options);
MemoryNeed machine_need(const RatingsView& log, const FmOptions& options);

}  // namespace tare::detail
