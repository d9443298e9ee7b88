#include "core/checks.hpp"

#include <limits>

#include "vector/vector.hpp"

namespace tare::detail {
namespace {

constexpr float kLargestFloat = std::numeric_limits<float>::max();

}  // namespace

void require_at_least(Queue& queue, Span<const float> values, float low, std::string_view what,
                      std::string_view rule, Index first_row) {
  const auto bad =
      reduce(queue, values.size(), kernels::FindOutside<float>{values, low, kLargestFloat});
  if (!bad.found()) return;
  refuse("the {} of row {} is {}; it must be {}", what, first_row + bad.index + 1,
         download_one(queue, values, bad.index), rule);
}

kernels::FirstIndex find_not_finite(Queue& queue, Span<const float> values) {
  return reduce(queue, values.size(),
                kernels::FindOutside<float>{values, -kLargestFloat, kLargestFloat});
}

void require_finite(Queue& queue, Span<const float> values, std::string_view what) {
  require_at_least(queue, values, -kLargestFloat, what, "finite");
}

}  // namespace tare::detail
