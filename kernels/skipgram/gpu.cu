// A warp takes stretches of text until none is left. A row is cut into slices of 128 columns, and a
// lane owns four columns of each, so lanes meet only to sum dot products.

#include <algorithm>

#include "device/elementwise.cuh"
#include "device/scattered_sum.cuh"
#include "device/shared_rows.cuh"
#include "skipgram/queries.hpp"
#include "skipgram/skipgram.hpp"

namespace tare::kernels {
namespace {

constexpr int kSliceColumns = 4 * kWarpSize;
constexpr int kMostWarpsPerMultiprocessor = 32;
constexpr float kLog2E = 1.44269504F;

using Columns = LaneColumns<kWarpSize>;

/// A lane's four columns of the rows in hand. An odd count of quads keeps shared memory free of
/// conflicts.
struct Slice {
  float4 targets[kTargetsPerPass];
  float4 as_read[kTargetsPerPass];
  float4 input;
  float4 next_input;
  float4 unused;
};

template <int Count>
struct SlicesInRegisters {
  Slice slices[Count];

  /// Calls `body(slice, first column)`.
  template <class Body>
  __device__ void for_each(const Body& body) {
#pragma unroll
    for (int s = 0; s < Count; ++s) body(slices[s], s * kSliceColumns);
  }
};

struct SlicesInMemory {
  Slice* slices;
  int stride;

  template <class Body>
  __device__ void for_each(const Body& body) {
    for (int first = 0; first < stride; first += kSliceColumns) {
      body(slices[first / 4 + lane_index()], first);
    }
  }
};

__device__ Columns columns_of(MatrixSpan<float> table, int first) {
  return {table, first, static_cast<int>(table.stride)};
}

/// A pass with its targets drawn, so that its rows can all be read in one wave.
struct alignas(16) ReadyPass {
  std::int32_t targets[kTargetsPerPass];
  int target_count;
  int has_centre;
  const std::int32_t* words;
  int inputs;
  int centre;
  float rate;
  float weight;
  float pairs;

  __device__ std::int32_t input(int i) const { return __ldg(words + (i < centre ? i : i + 1)); }
};

__device__ ReadyPass made_ready(const TrainWindows& op, const Pass& pass) {
  ReadyPass ready{.target_count = pass.targets,
                  .has_centre = pass.has_centre ? 1 : 0,
                  .words = &op.text.words[pass.low],
                  .inputs = static_cast<int>(pass.high - pass.low),
                  .centre = static_cast<int>(pass.centre - pass.low),
                  .rate = pass.rate,
                  .weight = pass.weight,
                  .pairs = pass.pairs()};
#pragma unroll
  for (int t = 0; t < kTargetsPerPass; ++t) {
    if (t < pass.targets) ready.targets[t] = op.target_word(pass, t);
  }
  return ready;
}

/// The lanes from kScoreLanes t on get the score of target t, and work out its step.
constexpr int kScoreLanes = 4;

/// Sums the lanes' shares of all the scores in 9 shuffles, where a sum for each would take 30.
__device__ float own_score(const float (&shares)[kTargetsPerPass]) {
  float padded[kWarpSize / kScoreLanes] = {};
#pragma unroll
  for (int t = 0; t < kTargetsPerPass; ++t) padded[t] = shares[t];
  return group_sum<kScoreLanes>(scattered_sum<kScoreLanes>(padded));
}

/// One step for `word`, whose row is `input`. Returns 1 + the odds against the lane's target, whose
/// `sign` is 0 if the pass lacks it.
template <class Slices>
__device__ float train_word(const TrainWindows& op, std::int32_t word, bool repeats, float sign,
                            float rate, Slices& slices) {
  float shares[kTargetsPerPass] = {};
  slices.for_each([&](Slice& slice, int /*first*/) {
#pragma unroll
    for (int t = 0; t < kTargetsPerPass; ++t) {
      const float4 u = slice.targets[t];
      const float4 v = slice.input;
      shares[t] = fmaf(u.x, v.x, fmaf(u.y, v.y, fmaf(u.z, v.z, fmaf(u.w, v.w, shares[t]))));
    }
  });

  const float exponent = fminf(-kLog2E * sign * own_score(shares), kLog2E * kWorstMargin);
  const float odds = fabsf(sign) * fast_exp2(exponent);
  const float gain = __fdividef(rate * sign * odds, 1 + odds);
  float gains[kTargetsPerPass];
#pragma unroll
  for (int t = 0; t < kTargetsPerPass; ++t) {
    gains[t] = __shfl_sync(kAllLanes, gain, kScoreLanes * t);
  }

  slices.for_each([&](Slice& slice, int first) {
    float4 change = {};
#pragma unroll
    for (int t = 0; t < kTargetsPerPass; ++t) {
      add_scaled(gains[t], slice.targets[t], change);
      add_scaled(gains[t], slice.input, slice.targets[t]);
    }
    columns_of(op.inputs, first).add(word, change);
    slice.input = slice.next_input;
    add_scaled(repeats ? 1 : 0, change, slice.input);  // It was read before this change.
  });
  return 1 + odds;
}

/// Returns the loss of the lane's target.
template <class Slices>
__device__ float train_pass(const TrainWindows& op, const ReadyPass& pass, Slices& slices) {
  std::int32_t word = pass.input(0);
  slices.for_each([&](Slice& slice, int first) {
    slice.input = columns_of(op.inputs, first).read(word);
#pragma unroll
    for (int t = 0; t < kTargetsPerPass; ++t) {
      slice.targets[t] = slice.as_read[t] = columns_of(op.outputs, first).read(pass.targets[t]);
    }
  });

  const int target = lane_index() / kScoreLanes;
  const float sign = target >= pass.target_count ? 0 : target < pass.has_centre ? 1 : -1;
  float loss = 0;
#pragma unroll 1
  for (int next = 1; next <= pass.inputs; ++next) {
    const bool more = next < pass.inputs;
    const std::int32_t next_word = more ? pass.input(next) : 0;
    slices.for_each([&](Slice& slice, int first) {
      if (more) slice.next_input = columns_of(op.inputs, first).read(next_word);
    });
    loss += __logf(train_word(op, word, next_word == word, sign, pass.rate, slices));
    word = next_word;
  }

  slices.for_each([&](Slice& slice, int first) {
#pragma unroll
    for (int t = 0; t < kTargetsPerPass; ++t) {
      add_scaled(-1, slice.as_read[t], slice.targets[t]);
      if (t < pass.target_count) {
        columns_of(op.outputs, first).add(pass.targets[t], slice.targets[t]);
      }
    }
  });
  return loss;
}

// Each lane finds one window and draws its first pass, and then the warp trains them in turn.
template <class Slices>
__device__ void train_stretch(const TrainWindows& op, const Stretch& stretch, Slices& slices) {
  __shared__ Window windows[kWarpSize];
  __shared__ ReadyPass passes[kWarpSize];
  float loss = 0;
  float pairs = 0;
  for (Index first = stretch.first; first < stretch.end; first += Index{kWarpSize} * stretch.step) {
    const Index centre = first + Index{lane_index()} * stretch.step;
    windows[lane_index()] = centre < stretch.end ? op.window_at(centre) : Window{};
    const auto prepare = [&](int w, Index number) {
      if (lane_index() == w && number < windows[w].passes) {
        passes[w] = made_ready(op, op.pass_of(windows[w], number, stretch.rate));
      }
      __syncwarp();
    };
    prepare(lane_index(), 0);
    for (int w = 0; w < kWarpSize; ++w) {
      for (Index number = 0; number < windows[w].passes; ++number) {
        if (number > 0) prepare(w, number);
        loss += passes[w].weight * train_pass(op, passes[w], slices);
        pairs += passes[w].pairs;
        __syncwarp();
      }
    }
    __syncwarp();
  }
  loss = across_groups_sum<kScoreLanes>(loss);
  if (lane_index() == 0) op.totals[0].add(loss, pairs);
}

template <class Slices>
__device__ void train_stretches(const TrainWindows& op, int* next_turn, Slices& slices) {
  for (;;) {
    const int turn = __shfl_sync(kAllLanes, lane_index() == 0 ? atomicAdd(next_turn, 1) : 0, 0);
    if (turn >= op.stretches()) return;
    train_stretch(op, op.stretch_at(turn), slices);
  }
}

// A block is one warp, so that any number can be in flight, spread over all multiprocessors.
template <int SliceCount>
__global__ void __launch_bounds__(kWarpSize) train_kernel(TrainWindows op, int* next_turn) {
  SlicesInRegisters<SliceCount> slices = {};
  train_stretches(op, next_turn, slices);
}

/// For rows too wide for registers. Slices go to shared memory, or to `overflow` if it has rows.
__global__ void __launch_bounds__(kWarpSize, 1)
    train_wide_kernel(TrainWindows op, int* next_turn, MatrixSpan<Slice> overflow) {
  SlicesInMemory slices{overflow.rows > 0 ? overflow.row(blockIdx.x) : dynamic_shared<Slice>(),
                        static_cast<int>(op.inputs.stride)};
  train_stretches(op, next_turn, slices);
}

void launch_wide(Queue& queue, const TrainWindows& op, Index warps, int* next_turn) {
  constexpr std::size_t kStaticBytes = kWarpSize * (sizeof(Window) + sizeof(ReadyPass));
  const Index quads = round_up(op.inputs.stride, kSliceColumns) / 4;
  const std::size_t bytes = quads * sizeof(Slice);
  const bool fits = !queue.portable() && bytes + kStaticBytes <= queue.gpu().shared_bytes;
  if (!fits) warps = std::min<Index>(warps, queue.gpu().multiprocessors);
  const Buffer<Slice> overflow(queue, fits ? 0 : warps * quads);
  launch(queue, train_wide_kernel, {static_cast<unsigned>(warps), kWarpSize, fits ? bytes : 0}, op,
         next_turn, as_matrix(overflow, quads));
}

}  // namespace

void TrainWindows::on_gpu(Queue& queue) const {
  const Index resident = Index{kMostWarpsPerMultiprocessor} * queue.gpu().multiprocessors;
  const Index warps = std::min({concurrency, stretches(), resident});
  if (warps == 0) return;
  const Buffer<int> next_turn = zeros<int>(queue, 1);
  const LaunchShape shape{static_cast<unsigned>(warps), kWarpSize};
  switch (ceil_div(inputs.stride, kSliceColumns)) {
    case 1:
      return launch(queue, train_kernel<1>, shape, *this, next_turn.data());
    case 2:
      return launch(queue, train_kernel<2>, shape, *this, next_turn.data());
    case 3:
      return launch(queue, train_kernel<3>, shape, *this, next_turn.data());
    default:
      return launch_wide(queue, *this, warps, next_turn.data());
  }
}

template struct GpuForEach<SumUnitVectors>;

}  // namespace tare::kernels
