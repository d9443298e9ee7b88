// Exact solves on the CPU. Conjugate gradients are in refine.cpp.

#include <algorithm>

#include "als/als.hpp"
#include "als/row_solvers.hpp"
#include "runtime/simd.hpp"

namespace tare::kernels {
namespace {

struct OneThread {
  static constexpr int kGroups = 1;
  static constexpr int kLanes = 1;
  int group() const { return 0; }
  int lane() const { return 0; }
  void synchronise() const {}
};

constexpr int kChunk = 64;  // Entries whose factors stay in the cache while the tiles are summed.

// a += sum of scaled[e] y[e]', on the tiles of 4 x 16 that touch the upper triangle.
template <int Lanes>
void add_outer_products(const NormalEquations& a, const float* scaled, const float* const* y,
                        int count, int stride) {
  constexpr int kRows = 4;
  constexpr int kVectors = kWidestLanes / Lanes;
  for (int i = 0; i < a.factor_size; i += kRows) {
    for (int k = i / kWidestLanes * kWidestLanes; k < stride; k += kWidestLanes) {
      Floats<Lanes> tile[kRows * kVectors] = {};
      for (int e = 0; e < count; ++e) {
#pragma GCC unroll 16
        for (int t = 0; t < kRows * kVectors; ++t) {
          tile[t] +=
              scaled[e * stride + i + t / kVectors] * load<Lanes>(y[e] + k + t % kVectors * Lanes);
        }
      }
#pragma GCC unroll 16
      for (int t = 0; t < kRows * kVectors; ++t) {
        float* sums = a.row(i + t / kVectors) + k + t % kVectors * Lanes;
        store(sums, load<Lanes>(sums) + tile[t]);
      }
    }
  }
}

// `scratch` holds (kChunk + 2) x stride floats.
template <int Lanes>
void build_equations(const RowProblems& problems, Index row, const NormalEquations& a,
                     float* scratch) {
  const WeightedRows& entries = problems.entries;
  const int stride = problems.stride();
  for (int i = 0; i < a.factor_size; ++i) {
    std::fill_n(a.row(i), a.stride, 0.0F);
    if (!problems.background.empty())
      std::copy_n(&problems.background[i * stride], stride, a.row(i));
  }
  float* coupling = scratch;
  float* right = scratch + stride;
  float* scaled = scratch + 2 * stride;
  std::fill_n(scratch, 2 * stride, 0.0F);
  RowTotals totals{};
  for (Index first = entries.offsets[row]; first < entries.offsets[row + 1]; first += kChunk) {
    const int count = static_cast<int>(std::min<Index>(kChunk, entries.offsets[row + 1] - first));
    const float* y[kChunk];
    for (int e = 0; e < count; ++e) {
      y[e] = problems.fixed.row(entries.columns[first + e]);
      const float weight = entries.weight(first + e);
      const float pull = weight * problems.target(first + e, entries.columns[first + e]);
      totals = totals + RowTotals{weight, pull};
      for (int k = 0; k < stride; k += Lanes) {
        const Floats<Lanes> factor = load<Lanes>(y[e] + k);
        store(scaled + e * stride + k, (weight - problems.alpha) * factor);
        store(coupling + k, load<Lanes>(coupling + k) + weight * factor);
        store(right + k, load<Lanes>(right + k) + pull * factor);
      }
    }
    add_outer_products<Lanes>(a, scaled, y, count, stride);
  }
  for (int i = 0; i <= a.bias(); ++i) {
    a.row(i)[a.bias()] = i == a.bias() ? totals.weight : coupling[i];
    a.row(i)[a.right()] = i == a.bias() ? totals.target : right[i];
  }
}

// Calls `solve(lanes, row, scratch)` on every row. Long rows go first, each as a task of its own;
// the others keep their natural order, so that their entries and factors stream from memory.
template <class Solve>
void for_each_row(Queue& queue, const RowProblems& problems, const RowOrder& order,
                  Index scratch_floats, const Solve& solve) {
  constexpr Index kLongRow = 2048;
  constexpr Index kRowsPerTask = 32;
  const Span<const Index> offsets = problems.entries.offsets;
  const Index rows = problems.entries.rows();
  const Index long_rows = order.count_longer_than(kLongRow);
  const Index tasks = long_rows + ceil_div(rows, kRowsPerTask);
  const int workers = static_cast<int>(std::min<Index>(queue.threads(), tasks));
  const Buffer<float> scratch(queue, workers * scratch_floats);
  parallel_tasks(workers, tasks, [&](Index task, int worker) {
    const bool alone = task < long_rows;
    const Index first = alone ? order.rows[task] : (task - long_rows) * kRowsPerTask;
    const Index last = alone ? first + 1 : std::min(first + kRowsPerTask, rows);
    with_simd(queue, [&](auto lanes) {
      for (Index row = first; row < last; ++row) {
        if (alone || offsets[row + 1] - offsets[row] <= kLongRow) {
          solve(lanes, row, &scratch[worker * scratch_floats]);
        }
      }
    });
  });
}

// One worker's floats.
Index solving_floats(Index unknowns, Index stride) {
  return (unknowns + 1 + kChunk + 2) * (stride + kWidestLanes);
}

}  // namespace

Index MeasureWorkspace::on_cpu(Queue& queue) const {
  return exact ? Index{sizeof(float)} * queue.threads() * solving_floats(stride, stride) : 0;
}

void SolveRows::on_cpu(Queue& queue) const {
  const int size = NormalEquations::factor_size_of(problems);
  const int stride = problems.stride() + kWidestLanes;
  const Index matrix_floats = Index{size + 1} * stride;
  const Index scratch_floats = solving_floats(size, problems.stride());
  for_each_row(queue, problems, *order, scratch_floats, [&](auto lanes, Index row, float* scratch) {
    const NormalEquations equations{scratch, size, stride};
    build_equations<lanes>(problems, row, equations, scratch + matrix_floats);
    solve_row(OneThread{}, equations, problems, row);
  });
}

}  // namespace tare::kernels
