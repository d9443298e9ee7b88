#pragma once

// What `estimate` and `weigh --outcome` share.

#include <map>
#include <string>

#include "tare/estimate.hpp"

#include "report.hpp"
#include "weigh_flags.hpp"

namespace tare::cli {

/// The flags of `options`, but for its `weighing`. `renamed` is as for `Flags::add`.
void declare_estimates(Flags& flags, EstimateOptions& options,
                       std::map<std::string, std::string> renamed = {});

/// The design and the figures. For people, it leaves out some of each figure's keys.
Report estimates_report(const Estimates& found, const EstimateOptions& options, bool json);

}  // namespace tare::cli
