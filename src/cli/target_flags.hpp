#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tare/learner.hpp"

#include "inputs.hpp"
#include "matching_flags.hpp"

namespace tare::cli {

/// `fit --target`, with the flags that fix its weighting to a soft matching.
class TargetFlags {
 public:
  /// Makes the learner that checks a matching, for a model that cannot choose its own weights.
  using Checker = std::function<Learner(const RatingsView& target)>;

  void declare(Flags& flags);

  /// The weights to train with. They are `given`, matched to the target if a flag says how. Without
  /// one, they are matched only if `checker` is set and finds that it helps. Adds to `report`.
  /// `log` is empty for libsvm rows, which take no target.
  Array<float> weights(Job& job, const Inputs& inputs, const RatingsView& log, Array<float> given,
                       const Checker& checker, Report& report);

  /// These two follow `weights`.
  std::optional<RatingsView> target() const;
  bool matched() const { return matched_; }

 private:
  Array<float> checked_weights(Job& job, const RatingsView& log, const Array<float>& given,
                               const Learner& learner, Report& report) const;

  std::string path_;
  MatchingFlags matching_;
  RatingLog target_;
  bool matched_ = false;
};

}  // namespace tare::cli
