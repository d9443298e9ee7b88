#pragma once

#include <functional>
#include <vector>

#include "verdict/adapt/trial_model.hpp"

namespace tare::detail {

/// Trains on a split's kept rows, under these weights.
using TrialTrainer = std::function<TrialFit(const TrialSplit&, Span<const float> weights)>;

/// Finds the weighting that scores best over some usable splits, and what it gains. With
/// `by_value`, there is one, whose scored rows are a target with ratings to match. Collective.
Adaptation search_weightings(Context& context, Queue& queue, const std::vector<TrialSplit>& splits,
                             const TrialTrainer& train, bool by_value);

/// The error of `fit` under `weighting`, as in `Adaptation`.
double trial_error(Queue& queue, const TrialSplit& split, const TrialFit& fit,
                   const LogWeighting& weighting);

}  // namespace tare::detail
