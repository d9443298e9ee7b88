#pragma once

// What the two GPU products share. Block (x, y) takes a tile of rows and slice y of the columns. It
// adds its sums to cells that no other block touches, so results repeat exactly without atomics.

#include <algorithm>

#include "device/elementwise.cuh"
#include "gaussian/gaussian.hpp"

namespace tare::kernels {

inline constexpr int kProductThreads = 128;

/// Vectors multiplied in one pass over K, if there is more than one. The exponentials set the pace,
/// so these cost little more than one does.
inline constexpr int kVectorsPerPass = 7;

/// for_each(), for a body that exists only on the GPU.
template <class Body>
void launch_for_each(Queue& queue, Index count, const Body& body) {
  GpuForEach<Body>::launch_on(queue, count, body);
}

/// The sums of one pass, by slice, vector and listed row.
struct PartialSums {
  double* cells;
  Index rows;
  int vectors;
  int slices;
  Index slice_columns;

  __device__ double& at(Index slice, int vector, Index row) const {
    return cells[(slice * vectors + vector) * rows + row];
  }

  /// Adds up the sums that a group of `Lanes` lanes holds for one row, and clears them.
  template <int Lanes, int Vectors>
  __device__ void flush(Index row, float (&sums)[Vectors]) const {
#pragma unroll
    for (int m = 0; m < Vectors; ++m) {
      const float sum = group_sum<Lanes>(sums[m]);
      if (lane_index() % Lanes == 0 && row < rows) at(blockIdx.y, m, row) += sum;
      sums[m] = 0;
    }
  }
};

/// Element `column` of a vector; 0 past either edge.
__device__ inline float vector_value(MatrixSpan<const double> vectors, Index column, Index vector) {
  const bool inside = column < vectors.rows && vector < vectors.columns;
  return inside ? static_cast<float>(vectors(column, vector)) : 0;
}

struct GatherSums {
  GaussianProduct product;
  PartialSums sums;
  Index first_vector;

  __device__ void operator()(Index i) const {
    const Index row = product.rows[i];
    const double factor = product.near ? std::exp2(double{product.left.offsets[row]}) : 1;
    for (int m = 0; m < sums.vectors && first_vector + m < product.out.columns; ++m) {
      double total = 0;
      for (int slice = 0; slice < sums.slices; ++slice) total += sums.at(slice, m, i);
      product.out(row, first_vector + m) = factor * total;
    }
  }
};

/// Calls `launch_pass(blocks, sums, first_vector)` for each group of `vectors` vectors, and gathers
/// its sums into the result. Slices are whole multiples of `tile_columns`.
template <class Launch>
void for_each_pass(Queue& queue, const GaussianProduct& product, int vectors, Index tile_rows,
                   Index tile_columns, const Launch& launch_pass) {
  // Many waves of blocks, so that the last, partial one costs little.
  constexpr Index kBlocksPerMultiprocessor = 64;
  constexpr Index kShortestSlice = 512;
  const Index rows = product.rows.size();
  const Index columns = product.vectors.rows;
  const Index tiles = ceil_div(rows, tile_rows);
  const Index wanted = ceil_div(kBlocksPerMultiprocessor * queue.gpu().multiprocessors, tiles);
  const Index slice = round_up(std::max(ceil_div(columns, wanted), kShortestSlice), tile_columns);
  const auto slices = static_cast<int>(ceil_div(columns, slice));
  const Buffer<double> cells(queue, slices * vectors * rows);
  const PartialSums sums{cells.data(), rows, vectors, slices, slice};
  for (Index first = 0; first < product.vectors.columns; first += vectors) {
    zero(queue, cells);
    launch_pass(dim3(static_cast<unsigned>(tiles), static_cast<unsigned>(slices)), sums, first);
    launch_for_each(queue, rows, GatherSums{product, sums, first});
  }
}

/// For near rows, on a GPU that has tensor cores. Defined in tensor.cu.
void multiply_on_tensor_cores(Queue& queue, const GaussianProduct& product);

}  // namespace tare::kernels
