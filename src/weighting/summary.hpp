#pragma once

#include <utility>

#include "tare/weights.hpp"

#include "weighting/row_stream.hpp"

namespace tare::detail {

/// The last step of every method: scales `weights` to mean 1 unless `raw`, and sets the result's
/// `weights`, `effective_size` and `max_weight`. Weights that are all zero stay so, with a warning.
/// Returns the factor that it applied. Throws `Diverged` if a weight is not finite. Collective.
double set_weights(const RowStream& rows, const RowBuffer<float>& weights, bool raw,
                   Weighting& result);

inline double set_weights(Queue& queue, const Team& team, Buffer<float> weights, bool raw,
                          Weighting& result) {
  const RowStream rows(queue, team, weights.size());
  return set_weights(rows, {queue, std::move(weights)}, raw, result);
}

void require_ordered_bounds(double min_weight, double max_weight);

/// weights *= factor
void scale_weights(const RowStream& rows, const RowBuffer<float>& weights, double factor);

}  // namespace tare::detail
