#include <algorithm>

#include "entry_sums/tasks.hpp"
#include "runtime/dots.hpp"
#include "runtime/simd.hpp"

namespace tare::kernels {
namespace {

constexpr int kBatch = 4;          // Entries in flight, to hide the latency of their dot products.
constexpr int kEntriesAhead = 12;  // Entries between asking memory for a factor and using it.
constexpr Index kSegmentsPerTask = 64;

template <int Lanes, EntryTerm Term>
void sum_segment(const SumEntries& job, const Segment& segment, float* sum) {
  const int stride = job.stride();
  const Index last = job.entries.columns.size() - 1;
  std::fill_n(sum, stride, 0.0F);
  for (Index first = segment.begin; first < segment.end; first += kBatch) {
    const float* q[kBatch];
    float scales[kBatch];
#pragma GCC unroll kBatch
    for (int e = 0; e < kBatch; ++e) {
      prefetch_floats(job.fixed.row(job.entries.columns[std::min(first + e + kEntriesAhead, last)]),
                      stride);
      q[e] = job.fixed.row(job.entries.columns[std::min(first + e, segment.end - 1)]);
      scales[e] = first + e < segment.end ? job.scale<Term>(first + e) : 0;
    }
    if constexpr (Term == EntryTerm::product) {
      const float* z = job.vectors.row(segment.row);
      Floats<Lanes> dots[kBatch] = {};
      for (int k = 0; k < stride; k += Lanes) {
        for (int e = 0; e < kBatch; ++e) dots[e] += load<Lanes>(z + k) * load<Lanes>(q[e] + k);
      }
#pragma GCC unroll kBatch
      for (int e = 0; e < kBatch; ++e) scales[e] *= sum_of_lanes<Lanes>(dots[e]);
    }
    for (int k = 0; k < stride; k += Lanes) {
      Floats<Lanes> total = load<Lanes>(sum + k);
      for (int e = 0; e < kBatch; ++e) {
        const Floats<Lanes> part = load<Lanes>(q[e] + k);
        total += scales[e] * (Term == EntryTerm::diagonal ? part * part : part);
      }
      store(sum + k, total);
    }
  }
}

}  // namespace

void SumEntries::on_cpu(Queue& queue) const {
  sum_by_segments(queue, *this, [&](auto fixed_term, const SegmentTasks& tasks) {
    parallel_ranges(queue.threads(), tasks.count(), kSegmentsPerTask, [&](Index begin, Index end) {
      with_simd(queue, [&](auto lanes) {
        for (Index task = begin; task < end; ++task) {
          sum_segment<lanes, decltype(fixed_term)::value>(*this, tasks.segment(task),
                                                          tasks.sum(task));
        }
      });
    });
  });
}

}  // namespace tare::kernels
