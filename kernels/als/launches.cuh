#pragma once

// The GPU kernels that gpu.cu chooses between.

#include "als/als.hpp"
#include "device/slice.cuh"

namespace tare::kernels {

inline constexpr int kWidestOnTensorCores = 128;

/// Conjugate gradients in float, with the vectors in registers, on all but the `first` longest
/// rows.
void refine_matrix_free(Queue& queue, const RefineRows& job, Index first);

/// The same past `kWidestInRegisters`, with a block for each row and the vectors in memory.
void refine_wide(Queue& queue, const RefineRows& job);

/// Builds the matrices of the `count` longest rows on tensor cores, and takes the steps on those.
void refine_on_tensor_cores(Queue& queue, const RefineRows& job, Index count);

/// The least workspaces of those two, and of `SolveRows`, in bytes.
Index wide_workspace(const Queue& queue, Index stride);
Index tensor_workspace(const MeasureWorkspace& shape);
Index exact_workspace(const Queue& queue, Index stride);

}  // namespace tare::kernels
