#include "optim/box.hpp"

#include <algorithm>

#include "ratios/box.hpp"
#include "vector/vector.hpp"

namespace tare::detail {

// The projection is clip(values - shift, 0, cap). Its sum falls piecewise linearly with the shift,
// so Newton's method, kept inside a bracket, finds the shift in a few passes.
void Box::project(Queue& queue, Span<double> values) const {
  constexpr int kMostPasses = 200;
  kernels::ShiftedClip clip{values, 0, cap};
  auto sums = team.sum(reduce(queue, values.size(), kernels::SumClipped{clip}));
  const double goal = std::clamp(sums[0], least_sum, most_sum);
  const auto done = [&] { return std::abs(sums[0] - goal) <= 1e-13 * goal; };
  if (!done()) {
    auto [low, high] = team.sum(reduce(queue, values.size(), kernels::FindExtent<double>{values}));
    low -= cap;
    for (int pass = 0; pass < kMostPasses && !done(); ++pass) {
      if (sums[0] > goal) low = std::max(low, clip.shift);
      if (sums[0] < goal) high = std::min(high, clip.shift);
      const double newton = clip.shift + (sums[0] - goal) / sums[1];
      const double next = newton > low && newton < high ? newton : (low + high) / 2;
      if (next == clip.shift) break;
      clip.shift = next;
      sums = team.sum(reduce(queue, values.size(), kernels::SumClipped{clip}));
    }
  }
  for_each(queue, values.size(), kernels::StoreClipped{clip});
}

// The best v spends its mass on the least gradients first, `cap` on each. By duality, any threshold
// t gives the lower bound t mass - cap sum max(t - gradient, 0), exact where the mass runs out.
double Box::least_dot(Queue& queue, Span<const double> gradient) const {
  constexpr int kHalvings = 50;
  const auto below = [&](double threshold) {
    return team.sum(reduce(queue, gradient.size(), kernels::SumBelow{gradient, threshold}));
  };
  const auto negative = below(0);
  const double mass = std::clamp(cap * negative[0], least_sum, most_sum);
  if (mass == cap * negative[0]) return -cap * negative[1];
  auto [low, high] =
      team.sum(reduce(queue, gradient.size(), kernels::FindExtent<double>{gradient}));
  for (int halving = 0; mass > cap && halving < kHalvings; ++halving) {
    const double middle = (low + high) / 2;
    (cap * below(middle)[0] < mass ? low : high) = middle;
  }
  return low * mass - cap * below(low)[1];
}

}  // namespace tare::detail
