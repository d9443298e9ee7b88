#pragma once

#include "tare/estimate.hpp"

#include "weighting/survey/design.hpp"
#include "weighting/survey/sample.hpp"

namespace tare::detail {

/// The estimates of a sample with one arm, or the effects of one with two, with their weights and
/// replicates. Collective.
Estimates estimate_figures(Context& context, const Table& table, const SampleDesign& design,
                           const WeighedSample& sample, const EstimateOptions& options);

/// The groups of a column of `by`, in which missing cells are a last one. None if `name` is empty.
RankedLevels groups_by(const Team& team, const Table& table, const std::string& name);

}  // namespace tare::detail
