#include "weighting/summary.hpp"

#include <cmath>
#include <utility>

#include "tare/error.hpp"

#include "weights/weights.hpp"

namespace tare::detail {

double set_weights(Queue& queue, const Team& team, Buffer<float> weights, bool raw,
                   Weighting& result) {
  const Index rows = weights.size();
  const kernels::WeightTotals totals = team.sum(reduce(queue, rows, kernels::SumWeights{weights}));
  if (!std::isfinite(totals.sum)) throw Diverged("the weights are too large to hold in a float");
  const bool all_zero = totals.sum == 0;
  if (all_zero) result.warnings.emplace_back("every weight is 0");

  const auto all_rows = static_cast<double>(team.sum(rows));
  const double factor = raw || all_zero ? 1 : all_rows / totals.sum;
  if (factor != 1) for_each(queue, rows, kernels::ScaleWeights{weights, factor});
  result.effective_size = totals.effective_size();
  result.max_weight = static_cast<float>(totals.largest * factor);
  result.weights = publish(queue, std::move(weights));
  return factor;
}

}  // namespace tare::detail
