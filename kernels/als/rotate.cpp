#include <algorithm>
#include <vector>

#include "als/als.hpp"
#include "runtime/dots.hpp"

namespace tare::kernels {
namespace {

constexpr Index kRotatedTogether = 48;

// Writes `count` rows of from * basis. `from` has `kRotatedTogether` rows. Meanwhile it asks for
// the rows at `next`, which are as many.
template <int Lanes>
void multiply_rows(const float* from, const float* basis, int stride, int count, float* to,
                   const float* next) {
  constexpr int kVectors = kWidestLanes / Lanes;
  constexpr int kRows = 12 / kVectors;  // Twelve sums fill the registers and the pipelines.
  for (int column = 0; column < stride; column += kWidestLanes) {
    for (int row = 0; row < count; row += kRows) {
      const int piece = std::min(kRows, count - row) * kWidestLanes;
      prefetch_floats(next + column * count + row * kWidestLanes, piece);
      Floats<Lanes> sums[kRows * kVectors] = {};
      for (int k = 0; k < stride; ++k) {
#pragma GCC unroll 12
        for (int t = 0; t < kRows * kVectors; ++t) {
          sums[t] += from[(row + t / kVectors) * stride + k] *
                     load<Lanes>(basis + k * stride + column + t % kVectors * Lanes);
        }
      }
#pragma GCC unroll 12
      for (int t = 0; t < kRows * kVectors; ++t) {
        if (row + t / kVectors >= count) continue;
        store(to + (row + t / kVectors) * stride + column + t % kVectors * Lanes, sums[t]);
      }
    }
  }
}

}  // namespace

void RotateRows::on_cpu(Queue& queue) const {
  const auto stride = static_cast<int>(rows.stride);
  parallel_ranges(queue.threads(), rows.rows, 16 * kRotatedTogether, [&](Index begin, Index end) {
    std::vector<float> old(kRotatedTogether * stride);
    with_simd_and_stride(queue, stride, [&](auto lanes, auto known) {
      for (Index first = begin; first < end; first += kRotatedTogether) {
        const auto count = static_cast<int>(std::min(kRotatedTogether, end - first));
        std::copy_n(rows.row(first), count * stride, old.data());
        multiply_rows<lanes>(old.data(), basis.data(), known() > 0 ? known() : stride, count,
                             rows.row(first), rows.row(std::min(first + count, rows.rows - count)));
      }
    });
  });
}

// One thread finds the eigenvectors, in about the time that 16 x stride rows take.
bool PaysToRotate::on_cpu(Queue& /*queue*/) const {
  return rows >= 32 * stride && 2 * rows >= fixed_rows;
}

}  // namespace tare::kernels
