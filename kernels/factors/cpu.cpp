#include "factors/factors.hpp"
#include "runtime/dots.hpp"

namespace tare::kernels {
namespace {

template <int Lanes>
float dot(const float* a, const float* b, Index size) {
  Floats<Lanes> sums{};
  Index k = 0;
  for (; k + Lanes <= size; k += Lanes) sums += load<Lanes>(a + k) * load<Lanes>(b + k);
  float sum = sum_of_lanes<Lanes>(sums);
  for (; k < size; ++k) sum += a[k] * b[k];
  return sum;
}

}  // namespace

void ScorePairs::on_cpu(Queue& queue) const {
  constexpr Index kPairsAhead = 16;
  parallel_ranges(queue.threads(), scores.size(), kElementsPerTask, [&](Index begin, Index end) {
    with_simd(queue, [&](auto lanes) {
      for (Index e = begin; e < end; ++e) {
        if (const Index next = e + kPairsAhead;
            next < end && users[next] >= 0 && items[next] >= 0) {
          prefetch_floats(user_side.factors.row(users[next]), user_side.factors.columns);
          prefetch_floats(item_side.factors.row(items[next]), item_side.factors.columns);
        }
        const bool known = users[e] >= 0 && items[e] >= 0;
        const float product =
            known ? dot<lanes>(user_side.factors.row(users[e]), item_side.factors.row(items[e]),
                               user_side.factors.columns)
                  : 0;
        scores[e] = finish(users[e], items[e], product);
      }
    });
  });
}

void SumRowWeights::on_cpu(Queue& queue) const {
  constexpr Index kRowsPerTask = 256;
  parallel_ranges(queue.threads(), totals.size(), kRowsPerTask, [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) {
      double total = 0;
      for (Index e = entries.offsets[row]; e < entries.offsets[row + 1]; ++e)
        total += entries.weight(e);
      totals[row] = static_cast<float>(total);
    }
  });
}

}  // namespace tare::kernels
