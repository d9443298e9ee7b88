// A warp sums a short row and a block a long one. Groups of 16 lanes take the entries in turn, each
// reading a strip of 64 floats; a wider table takes one layer of the grid for each strip.

#include "device/elementwise.cuh"
#include "pooling/pooling.hpp"

namespace tare::kernels {
namespace {

constexpr int kSetLanes = 16;
constexpr int kStrip = 4 * kSetLanes;
constexpr int kInFlight = 4;  // Entries that a group gathers before it adds the first.
constexpr int kRowsPerBlock = 4;
constexpr int kWarpsForLongSet = 16;
constexpr Index kLongSet = 1024;

template <int Warps>
constexpr int kPoolThreads = (Warps == 1 ? kRowsPerBlock : Warps) * kWarpSize;

template <int Warps>
__global__ void __launch_bounds__(kPoolThreads<Warps>)
    pool_kernel(const PoolRows job, Span<const Position> rows) {
  constexpr int kGroups = Warps * kWarpSize / kSetLanes;
  const Index slot = global_thread() / (Warps * kWarpSize);
  if (slot >= rows.size()) return;
  const Index row = rows[slot];
  const int lane = static_cast<int>(threadIdx.x) % kSetLanes;
  const int group = static_cast<int>(threadIdx.x) / kSetLanes % kGroups;
  const int column = static_cast<int>(blockIdx.y) * kStrip + 4 * lane;
  const bool inside = column < job.out.stride;
  const Index begin = job.sets.offsets[row];
  const Index end = inside ? job.sets.offsets[row + 1] : begin;

  float4 sum{};
  for (Index first = begin + group; first < end; first += kInFlight * kGroups) {
    float4 quads[kInFlight] = {};
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) {
      const Index e = first + k * kGroups;
      if (e >= end || job.repeats(e, begin)) continue;
      quads[k] = *reinterpret_cast<const float4*>(job.table.row(job.sets.columns[e]) + column);
    }
    sum = sum + ((quads[0] + quads[1]) + (quads[2] + quads[3]));
  }
  sum = {across_groups_sum<kSetLanes>(sum.x), across_groups_sum<kSetLanes>(sum.y),
         across_groups_sum<kSetLanes>(sum.z), across_groups_sum<kSetLanes>(sum.w)};
  if constexpr (Warps > 1) {
    __shared__ float4 partials[Warps][kSetLanes];
    if (lane_index() < kSetLanes) partials[warp_index()][lane] = sum;
    __syncthreads();
    for (int warp = 1; group == 0 && warp < Warps; ++warp) sum = sum + partials[warp][lane];
  }
  if (group != 0 || !inside) return;
  float4 scaled{};
  add_scaled(job.scale(row), sum, scaled);
  *reinterpret_cast<float4*>(job.out.row(row) + column) = scaled;
}

template <int Warps>
void launch_rows(Queue& queue, const PoolRows& job, Span<const Position> rows) {
  if (rows.empty()) return;
  const dim3 blocks{
      static_cast<unsigned>(ceil_div(rows.size() * Warps * kWarpSize, kPoolThreads<Warps>)),
      static_cast<unsigned>(ceil_div(job.out.stride, kStrip))};
  launch(queue, pool_kernel<Warps>, {blocks, kPoolThreads<Warps>}, job, rows);
}

}  // namespace

void PoolRows::on_gpu(Queue& queue) const {
  const Span<const Position> rows = order->rows;
  const Index long_rows = order->count_longer_than(kLongSet);
  launch_rows<kWarpsForLongSet>(queue, *this, rows.subspan(0, long_rows));
  launch_rows<1>(queue, *this, rows.subspan(long_rows, rows.size() - long_rows));
}

void ListEntryRows::on_gpu(Queue& queue) const { for_each(queue, rows.size(), *this); }

template struct GpuForEach<ScaleBySetSize>;
template struct GpuForEach<ScaleRows>;
template struct GpuForEach<SubtractFrom>;

}  // namespace tare::kernels
