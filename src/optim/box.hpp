#pragma once

// What projected gradient methods need, for vectors on the device.

#include <cmath>

#include "parallel/team.hpp"

namespace tare::detail {

/// The vectors with every element in [0, cap] and a sum in [least_sum, most_sum]. There must be
/// some.
struct Box {
  double cap;
  double least_sum;
  double most_sum;
  Team team = Team();  ///< The processes that each hold a part of a vector.

  /// Replaces `values` by the nearest such vector.
  void project(Queue& queue, Span<double> values) const;
  /// The least gradient.v over the box; rounding errs below it.
  double least_dot(Queue& queue, Span<const double> gradient) const;
};

/// The momentum of FISTA (Beck and Teboulle 2009), with restarts.
class Momentum {
 public:
  /// The share of the last step to repeat.
  double next(bool restart) {
    const double before = restart ? 1 : time_;
    time_ = (1 + std::sqrt(1 + 4 * before * before)) / 2;
    return (before - 1) / time_;
  }

 private:
  double time_ = 1;
};

}  // namespace tare::detail
