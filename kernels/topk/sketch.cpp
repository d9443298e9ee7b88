#include "topk/sketch.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/parallel.hpp"

namespace tare::kernels {

ItemSketch::ItemSketch(MatrixSpan<const float> items, int threads)
    : words(ceil_div(items.columns, 4)),
      codes(items.rows / kBlockItems * kBlockItems * words),
      steps(items.rows / kBlockItems * kBlockItems) {
  constexpr float kLargestCode = 126;  // Leaves room for the fraction.
  constexpr Index kItemsPerTask = 1024;
  parallel_ranges(threads, std::ssize(steps), kItemsPerTask, [&](Index begin, Index end) {
    for (Index item = begin; item < end; ++item) {
      const float* row = items.row(item);
      float largest = 0;
      for (Index d = 0; d < items.columns; ++d) largest = std::max(largest, std::abs(row[d]));
      steps[item] = std::max(largest / kLargestCode, std::numeric_limits<float>::min());
      const double per_step = 1.0 / steps[item];
      for (Index word = 0; word < words; ++word) {
        std::uint32_t packed = 0;
        for (Index d = 4 * word; d < 4 * word + 4; ++d) {
          const double wanted = d < items.columns ? row[d] * per_step : 0;
          // Rounds to nearest by truncating a positive number. The byte drops the 256 again.
          const auto code = static_cast<std::uint32_t>(wanted - packed * 0x1p-32 + 256.5);
          packed = code << 24 | packed >> 8;
        }
        codes[(item / kBlockItems * words + word) * kBlockItems + item % kBlockItems] = packed;
      }
    }
  });
}

}  // namespace tare::kernels
