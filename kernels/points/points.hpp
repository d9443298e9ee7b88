#pragma once

// Elementwise steps that scale, pick and shuffle the rows of a feature matrix.

#include <cstdint>

#include "runtime/dispatch.hpp"
#include "runtime/random.hpp"
#include "runtime/sort.hpp"

namespace tare::kernels {

/// out(i, k) = (given(order[i], k) - mean[k]) scale[k], with an index for each element of `out`.
/// An empty order keeps the rows in place, and columns past those given are 1.
struct Standardize {
  MatrixSpan<const float> given;
  Span<const Position> order;
  Span<const double> mean;
  Span<const double> scale;
  MatrixSpan<float> out;
  TARE_HOST_DEVICE void operator()(Index element) const {
    const Index i = element / out.columns;
    const Index k = element % out.columns;
    const Index row = order.empty() ? i : order[i];
    out(i, k) = k < given.columns ? static_cast<float>((given(row, k) - mean[k]) * scale[k]) : 1;
  }
};

struct KeysInOrder {
  Span<const double> values;
  Span<std::uint64_t> keys;
  TARE_HOST_DEVICE void operator()(Index i) const { keys[i] = ordered_key(values[i]); }
};

/// keys[i] = draw number draws[i], or number i if there are none.
struct KeysAtRandom {
  Random random;
  Span<const Index> draws;
  Span<std::uint64_t> keys;
  TARE_HOST_DEVICE void operator()(Index i) const {
    keys[i] = random.bits(draws.empty() ? i : draws[i]);
  }
};

/// The listed rows, one after another, with an index for each element of `out`.
template <class T>
struct PickRows {
  MatrixSpan<const T> given;
  Span<const Position> rows;
  Span<T> out;
  TARE_HOST_DEVICE void operator()(Index i) const {
    out[i] = given(rows[i / given.columns], i % given.columns);
  }
};

}  // namespace tare::kernels
