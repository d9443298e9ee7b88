#pragma once

#include <string>
#include <vector>

#include "tare/estimate.hpp"

#include "weighting/survey/design.hpp"
#include "weighting/survey/sample.hpp"

namespace tare::detail {

/// The sample of an `estimate`, with its design and base weights. Collective.
struct EstimateRequest {
  EstimateRequest(Context& on, const Dataset& rows, const EstimateOptions& settings);

  /// The figures of `weighed`, with the design's notes and warnings.
  Estimates figures(const WeighedSample& weighed) const;

  Context& context;
  const Table& table;
  /// Its `weighing` has the base weights as an array, and leaves out the columns that have a role.
  EstimateOptions options;
  SampleDesign design;
  std::vector<float> base;  ///< Ones if there are none.
  bool has_base = false;
  std::vector<std::string> notes;
};

/// The weights of a weighting, and its matching if the variance can allow for it.
ArmWeighting calibration_of(const Weighed& weighed);

/// Adds a weighting's notes, warnings and status to `result`.
void add_remarks(const Weighed& weighed, Estimates& result);

/// The effects of `options.treatment`.
Estimates estimate_effects(EstimateRequest request);

}  // namespace tare::detail
