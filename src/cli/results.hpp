#pragma once

// The parts of reports that several commands print.

#include "tare/estimate.hpp"
#include "tare/model.hpp"
#include "tare/validate.hpp"

#include "flags.hpp"
#include "report.hpp"

namespace tare::cli {

/// The finding, the gain and its standard error, and one sentence that says what to do.
Report verdict_report(const Verdict& verdict);

/// Likewise for a run that has already taken its own advice, and is `weighted` or not.
Report choice_report(Finding finding, double gain, double standard_error, bool weighted);

/// What was chosen and on which rows, with its `choice_report`. With `json`, the candidates too.
Report adaptation_report(const Adaptation& choice, bool rated, bool json);

/// The effective size, and each coordinate's distance from the target, before and after.
Report matching_report(const Matching& matching);

/// The design and the figures. For people, it leaves out some of each figure's keys.
Report estimates_report(const Estimates& found, const EstimateOptions& options, bool json);

/// How `model` was weighted and trained. Of the options that were `used`, people see the `changed`.
Report fit_report(const Model& model, const FitSummary& fit, const Fields& used,
                  const Words& changed, bool json);

/// The flags that give these fields their values.
std::string as_flags(const Fields& table, const Words& names);
/// Those that give a rule, or "unweighted".
std::string as_flags(LogWeighting rule);
/// Those of `tare weigh` that give a candidate. `names_flag` is --coordinates or --columns.
std::string as_flags(const CandidateLabel& label, const std::string& names_flag);

}  // namespace tare::cli
