#pragma once

#include "models/factorization/rating_matrix.hpp"

namespace tare::detail {

/// The weighted statistics of ratings that defaults scale with.
struct RatingScale {
  RatingScale(Queue& queue, const Entries& entries, const Team& team = Team());

  float mean;
  float deviation;  ///< 1 if all ratings are equal.
  kernels::Extent range;
};

}  // namespace tare::detail
