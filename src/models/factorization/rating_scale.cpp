#include "models/factorization/rating_scale.hpp"

#include <cmath>

#include "vector/vector.hpp"

namespace tare::detail {

RatingScale::RatingScale(Queue& queue, const Entries& entries, const Team& team)
    : range(team.sum(reduce(queue, entries.size(), kernels::FindExtent<float>{entries.values}))) {
  kernels::WeightedMoments moments{entries.values, entries.weights};
  const auto raw = team.sum(reduce(queue, entries.size(), moments));
  mean = static_cast<float>(raw[1] / raw[0]);
  moments.centre = mean;
  const auto central = team.sum(reduce(queue, entries.size(), moments));
  deviation = static_cast<float>(std::sqrt(central[2] / raw[0]));
  if (deviation == 0) deviation = 1;
}

}  // namespace tare::detail
