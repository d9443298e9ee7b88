#pragma once

// Matches a log to a target before a fit.

#include <functional>
#include <optional>

#include "tare/learner.hpp"

#include "core/checks.hpp"

namespace tare::detail {

/// The weights to train under, and what a fit's report says of them.
class TargetWeights {
 public:
  /// Those of a fixed matching, which lie on the host unless `on_device`. Collective.
  TargetWeights(Context& context, const RatingsView& log, const RatingsView& target,
                TargetMatching matching, View<float> base_weights, std::uint64_t seed,
                bool on_device);
  /// Those of a matching that helps `learner`, or else the base weights.
  TargetWeights(Context& context, const RatingsView& log, const RatingsView& target,
                const Learner& learner, View<float> base_weights, std::uint64_t seed);

  void add_to(FitSummary& report) const;

  View<float> weights;

 private:
  std::optional<Matching> matching_;
  std::shared_ptr<const Verdict> verdict_;
};

/// Calls `train(rows, options)` with the options' `matching` turned into their weights. If the
/// training holds the `whole` log on the device, matching shares that upload.
template <class Options, class Train>
auto fit_matched(Context& context, const RatingsView& log, Options options, bool whole,
                 const Train& train) {
  require(options.target.has_value(), "`matching` needs `target`");
  std::optional<ResidentRatings> resident;
  if (whole) resident.emplace(context, log);
  const RatingsView rows = resident ? RatingsView(*resident) : log;
  const TargetWeights matched(context, rows, *options.target,
                              options.matching.value_or(TargetMatching()), options.weights,
                              options.seed, whole);
  options.weights = matched.weights;
  options.matching.reset();
  auto fitted = train(rows, std::move(options));
  matched.add_to(fitted.report);
  return fitted;
}

}  // namespace tare::detail
