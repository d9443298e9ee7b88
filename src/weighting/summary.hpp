#pragma once

#include "tare/weights.hpp"

#include "core/team.hpp"

namespace tare::detail {

/// The last step of every method: scales `weights` to mean 1 unless `raw`, and sets the result's
/// `weights`, `effective_size` and `max_weight`. Weights that are all zero stay so, with a warning.
/// Returns the factor that it applied. Throws `Diverged` if a weight is not finite.
double set_weights(Queue& queue, const Team& team, Buffer<float> weights, bool raw, Weighting& result);

inline double set_weights(Queue& queue, Buffer<float> weights, bool raw, Weighting& result) {
  return set_weights(queue, Team(), std::move(weights), raw, result);
}

}  // namespace tare::detail
