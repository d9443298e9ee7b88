#include <utility>

#include "tare/adapt.hpp"

#include "vector/vector.hpp"
#include "verdict/adapt/home_log.hpp"

namespace tare {

LogWeights log_weights(Context& context, const RatingsView& log, const LogWeighting& weighting,
                       const LogWeightOptions& options) {
  using namespace detail;
  constexpr Index kBytesPerRow = 56;  // The log, three sets of weights, and a sort.
  const Team team = team_of(context);
  return team.together([&] {
    const Placement placement(queue_of(context), team, kBytesPerRow * log.size());
    const HomeLog home(placement, log, options.base_weights, /*dated=*/true);
    home.check_fit_for(weighting);
    Queue& queue = home.queue();
    const Resident<float> weights = weights_by_value(queue, home.rows().entries, weighting);
    const DatedRows rows = home.rows().under(weights);

    LogWeights result;
    if (weighting.users.any()) {
      result.user_weights =
          publish(queue, weights_by_place(queue, team, rows.entries,
                                          places_from_end(queue, team, rows), weighting.users));
    }
    if (weighting.items.any()) {
      double scale = 0;
      result.item_weights =
          publish(queue, weights_by_age(queue, team, rows, weighting.items,
                                        options.positive_only ? &scale : nullptr));
    }
    Buffer<float> all(queue, log.size());
    if (weights.empty()) for_each(queue, all.size(), kernels::Fill<float>{all, 1});
    copy(queue, weights, all);
    result.weights = publish(queue, std::move(all));
    return result;
  });
}

}  // namespace tare
