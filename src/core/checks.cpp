#include "core/checks.hpp"

#include <limits>

#include "core/team.hpp"
#include "vector/vector.hpp"

namespace tare::detail {
namespace {

constexpr float kLargestFloat = std::numeric_limits<float>::max();

void require_at_least(Queue& queue, Span<const float> values, float low, std::string_view what,
                      std::string_view rule, Index first_row = 0) {
  const auto bad =
      reduce(queue, values.size(), kernels::FindOutside<float>{values, low, kLargestFloat});
  if (!bad.found()) return;
  refuse("the {} of row {} is {}; it must be {}", what, first_row + bad.index + 1,
         download_one(queue, values, bad.index), rule);
}

}  // namespace

kernels::FirstIndex find_not_finite(Queue& queue, Span<const float> values) {
  return reduce(queue, values.size(),
                kernels::FindOutside<float>{values, -kLargestFloat, kLargestFloat});
}

void require_finite(Queue& queue, Span<const float> values, std::string_view what) {
  require_at_least(queue, values, -kLargestFloat, what, "finite");
}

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

Resident<float> checked_weights(Queue& queue, View<float> weights, Index rows,
                                std::string_view what) {
  return checked_weights(queue, Team(), weights, rows, what);
}

}  // namespace tare::detail
