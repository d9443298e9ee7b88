#pragma once

#include "models/factorization/als.hpp"

namespace tare::detail {

/// The matrix N of SVD++: each user's set of items, scaled by |N(u)|^-1/2. Tables are padded as a
/// `Side` is.
class UserSets {
 public:
  /// Borrows `by_user`, which is resident.
  UserSets(Queue& queue, const Orientation& by_user, kernels::Extent weight_range);

  /// For each user, factors[u] |N(u)|^exponent; empty `factors` are all 1.
  Buffer<float> scales(Span<const float> factors, double exponent) const;

  /// centres = N y
  void find_centres(MatrixSpan<const float> y, MatrixSpan<float> centres) const;

  /// Updates `users`, which hold P, on what the centres leave of the ratings.
  void update_around(MatrixSpan<const float> centres, const Objective& objective,
                     const kernels::FactorSpan& items, const Side& users,
                     const AlsSettings& settings) const;
  /// The same for `users` that hold Z = P + N y.
  void update_with_centres(MatrixSpan<const float> y, const Objective& objective,
                           const kernels::FactorSpan& items, const Side& users,
                           const AlsSettings& settings) const;

 private:
  Queue& queue_;
  const Orientation& by_user_;
  kernels::Extent weight_range_;
  Buffer<std::int32_t> entry_users_;  // In the order of `by_user`.
  Buffer<float> norms_;
};

}  // namespace tare::detail
