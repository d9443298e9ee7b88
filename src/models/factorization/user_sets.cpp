#include "models/factorization/user_sets.hpp"

#include "dense/dense.hpp"
#include "pooling/pooling.hpp"

namespace tare::detail {

UserSets::UserSets(Queue& queue, const Orientation& by_user, kernels::Extent weight_range)
    : queue_(queue),
      by_user_(by_user),
      weight_range_(weight_range),
      entry_users_(queue, by_user.columns.size()),
      norms_(scales({}, -0.5)) {
  run(queue, kernels::ListEntryRows{by_user.offsets, entry_users_});
}

Buffer<float> UserSets::scales(Span<const float> factors, double exponent) const {
  constexpr Index kRowsPerTask = 256;
  Buffer<float> out(queue_, by_user_.totals.size());
  for_each(queue_, out.size(), kernels::ScaleBySetSize{by_user_.rows(), factors, exponent, out},
           kRowsPerTask);
  return out;
}

void UserSets::find_centres(MatrixSpan<const float> y, MatrixSpan<float> centres) const {
  run(queue_, kernels::PoolRows{by_user_.rows(), &by_user_.order, y, norms_, centres});
}

void UserSets::update_around(MatrixSpan<const float> centres, const Objective& objective,
                             const kernels::FactorSpan& items, const Side& users,
                             const AlsSettings& settings) const {
  const Buffer<float> left(queue_, by_user_.values.size());
  run(queue_,
      kernels::ScorePairs{entry_users_, by_user_.columns, {centres}, {items.factors}, left});
  for_each(queue_, left.size(), kernels::SubtractFrom{by_user_.values, left});
  update_side(queue_, objective, by_user_, weight_range_, items, users, settings, {.values = left});
}

void UserSets::update_with_centres(MatrixSpan<const float> y, const Objective& objective,
                                   const kernels::FactorSpan& items, const Side& users,
                                   const AlsSettings& settings) const {
  const Buffer<float> storage(queue_, users.storage.size());
  MatrixSpan<float> centres = users.factors;
  centres.data = storage.data();
  find_centres(y, centres);
  for_each(queue_, storage.size(), kernels::AddScaled<float>{-1, storage, users.storage});
  update_around(centres, objective, items, users, settings);
  for_each(queue_, storage.size(), kernels::AddScaled<float>{1, storage, users.storage});
}

}  // namespace tare::detail
