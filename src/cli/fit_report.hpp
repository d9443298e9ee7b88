#pragma once

// What every `fit` command reports.

#include "tare/fit.hpp"

#include "flags.hpp"
#include "report.hpp"

namespace tare::cli {

const Names<Solver>& solver_names();

/// What tuning picked, as flags to give next time. With `json`, the trials too.
void add_tuning(Report& report, const Tuning& tuning, bool json);

/// Adds the keys that follow from a trainer's report. `options` holds the values that were used.
template <class Options>
void add_fit(Report& report, const FitReport<Options>& fit, const Report& options, bool json) {
  report["solver"] = name_of(solver_names(), fit.options.solver);
  report["iterations"] = fit.iterations;
  if (fit.resumed_iterations > 0) report["resumed_after"] = fit.resumed_iterations;
  report["objective"] = fit.objective;
  if (fit.validation_error) report["validation_error"] = *fit.validation_error;
  report["options"] = options;
  add_tuning(report, fit.tuning, json);
}

}  // namespace tare::cli
