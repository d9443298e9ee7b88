#pragma once

#include <optional>

#include "rule_flags.hpp"
#include "weigh/family.hpp"

namespace tare::cli {

/// Weighs a rating log by `rule`, or else by the one that helps a factorization with the default
/// options most. That is `pu` if `positive_only`, and otherwise `mf`.
Weighed weigh_by_rule(const WeighRequest& request, const std::optional<LogWeighting>& rule,
                      std::optional<Serve> serve, bool positive_only);

/// Writes `weights` of the source under `rule`, with a column for each side.
void write_with_sides(Job& job, Samples& samples, const std::string& path, View<float> weights,
                      const LogWeighting& rule, bool positive_only);

}  // namespace tare::cli
