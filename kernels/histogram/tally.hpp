#pragma once

// Integer histograms. Their sums do not depend on the order of the additions.

#include <cstdint>

#include "histogram/rows.hpp"
#include "runtime/dispatch.hpp"

namespace tare::kernels {

/// Adds `entries.amount(i)` to `sums[entries.key(i)]` for each row. An amount is below 2^28.
template <class Entries>
struct Tally {
  Index rows;
  Entries entries;
  Span<Index> sums;

  void on_cpu(Queue& queue) const;
  void on_gpu(Queue& queue) const;
};

/// Counts each key.
struct Occurrences {
  Span<const std::int32_t> keys;
  TARE_HOST_DEVICE int key(Index i) const { return keys[i]; }
  TARE_HOST_DEVICE unsigned amount(Index /*i*/) const { return 1; }
};

/// Sums `values`, in units of 1 / scale, for each key.
struct KeyedValues {
  Span<const std::int32_t> keys;
  Span<const float> values;
  float scale;
  TARE_HOST_DEVICE int key(Index i) const { return keys[i]; }
  TARE_HOST_DEVICE unsigned amount(Index i) const {
    return static_cast<unsigned>(values[i] * scale);
  }
};

/// Sums `values`, in units of 1 / scale, for each pair of bins. A stride of 0 leaves out `first`.
struct BinPairs {
  const Bin* first;
  const Bin* second;
  int stride;
  Span<const float> values;
  float scale;
  TARE_HOST_DEVICE int key(Index i) const { return first[i] * stride + second[i]; }
  TARE_HOST_DEVICE unsigned amount(Index i) const {
    return static_cast<unsigned>(values[i] * scale);
  }
};

}  // namespace tare::kernels
