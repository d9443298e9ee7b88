// The sparse product. A thread sums a few columns of one run of a row's entries, in their order, so
// the bits depend on the matrix alone. Neighbouring threads take neighbouring columns, and so
// gather a row of the dense matrix together.
//
// The entries are cut into chunks of one length, regardless of rows. A row's head is its first
// `length` entries and on to the next cut, which is all of most rows. Each further chunk is a tail.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "device/warp.cuh"
#include "runtime/buffer.hpp"
#include "runtime/products.hpp"

namespace tare::kernels {
namespace {

constexpr int kMatrixThreads = 256;

struct Chunks {
  Index length;
  MatrixSpan<float> tail_sums;  ///< A row for each chunk.
  Span<Index> long_rows;        ///< For each chunk, the row whose first tail it is, or -1.
  int lane_bits;                ///< 2^lane_bits threads share a run.

  /// `length` is a power of two.
  __device__ Index end_of_head(Index begin) const { return (begin + 2 * length - 1) & -length; }
  __device__ Index task() const { return global_thread() >> lane_bits; }
  __device__ int lanes() const { return 1 << lane_bits; }
  __device__ int lane() const { return static_cast<int>(threadIdx.x) & (lanes() - 1); }
};

using kernels::add_scaled;
__device__ void add_scaled(float scale, float x, float& y) { y += scale * x; }

// `Strip` is float4, or float where a row is not aligned for that.
template <class Strip>
__device__ void sum_run(const SparseProduct& job, const Chunks& chunks, Index begin, Index end,
                        float* out) {
  constexpr int kWidth = std::is_same_v<Strip, float4> ? 4 : 1;
  constexpr int kInFlight = 4;  // Gathers that a thread starts before it uses the first.
  const std::int32_t* columns = job.left.columns.data() + begin;
  const float* values = job.left.values.data() + begin;
  const int count = static_cast<int>(end - begin);
  for (Index k = chunks.lane() * kWidth; k < job.out.columns; k += chunks.lanes() * kWidth) {
    const auto gather = [&](int e) {
      return *reinterpret_cast<const Strip*>(&job.right(columns[e], k));
    };
    Strip sum{};
    int e = 0;
    for (; e + kInFlight <= count; e += kInFlight) {
      Strip strips[kInFlight];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) strips[i] = gather(e + i);
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) add_scaled(values[e + i], strips[i], sum);
    }
    for (; e < count; ++e) add_scaled(values[e], gather(e), sum);
    *reinterpret_cast<Strip*>(out + k) = sum;
  }
}

// The chunks come first, as tails are the longest runs. Then comes the head of each row.
template <class Strip>
__global__ void __launch_bounds__(kMatrixThreads, 4)
    sum_runs_kernel(const SparseProduct job, const Chunks chunks) {
  const Span<const Index> offsets = job.left.offsets;
  const Index task = chunks.task();
  Index row = task - chunks.long_rows.size();
  if (row >= job.out.rows) return;
  Index begin = 0;
  Index limit = 0;
  float* out = nullptr;
  if (row >= 0) {
    begin = offsets[row];
    limit = chunks.end_of_head(begin);
    out = job.out.row(row);
  } else {
    begin = task * chunks.length;
    row = count_at_most(offsets, begin) - 1;
    const bool in_a_row = row >= 0 && row < job.out.rows;
    const Index first_tail = in_a_row ? chunks.end_of_head(offsets[row]) : begin + 1;
    if (chunks.lane() == 0) chunks.long_rows[task] = begin == first_tail ? row : -1;
    if (begin < first_tail) return;
    limit = begin + chunks.length;
    out = chunks.tail_sums.row(task);
  }
  sum_run<Strip>(job, chunks, begin, std::min(limit, offsets[row + 1]), out);
}

__global__ void __launch_bounds__(kMatrixThreads)
    add_tails_kernel(const SparseProduct job, const Chunks chunks) {
  const Index first = chunks.task();
  const Index row = first < chunks.long_rows.size() ? chunks.long_rows[first] : -1;
  if (row < 0) return;
  const Index end = ceil_div(job.left.offsets[row + 1], chunks.length);
  for (Index k = chunks.lane(); k < job.out.columns; k += chunks.lanes()) {
    double total = job.out(row, k);
#pragma unroll 16
    for (Index tail = first; tail < end; ++tail) total += chunks.tail_sums(tail, k);
    job.out(row, k) = static_cast<float>(total);
  }
}

bool has_aligned_quads(MatrixSpan<const float> matrix) {
  return matrix.columns % 4 == 0 && matrix.stride % 4 == 0 &&
         reinterpret_cast<std::uintptr_t>(matrix.data) % sizeof(float4) == 0;
}

void launch_tasks(Queue& queue, void (*kernel)(SparseProduct, Chunks), const SparseProduct& job,
                  Chunks chunks, Index tasks, Index strips) {
  chunks.lane_bits =
      std::bit_width(static_cast<unsigned>(std::min<Index>(strips, kMatrixThreads) - 1));
  const auto blocks = static_cast<unsigned>(ceil_div(tasks << chunks.lane_bits, kMatrixThreads));
  if (blocks > 0) launch(queue, kernel, {blocks, kMatrixThreads}, job, chunks);
}

}  // namespace

void SparseProduct::on_gpu(Queue& queue) const {
  if (out.rows == 0 || out.columns == 0) return;
  // The tails' sums take at most 2 bytes an entry.
  constexpr Index kShortestChunk = 128;
  const auto length = static_cast<Index>(
      std::bit_ceil(static_cast<std::uint64_t>(std::max(kShortestChunk, 2 * out.columns))));
  const Index count = left.columns.size() > length ? ceil_div(left.columns.size(), length) : 0;
  const Buffer<float> tail_sums(queue, count * out.columns);
  const Buffer<Index> long_rows(queue, count);
  const Chunks chunks{length, as_matrix(tail_sums, out.columns), long_rows};
  if (has_aligned_quads(right) && has_aligned_quads(out)) {
    launch_tasks(queue, sum_runs_kernel<float4>, *this, chunks, count + out.rows, out.columns / 4);
  } else {
    launch_tasks(queue, sum_runs_kernel<float>, *this, chunks, count + out.rows, out.columns);
  }
  launch_tasks(queue, add_tails_kernel, *this, chunks, count, out.columns);
}

}  // namespace tare::kernels
