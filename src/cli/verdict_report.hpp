#pragma once

#include <string>

#include "tare/validate.hpp"

#include "report.hpp"

namespace tare::cli {

/// The finding, the gain and its standard error, and one sentence that says what to do.
Report verdict_report(const Verdict& verdict);

/// Likewise for a run that has already taken its own advice, and is `weighted` or not.
Report choice_report(Finding finding, double gain, double standard_error, bool weighted);

/// What was chosen and on which rows, with its `choice_report`. With `json`, the candidates too.
Report adaptation_report(const Adaptation& choice, bool rated, bool json);

/// The flags of `tare weigh` that give a candidate. `names_flag` is --coordinates or --columns.
std::string as_flags(const CandidateLabel& label, const std::string& names_flag);

}  // namespace tare::cli
