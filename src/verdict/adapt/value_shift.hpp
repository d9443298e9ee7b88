#pragma once

// People rate what they like, so a log's ratings can differ from those of the rows that a model
// will be asked about. This compares the two histograms, and weighs one to the other.

#include <vector>

#include "verdict/adapt/trial_split.hpp"

namespace tare::detail {

class ValueShift {
 public:
  /// Of a split's kept rows against its scored ones. Collective.
  ValueShift(Queue& queue, const TrialSplit& split);

  /// Whether the histograms differ by more than the scored rows' sampling explains.
  bool evident() const;
  /// The ratio of the scored users' histogram in `half` to the log's, to a power and at mean 1.
  LogWeighting weighting(Half half, double power) const;

 private:
  std::vector<double> counts(Half half) const;

  std::vector<float> edges_;
  std::vector<double> log_shares_;
  std::vector<double> half_counts_[2];
};

}  // namespace tare::detail
