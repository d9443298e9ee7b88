#include "weighting/summary.hpp"

#include <cmath>

#include "tare/error.hpp"

#include "core/checks.hpp"
#include "weights/weights.hpp"

namespace tare::detail {

void require_ordered_bounds(double min_weight, double max_weight) {
  require(min_weight <= max_weight, "`min_weight` is {}, which is above `max_weight`, {}",
          min_weight, max_weight);
}

void scale_weights(const RowStream& rows, const RowBuffer<float>& weights, double factor) {
  if (std::abs(factor - 1) < 0x1p-26) return;  // Every float would round back to itself.
  rows.in_chunks({updated(weights)}, [&](const RowChunk& chunk) {
    for_each(rows.queue, chunk.size(), kernels::ScaleWeights{chunk[weights], factor});
  });
}

double set_weights(const RowStream& rows, const RowBuffer<float>& weights, bool raw,
                   Weighting& result) {
  const kernels::WeightTotals totals = rows.sum(
      {weights}, [&](const RowChunk& chunk) { return kernels::SumWeights{chunk[weights]}; });
  if (!std::isfinite(totals.sum)) throw Diverged("the weights are too large to hold in a float");
  const bool all_zero = totals.sum == 0;
  if (all_zero) result.warnings.emplace_back("every weight is 0");

  const double factor = raw || all_zero ? 1 : static_cast<double>(rows.total()) / totals.sum;
  scale_weights(rows, weights, factor);
  result.effective_size = all_zero ? 0 : totals.effective_size();
  result.max_weight = static_cast<float>(totals.largest * factor);
  result.weights = weights;
  return factor;
}

}  // namespace tare::detail
