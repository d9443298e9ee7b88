// Conjugate gradients without the row's matrix. A warp gathers the row's fixed factors into shared
// memory: once if they fit, and otherwise a stage at a time in every step.
//
// A group of Width / 8 lanes holds one whole vector, 8 floats a lane. Every group keeps its own
// copy of the solver's vectors and takes a share of the entries, so only M p is summed across them.

#include <algorithm>
#include <cstdint>

#include "als/launches.cuh"
#include "als/row_solvers.hpp"
#include "device/slice.cuh"

namespace tare::kernels {
namespace {

constexpr int kMostRowsPerBlock = 4;  // When a warp takes a row.
constexpr int kWarpsForLongRow = 6;   // When a block does.
constexpr Index kLongestForAWarp = 1024;
constexpr int kStageStep = 8;  // A stage holds a multiple of this many entries.

// Each entry has its factor, and a quad with c - alpha, c and c t.
constexpr int quads_per_entry(int width) { return width / 4 + 1; }

template <int Width, int Warps>
class MatrixFreeRow {
 public:
  static constexpr int kLanes = Width / 8;
  static constexpr int kWarpGroups = kWarpSize / kLanes;
  static constexpr int kGroups = Warps * kWarpGroups;

  /// `exchange` is Width floats of shared memory for each warp of the block. Dynamic shared memory
  /// holds a stage of `capacity` entries for each.
  __device__ MatrixFreeRow(const RowProblems& problems, Index row, float4 (*exchange)[Width / 4],
                           int capacity)
      : problems_(problems),
        begin_(problems.entries.offsets[row]),
        length_(problems.entries.offsets[row + 1] - begin_),
        capacity_(capacity),
        exchange_(exchange),
        terms_(dynamic_shared<float4>() + warp_index() * capacity * quads_per_entry(Width)),
        factors_(terms_ + capacity + lane_index()) {}

  __device__ static int lane() { return static_cast<int>(threadIdx.x) % kLanes; }
  __device__ static int group() { return static_cast<int>(threadIdx.x) / kLanes % kGroups; }

  __device__ Slice load(const float* vector) const {
    return load_slice<kLanes>(vector, problems_.stride());
  }

  __device__ void store(float* vector, const Slice& slice) const {
    store_slice<kLanes>(vector, problems_.stride(), slice);
  }

  __device__ RowTotals start(const Slice& x, Slice& q, Slice& s) const {
    s = {};
    const RowTotals totals = pass<true>(x, q, s);
    if (problems_.biases.empty()) return {};
    s = sum_over_groups(s);
    if constexpr (Warps > 1) return block_sum<Warps * kWarpSize>(totals);
    return group_sum(totals);
  }

  __device__ void multiply(const Slice& p, Slice& q) const {
    Slice unused{};
    pass<false>(p, q, unused);
  }

  __device__ static float dot(const Slice& u, const Slice& v) {
    return group_sum<kLanes>(kernels::dot(u, v));
  }

  __device__ static void combine(Slice& out, float a, const Slice& u, float b, const Slice& v) {
    Slice sum{};
    add_scaled(a, u, sum);
    add_scaled(b, v, sum);
    out = sum;
  }

 private:
  // The entries whose dot products a group takes side by side, to hide the shuffles' latency.
  static constexpr int kTogether = kWarpGroups == 1 ? 4 : kStageStep / kWarpGroups;

  __device__ void publish(const Slice& slice) const {
    if (lane_index() >= kLanes) return;
    exchange_[warp_index()][lane()] = slice.low;
    exchange_[warp_index()][kLanes + lane()] = slice.high;
  }

  __device__ Slice sum_over_groups(const Slice& part) const {
    Slice sum = across_groups_sum<kLanes>(part);
    if constexpr (Warps > 1) {
      __syncwarp();  // Other lanes may still be reading the direction.
      publish(sum);
      __syncthreads();
      sum = {};
      for (int warp = 0; warp < Warps; ++warp) {
        sum = sum + Slice{exchange_[warp][lane()], exchange_[warp][kLanes + lane()]};
      }
      __syncthreads();
    }
    return sum;
  }

  // This group's share of B p.
  __device__ Slice background_share(const Slice& p) const {
    Slice q{};
    if (problems_.background.empty()) return q;
    if (problems_.background_is_diagonal()) {
      const Slice diagonal = load(problems_.background.data());
      return group() == 0 ? Slice{diagonal.low * p.low, diagonal.high * p.high} : q;
    }
    __syncwarp();
    publish(p);
    __syncwarp();
    const auto* direction = reinterpret_cast<const float*>(exchange_[warp_index()]);
#pragma unroll 4
    for (int j = group(); j < problems_.stride(); j += kGroups) {
      add_scaled(direction[j], load(&problems_.background[j * problems_.stride()]), q);
    }
    return q;
  }

  // A lane reads only the quads that it copied, so they lie in the order of the lanes.
  __device__ float4* staged(int entry_of_first_group) const {
    return factors_ + entry_of_first_group * (Width / 4);
  }

  __device__ void copy_factor(float4* to, std::int32_t column) const {
    const auto* from = reinterpret_cast<const float4*>(
        source_ + std::uint64_t{static_cast<unsigned>(column)} * (4U * problems_.stride()));
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (4 * (half * kLanes + lane()) < problems_.stride()) {
        copy_async<16>(to + half * kWarpSize, from + half * kLanes);
      } else {
        to[half * kWarpSize] = {};
      }
    }
  }

  // Fills the stage, up to a whole step with the last entry at no weight. Returns this lane's share
  // of the totals.
  template <bool Start>
  __device__ RowTotals gather(Index first, int count) const {
    RowTotals totals{};
    __syncwarp();  // Other lanes may still be reading the terms.
    for (int base = 0; base < count; base += kWarpSize) {
      const int e = base + lane_index();
      const Index entry = first + (e < count ? e : count - 1);
      const std::int32_t column = problems_.entries.columns[entry];
      const float weight = problems_.entries.weight(entry);
      const float target = Start ? problems_.target(entry, column) : 0;
#pragma unroll 1
      for (int step = 0; step < kWarpSize && base + step < count; step += kStageStep) {
#pragma unroll
        for (int i = 0; i < kStageStep; i += kWarpGroups) {
          copy_factor(staged(base + step + i),
                      __shfl_sync(kAllLanes, column, step + i + lane_index() / kLanes));
        }
      }
      const float4 terms =
          e < count ? float4{weight - problems_.alpha, weight, weight * target, 0} : float4{};
      if (e < capacity_) terms_[e] = terms;
      totals = totals + RowTotals{terms.y, terms.z};
    }
    commit_copies();
    await_copies<0>();
    __syncwarp();
    return totals;
  }

  template <bool Start>
  __device__ void add_staged(int count, const Slice& p, Slice& q, Slice& s) const {
    const float4* terms = terms_ + lane_index() / kLanes;
#pragma unroll 1
    for (int first = 0; first < count; first += kTogether * kWarpGroups) {
      Slice y[kTogether];
      float products[kTogether];
#pragma unroll
      for (int e = 0; e < kTogether; ++e) {
        const float4* quads = staged(first + e * kWarpGroups);
        y[e] = {quads[0], quads[kWarpSize]};
        products[e] = dot(y[e], p);
      }
#pragma unroll
      for (int e = 0; e < kTogether; ++e) {
        const float4& term = terms[first + e * kWarpGroups];
        add_scaled(term.x * products[e] - (Start ? term.z : 0), y[e], q);
        if constexpr (Start) add_scaled(term.y, y[e], s);
      }
    }
  }

  // Leaves `s` as this group's share, and returns this lane's share of the totals.
  template <bool Start>
  __device__ RowTotals pass(const Slice& p, Slice& q, Slice& s) const {
    q = background_share(p);
    RowTotals totals{};
    const bool still_staged = !Start && length_ <= Warps * capacity_;
    for (Index first = warp_index() % Warps * capacity_; first < length_;
         first += Warps * capacity_) {
      const int count = length_ - first < capacity_ ? static_cast<int>(length_ - first) : capacity_;
      if (!still_staged) totals = totals + gather<Start>(begin_ + first, count);
      add_staged<Start>(count, p, q, s);
    }
    q = sum_over_groups(q);
    return totals;
  }

  const RowProblems& problems_;
  Index begin_;
  Index length_;
  int capacity_;
  float4 (*exchange_)[Width / 4];
  float4* terms_;
  float4* factors_;
  const char* source_ = reinterpret_cast<const char*>(problems_.fixed.data + 4 * lane());
};

template <int Warps>
constexpr int kMostWarps = Warps == 1 ? kMostRowsPerBlock : Warps;

template <int Width, int Warps>
__global__ void __launch_bounds__(kMostWarps<Warps>* kWarpSize, Warps > 1     ? 2
                                                                : Width == 32 ? 5
                                                                              : 4)
    matrix_free_kernel(const RowProblems problems, Span<const Position> rows, int steps,
                       int capacity) {
  __shared__ float4 exchange[kMostWarps<Warps>][Width / 4];
  const Index slot = global_thread() / (Warps * kWarpSize);
  if (slot >= rows.size()) return;
  const Index row = rows[slot];
  const MatrixFreeRow<Width, Warps> system(problems, row, exchange, capacity);
  RowVectors<Slice> vectors{.x = system.load(problems.factors.row(row))};
  const float bias = refine_row(system, vectors, problems, row, steps);
  if (system.group() != 0) return;
  system.store(problems.factors.row(row), vectors.x);
  if (system.lane() == 0 && !problems.biases.empty()) problems.biases[row] = bias;
}

// Shared memory decides how many warps run, so each range of lengths has a launch with its own size
// of stage.
template <int Width>
void launch_rows(Queue& queue, const RefineRows& job, Index first) {
  constexpr int kLargestStage = 32 << 10;
  constexpr int kMostStaged = std::min(kLargestStage / (4 * Width), 64);
  // A block's stages fit in the 64 KiB of the oldest cards.
  constexpr int kRefilled = 2048 / Width;
  const RowOrder& order = *job.order;
  const auto launch_until = [&](Index end, auto row_warps, int capacity) {
    if (end <= first) return;
    const int stage_bytes = capacity * quads_per_entry(Width) * static_cast<int>(sizeof(float4));
    const int warps =
        std::clamp<int>(kLargestStage / stage_bytes, row_warps, kMostWarps<row_warps>);
    launch(
        queue, matrix_free_kernel<Width, row_warps>,
        {static_cast<unsigned>(ceil_div((end - first) * row_warps, warps)),
         static_cast<unsigned>(warps * kWarpSize), static_cast<std::size_t>(warps * stage_bytes)},
        job.problems, order.rows.subspan(first, end - first), job.steps, capacity);
    first = end;
  };
  constexpr std::integral_constant<int, 1> kOneWarp;
  launch_until(order.count_longer_than(kLongestForAWarp),
               std::integral_constant<int, kWarpsForLongRow>{}, kRefilled);
  launch_until(order.count_longer_than(kMostStaged), kOneWarp, kRefilled);
  for (int capacity = kMostStaged; capacity > kStageStep;) {
    const int next = capacity - (capacity > 32 ? 2 : 1) * kStageStep;
    launch_until(order.count_longer_than(next), kOneWarp, capacity);
    capacity = next;
  }
  launch_until(order.rows.size(), kOneWarp, kStageStep);
}

}  // namespace

void refine_matrix_free(Queue& queue, const RefineRows& job, Index first) {
  with_width<kWidestInRegisters>(job.problems.stride(), [&](auto width) {
    launch_rows<decltype(width)::value>(queue, job, first);
  });
}

}  // namespace tare::kernels
