#pragma once

// One query reads every item once, so memory bounds it. A sketch is a quarter of the size, and
// bounds each item's score closely enough to rule out nearly all of them.

#include <cstdint>
#include <vector>

#include "runtime/span.hpp"

namespace tare::kernels {

/// Each number of an item in one byte, on the host. A word holds four. Shifted so that one of its
/// bytes is on top, and read as a signed number over 2^24, it is within 1/2 of that number over the
/// item's step: the bytes below act as a fraction, which the encoding allows for.
struct ItemSketch {
  /// Items whose words lie side by side, one in each lane of a vector.
  static constexpr int kBlockItems = 16;

  /// `items` are finite, and on the host. Those past the last whole block are left out.
  ItemSketch(MatrixSpan<const float> items, int threads);

  Index words;                       ///< For each item.
  std::vector<std::uint32_t> codes;  ///< blocks x words x kBlockItems.
  std::vector<float> steps;          ///< For each item.
};

}  // namespace tare::kernels
