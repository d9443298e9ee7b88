#include <algorithm>

#include "pooling/pooling.hpp"
#include "runtime/simd.hpp"

namespace tare::kernels {
namespace {

// Sums `Width` floats of the table from column `first`, in registers.
template <int Lanes, int Width>
void pool_strip(const PoolRows& job, Index row, Index first) {
  constexpr Index kPrefetchAhead = 16;
  const Span<const std::int32_t> columns = job.sets.columns;
  const Index begin = job.sets.offsets[row];
  Floats<Lanes> sums[Width / Lanes] = {};
  for (Index e = begin; e < job.sets.offsets[row + 1]; ++e) {
    const float* ahead = job.table.row(columns[std::min(e + kPrefetchAhead, columns.size() - 1)]);
    for (int k = 0; k < Width; k += kWidestLanes) __builtin_prefetch(ahead + first + k);
    if (job.repeats(e, begin)) continue;
    const float* source = job.table.row(columns[e]) + first;
#pragma GCC unroll 16
    for (int k = 0; k < Width / Lanes; ++k) sums[k] += load<Lanes>(source + k * Lanes);
  }
#pragma GCC unroll 16
  for (int k = 0; k < Width / Lanes; ++k) {
    store(job.out.row(row) + first + k * Lanes, job.scale(row) * sums[k]);
  }
}

template <int Lanes>
void pool_row(const PoolRows& job, Index row) {
  Index first = 0;
  for (; first + 64 <= job.out.stride; first += 64) pool_strip<Lanes, 64>(job, row, first);
  for (; first + 32 <= job.out.stride; first += 32) pool_strip<Lanes, 32>(job, row, first);
  if (first < job.out.stride) pool_strip<Lanes, 16>(job, row, first);
}

}  // namespace

void PoolRows::on_cpu(Queue& queue) const {
  constexpr Index kPooledPerTask = 64;
  parallel_ranges(queue.threads(), sets.rows(), kPooledPerTask, [&](Index begin, Index end) {
    with_simd(queue, [&](auto lanes) {
      for (Index row = begin; row < end; ++row) pool_row<lanes>(*this, row);
    });
  });
}

void ListEntryRows::on_cpu(Queue& queue) const {
  parallel_ranges(queue.threads(), rows.size(), kElementsPerTask, [&](Index begin, Index end) {
    for (Index row = count_at_most(offsets, first + begin) - 1, e = begin; e < end; ++row) {
      const Index row_end = std::min(offsets[row + 1] - first, end);
      std::fill(rows.data() + e, rows.data() + row_end, static_cast<std::int32_t>(row));
      e = row_end;
    }
  });
}

}  // namespace tare::kernels
