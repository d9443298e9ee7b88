// Exact solves. A block builds a row's normal equations in float and eliminates them in place: in
// shared memory if they fit, and otherwise in a workspace.

#include <algorithm>

#include "als/launches.cuh"
#include "als/row_solvers.hpp"
#include "device/elementwise.cuh"

namespace tare::kernels {
namespace {

constexpr std::size_t kWorkspaceBytes = 1 << 30;

struct ExactBlock {
  static constexpr int kGroups = 4;
  static constexpr int kLanes = kWarpSize;
  static constexpr int kThreads = kGroups * kLanes;
  __device__ int group() const { return warp_index(); }
  __device__ int lane() const { return lane_index(); }
  __device__ void synchronise() const { __syncthreads(); }
};

// Sums the 4 x 4 tile at (i, k) over the row's entries. The last tile column, at the bias, holds s
// and the right side: it takes (c, c t) in place of four elements of (c - alpha) y.
__device__ void build_tile(const RowProblems& problems, Index row, const NormalEquations& a, int i,
                           int k) {
  const auto quad = [](const float* at) { return *reinterpret_cast<const float4*>(at); };
  float4 tile[4] = {};
#pragma unroll 4
  for (Index entry = problems.entries.offsets[row]; entry < problems.entries.offsets[row + 1];
       ++entry) {
    const std::int32_t column = problems.entries.columns[entry];
    const float* y = problems.fixed.row(column);
    const float weight = problems.entries.weight(entry);
    const float4 left = i == a.bias() ? float4{1, 0, 0, 0} : quad(y + i);
    const float4 right =
        k == a.bias() ? float4{1, problems.target(entry, column), 0, 0} : quad(y + k);
    const float scale = k == a.bias() ? weight : weight - problems.alpha;
    add_scaled(scale * left.x, right, tile[0]);
    add_scaled(scale * left.y, right, tile[1]);
    add_scaled(scale * left.z, right, tile[2]);
    add_scaled(scale * left.w, right, tile[3]);
  }
#pragma unroll
  for (int r = 0; r < 4; ++r) {
    if (k != a.bias() && !problems.background.empty()) {
      tile[r] = tile[r] + quad(&problems.background[(i + r) * problems.stride() + k]);
    }
    *reinterpret_cast<float4*>(a.row(i + r) + k) = tile[r];
  }
}

__global__ void __launch_bounds__(ExactBlock::kThreads)
    exact_kernel(const RowProblems problems, Span<const Position> rows, float* workspace) {
  const int factor_size = NormalEquations::factor_size_of(problems);
  const int side = factor_size + 4;
  float* storage =
      workspace == nullptr ? dynamic_shared<float>() : workspace + Index{blockIdx.x} * side * side;
  const NormalEquations equations{storage, factor_size, side};
  const int tiles = side / 4;
  for (Index slot = blockIdx.x; slot < rows.size(); slot += gridDim.x) {
    // The triangle's tiles, folded into a rectangle: row i goes beside row tiles - 1 - i.
    for (int t = static_cast<int>(threadIdx.x); t < tiles * (tiles + 1) / 2;
         t += ExactBlock::kThreads) {
      const int i = t / (tiles + 1);
      const int k = t % (tiles + 1);
      const bool folded = k >= tiles - i;
      build_tile(problems, rows[slot], equations, 4 * (folded ? tiles - 1 - i : i),
                 4 * (folded ? k - 1 : i + k));
    }
    __syncthreads();
    solve_row(ExactBlock{}, equations, problems, rows[slot]);
    __syncthreads();
  }
}

}  // namespace

Index exact_workspace(const Queue& queue, Index stride) {
  const std::size_t bytes = (stride + 4) * (stride + 4) * sizeof(float);
  return bytes <= queue.gpu().shared_bytes ? 0 : static_cast<Index>(bytes);
}

void SolveRows::on_gpu(Queue& queue) const {
  const Index rows = order->rows.size();
  if (rows == 0) return;
  const Index side = NormalEquations::factor_size_of(problems) + 4;
  const std::size_t bytes = side * side * sizeof(float);
  if (bytes <= queue.gpu().shared_bytes) {
    return launch(queue, exact_kernel, {static_cast<unsigned>(rows), ExactBlock::kThreads, bytes},
                  problems, order->rows, static_cast<float*>(nullptr));
  }
  const auto room = static_cast<Index>(queue.workspace_bytes(kWorkspaceBytes) / bytes);
  const unsigned blocks = strided_blocks(queue, std::min(rows, room), 1);
  const Buffer<float> workspace(queue, blocks * side * side);
  launch(queue, exact_kernel, {blocks, ExactBlock::kThreads}, problems, order->rows,
         workspace.data());
}

}  // namespace tare::kernels
