#include "als/descend_row.hpp"
#include "als/descent.hpp"
#include "device/warp.cuh"

namespace tare::kernels {
namespace {

constexpr int kBlockThreads = 256;
constexpr Index kLongRow = 1024;  // Past this, a row gets a block in place of a warp.

template <int Threads>
struct Team {
  static constexpr int kThreads = Threads;
  __device__ static int thread() { return static_cast<int>(threadIdx.x) % Threads; }

  __device__ static void synchronise() {
    if constexpr (Threads == kWarpSize) {
      __syncwarp();
    } else {
      __syncthreads();
    }
  }

  template <class T>
  __device__ static T sum(const T& value) {
    if constexpr (Threads == kWarpSize) {
      return group_sum(value);
    } else {
      return block_sum<Threads>(value);
    }
  }
};

template <int Threads>
__global__ void __launch_bounds__(kBlockThreads)
    descend_kernel(const RowProblems problems, Span<const Position> rows, Span<float> slopes) {
  const Index slot = global_thread() / Threads;
  if (slot < rows.size()) RowDescent<Team<Threads>>(problems, rows[slot], slopes).run();
}

template <int Threads>
void launch_rows(Queue& queue, const RowProblems& problems, Span<const Position> rows,
                 Span<float> slopes) {
  if (rows.empty()) return;
  const auto blocks = static_cast<unsigned>(ceil_div(rows.size() * Threads, kBlockThreads));
  launch(queue, descend_kernel<Threads>, {blocks, kBlockThreads}, problems, rows, slopes);
}

}  // namespace

void DescendRows::on_gpu(Queue& queue) const {
  const Buffer<float> slopes(queue, problems.entries.columns.size());
  const Span<const Position> rows = order->rows;
  const Index long_rows = order->count_longer_than(kLongRow);
  launch_rows<kBlockThreads>(queue, problems, rows.subspan(0, long_rows), slopes);
  launch_rows<kWarpSize>(queue, problems, rows.subspan(long_rows, rows.size() - long_rows), slopes);
}

}  // namespace tare::kernels
