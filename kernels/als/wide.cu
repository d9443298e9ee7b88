// Matrix-free conjugate gradients at ranks whose vectors do not fit in a warp's registers.
//
// A block takes a row, and each thread owns every kWideThreads-th quad of the solver's vectors. M p
// goes in chunks of entries: warps take the dot products y.p, then threads add up the scaled y.

#include "als/launches.cuh"
#include "als/row_solvers.hpp"
#include "device/elementwise.cuh"
#include "device/slice.cuh"

namespace tare::kernels {
namespace {

constexpr int kWideThreads = 128;
constexpr int kChunk = 16;  // Few enough that the second read of their factors hits the cache.
constexpr int kWorkVectors = 4;

class WideRow {
 public:
  __device__ WideRow(const RowProblems& problems, Index row)
      : problems_(problems),
        quads_(problems.stride() / 4),
        begin_(problems.entries.offsets[row]),
        end_(problems.entries.offsets[row + 1]) {}

  __device__ RowTotals start(const float4* x, float4* q, float4* s) const {
    for_own_quads([&](int k) { s[k] = {}; });
    return block_sum<kWideThreads>(pass(x, q, s));
  }

  __device__ void multiply(const float4* p, float4* q) const { pass(p, q, nullptr); }

  __device__ float dot(const float4* u, const float4* v) const {
    float sum = 0;
    for_own_quads([&](int k) { sum += kernels::dot(u[k], v[k]); });
    return block_sum<kWideThreads>(sum);
  }

  __device__ void combine(float4* out, float a, const float4* u, float b, const float4* v) const {
    for_own_quads([&](int k) {
      float4 sum{};
      add_scaled(a, u[k], sum);
      add_scaled(b, v[k], sum);
      out[k] = sum;
    });
  }

 private:
  // A thread owns few quads, and unrolling these loops only makes the kernel spill.
  template <class Body>
  __device__ void for_own_quads(const Body& body) const {
#pragma unroll 1
    for (auto k = static_cast<int>(threadIdx.x); k < quads_; k += kWideThreads) body(k);
  }

  __device__ const float4* fixed_factor(Index entry) const {
    return reinterpret_cast<const float4*>(problems_.fixed.row(problems_.entries.columns[entry]));
  }

  __device__ void multiply_background(const float4* p, float4* q) const {
    const auto* direction = reinterpret_cast<const float*>(p);
    const auto* matrix = reinterpret_cast<const float4*>(problems_.background.data());
    if (problems_.background_is_diagonal()) {
      return for_own_quads([&](int k) { q[k] = matrix[k] * p[k]; });
    }
    const int rows = problems_.background.empty() ? 0 : problems_.stride();
    for_own_quads([&](int k) {
      float4 sum{};
      for (int j = 0; j < rows; ++j) add_scaled(direction[j], matrix[j * quads_ + k], sum);
      q[k] = sum;
    });
  }

  // With `s`, this is the starting pass. Returns this thread's share of the totals.
  __device__ RowTotals pass(const float4* p, float4* q, float4* s) const {
    __shared__ float scales[kChunk];
    __syncthreads();  // Every thread reads all of p.
    multiply_background(p, q);
    RowTotals totals{};
    for (Index first = begin_; first < end_; first += kChunk) {
      const int count = end_ - first < kChunk ? static_cast<int>(end_ - first) : kChunk;
      for (int e = warp_index(); e < count; e += kWideThreads / kWarpSize) {
        const float4* y = fixed_factor(first + e);
        float product = 0;
#pragma unroll 2
        for (int k = lane_index(); k < quads_; k += kWarpSize) product += kernels::dot(y[k], p[k]);
        product = group_sum(product);
        if (lane_index() != 0) continue;
        const float weight = problems_.entries.weight(first + e);
        const std::int32_t column = problems_.entries.columns[first + e];
        const float pull = s == nullptr ? 0 : weight * problems_.target(first + e, column);
        scales[e] = (weight - problems_.alpha) * product - pull;
        totals = totals + RowTotals{weight, pull};
      }
      __syncthreads();
      for_own_quads([&](int k) {
        float4 product{};
        float4 coupling{};
        for (int e = 0; e < count; ++e) {
          const float4 y = fixed_factor(first + e)[k];
          add_scaled(scales[e], y, product);
          if (s != nullptr) add_scaled(problems_.entries.weight(first + e), y, coupling);
        }
        q[k] = q[k] + product;
        if (s != nullptr) s[k] = s[k] + coupling;
      });
      __syncthreads();
    }
    return totals;
  }

  const RowProblems& problems_;
  int quads_;
  Index begin_;
  Index end_;
};

__global__ void __launch_bounds__(kWideThreads)
    wide_kernel(const RowProblems problems, Span<const Position> rows, int steps,
                float4* workspace) {
  const int quads = problems.stride() / 4;
  float4* work = workspace + Index{blockIdx.x} * kWorkVectors * quads;
  for (Index slot = blockIdx.x; slot < rows.size(); slot += gridDim.x) {
    const Index row = rows[slot];
    const WideRow system(problems, row);
    RowVectors<float4*> vectors{reinterpret_cast<float4*>(problems.factors.row(row)), work,
                                work + quads, work + 2 * quads, work + 3 * quads};
    const float bias = refine_row(system, vectors, problems, row, steps);
    if (threadIdx.x == 0 && !problems.biases.empty()) problems.biases[row] = bias;
  }
}

}  // namespace

Index wide_workspace(const Queue& queue, Index stride) {
  const Index blocks = strided_blocks(queue, kMostSortedRows, 1);
  return blocks * kWorkVectors * stride * Index{sizeof(float)};
}

void refine_wide(Queue& queue, const RefineRows& job) {
  const unsigned blocks = strided_blocks(queue, job.order->rows.size(), 1);
  const Buffer<float4> workspace(queue, Index{blocks} * kWorkVectors * job.problems.stride() / 4);
  launch(queue, wide_kernel, {blocks, kWideThreads}, job.problems, job.order->rows, job.steps,
         workspace.data());
}

}  // namespace tare::kernels
