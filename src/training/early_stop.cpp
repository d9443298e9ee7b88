#include "training/early_stop.hpp"

#include <utility>

#include "parallel/team.hpp"

namespace tare::detail {

EarlyStop::EarlyStop(Context& context, std::optional<double> time_limit)
    : context_(context),
      time_limit_(time_limit),
      limited_(team_of(context).any(time_limit.has_value())) {}

EarlyStop::~EarlyStop() {
  if (callers_monitor_) context_.set_monitor(std::move(*callers_monitor_));
}

void EarlyStop::take_over_monitor() {
  callers_monitor_ = monitor_of(context_);
  context_.set_monitor([this](const Progress& progress) {
    const bool asks = *callers_monitor_ && !(*callers_monitor_)(progress);
    if (team_of(context_).any(asks)) asked_ = true;
    return !cancels_within || !due(*cancels_within);
  });
}

bool EarlyStop::late(double seconds) const {
  return limited_ &&
         team_of(context_).any(time_limit_ && clock_.seconds() + seconds >= *time_limit_);
}

}  // namespace tare::detail
