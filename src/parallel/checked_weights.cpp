#include "core/checks.hpp"
#include "parallel/team.hpp"
#include "vector/vector.hpp"

namespace tare::detail {

Resident<float> checked_weights(Queue& queue, const Team& team, View<float> weights, Index rows,
                                std::string_view what) {
  if (!team.any(!weights.empty())) return {};
  require(weights.size() == rows, "there are {} {}s for {} rows", weights.size(), what, rows);
  Resident<float> resident(queue, weights);
  require_at_least(queue, resident, 0, what, "finite and not negative", team.share(rows).first);
  require(team.sum(reduce(queue, rows, kernels::FindExtent<float>{resident})).high > 0,
          "every {} is 0", what);
  return resident;
}

}  // namespace tare::detail
