#include <algorithm>

#include "device/elementwise.cuh"
#include "histogram/counters.cuh"
#include "histogram/features.hpp"
#include "histogram/histogram.hpp"
#include "histogram/scores.hpp"
#include "histogram/tally.hpp"

namespace tare::kernels {
namespace {

constexpr int kTallyThreads = 1024;
constexpr int kRowsPerThread = 8;

// Logs come sorted by user or by time, so a thread sums each run of equal keys before it adds.
template <class Entries, class Add>
__device__ void add_runs(Index rows, const Entries& entries, const Add& add) {
  for (Index first = global_thread() * kRowsPerThread; first < rows;
       first += grid_threads() * kRowsPerThread) {
    int key = entries.key(first);
    unsigned amount = entries.amount(first);
#pragma unroll
    for (int j = 1; j < kRowsPerThread; ++j) {
      if (first + j >= rows) break;
      const int next = entries.key(first + j);
      if (next != key) {
        add(key, amount);
        key = next;
        amount = 0;
      }
      amount += entries.amount(first + j);
    }
    add(key, amount);
  }
}

template <class Entries>
__global__ void __launch_bounds__(kTallyThreads)
    tally_in_shared(Index rows, Entries entries, Counter* sums, int keys) {
  unsigned* words = dynamic_shared<unsigned>();
  clear_words(words, keys);
  __syncthreads();
  add_runs(rows, entries,
           [&](int key, unsigned amount) { add_with_carry(&words[key], &sums[key], amount); });
  __syncthreads();
  flush_words(words, 1, sums, keys);
}

template <class Entries>
__global__ void __launch_bounds__(kTallyThreads)
    tally_in_global(Index rows, Entries entries, Counter* sums) {
  add_runs(rows, entries,
           [&](int key, unsigned amount) { atomicAdd(&sums[key], Counter{amount}); });
}

}  // namespace

template <class Entries>
void Tally<Entries>::on_gpu(Queue& queue) const {
  if (rows == 0) return;
  const auto blocks = static_cast<unsigned>(
      std::min<Index>(ceil_div(rows, kTallyThreads * kRowsPerThread), queue.gpu().multiprocessors));
  auto* counters = reinterpret_cast<Counter*>(sums.data());
  const std::size_t shared_bytes = sums.size() * sizeof(unsigned);
  if (shared_bytes <= queue.gpu().shared_bytes) {
    launch(queue, tally_in_shared<Entries>, {blocks, kTallyThreads, shared_bytes}, rows, entries,
           counters, static_cast<int>(sums.size()));
  } else {
    launch(queue, tally_in_global<Entries>, {blocks, kTallyThreads}, rows, entries, counters);
  }
}

void WeighBins::on_gpu(Queue& queue) const {
  const Buffer<BinColumn> columns = upload(queue, pass.columns);
  const Buffer<double> duals = upload(queue, pass.duals);
  const WriteWeights<BinScores> write{{columns, duals}, pass.rule, factor, weights, multipliers};
  GpuForEach<WriteWeights<BinScores>>::launch_on(queue, pass.rows, write);
}

template void Tally<Occurrences>::on_gpu(Queue&) const;
template void Tally<KeyedValues>::on_gpu(Queue&) const;
template void Tally<BinPairs>::on_gpu(Queue&) const;

template struct GpuForEach<WriteWeights<BinScores>>;
template struct GpuReduce<WriteCurvatures<BinScores>>;
template struct GpuReduce<SumScores<BinScores>>;
template struct GpuReduce<SumBaseWeights>;

template struct GpuForEach<WriteWeights<StoredScores>>;
template struct GpuReduce<WriteCurvatures<StoredScores>>;
template struct GpuReduce<SumScores<StoredScores>>;
template struct GpuForEach<WidenFeatures>;
template struct GpuForEach<WidenWeights>;
template struct GpuForEach<WeighFeatures>;
template struct GpuForEach<AddBinScores>;
template struct GpuForEach<SumByBin>;
template struct GpuForEach<RoundDown>;
template struct GpuReduce<FindFeatureExtent>;
template struct GpuReduce<ScoresToWeights>;

}  // namespace tare::kernels
