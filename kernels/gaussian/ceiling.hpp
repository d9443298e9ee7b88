#pragma once

#include "runtime/dispatch.hpp"

namespace tare::kernels {

/// Replaces each value x by 2^-x, `steps` times over, with the Gaussian kernels' own exponential.
/// It does nothing else, so its rate is their ceiling. `values` has a multiple of `kGrain`
/// elements.
struct RepeatExp2 {
  static constexpr Index kGrain = 128;
  Span<float> values;
  int steps;

  void on_cpu(Queue& queue) const;
  void on_gpu(Queue& queue) const;
};

}  // namespace tare::kernels
