#include <algorithm>

#include "tare/matching.hpp"

#include "binning/log.hpp"
#include "core/checks.hpp"
#include "weighting/binning/logs.hpp"
#include "weighting/binning/shares.hpp"
#include "weighting/summary.hpp"

namespace tare {

Recency recency_weights(Context& context, View<std::int64_t> times, const RecencyOptions& options) {
  using namespace detail;
  constexpr double kSecondsPerDay = 86400;
  return team_of(context).together([&] {
    const RowStream share(context, times.size());
    require(share.total() > 0, "decay by age needs times, and the log has none");
    check_fields(options);
    const WeightedRows rows(share, options.base_weights, "base weight");
    const Array<std::int64_t> placed = rows.place(times);
    const auto [earliest, latest] = time_range(rows, placed);

    Recency result;
    const double span = std::max(static_cast<double>(latest - earliest), 1.0) / kSecondsPerDay;
    result.half_life = options.half_life.value_or(span / 4);
    if (earliest == latest)
      result.warnings.emplace_back("all rows have the same time, so none decays");
    const auto now = static_cast<double>(latest);
    const auto decay = [&](const RowChunk& chunk, Span<float> weights) {
      return kernels::DecayByAge{chunk[placed], chunk[rows.base], now,
                                 result.half_life * kSecondsPerDay, weights};
    };
    set_weights(rows, rows.map<float>({placed, rows.base}, decay), options.raw, result);
    return result;
  });
}

}  // namespace tare
