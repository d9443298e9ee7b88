#include <algorithm>
#include <type_traits>
#include <vector>

#include "als/als.hpp"
#include "als/row_solvers.hpp"
#include "runtime/dots.hpp"

namespace tare::kernels {
namespace {

constexpr int kPrefetchAhead = 2 * kDotBatch;  // Entries.

// Applies M without forming it. Later passes find the row's fixed factors in the cache.
template <int Lanes>
class MatrixFreeRow {
 public:
  MatrixFreeRow(const RowProblems& problems, Index row)
      : problems_(problems),
        stride_(problems.stride()),
        begin_(problems.entries.offsets[row]),
        end_(problems.entries.offsets[row + 1]) {}

  RowTotals start(const float* x, float* q, float* s) const {
    std::fill_n(s, stride_, 0.0F);
    return pass<true>(x, q, s);
  }

  void multiply(const float* p, float* q) const { pass<false>(p, q, nullptr); }

  float dot(const float* u, const float* v) const {
    Floats<Lanes> sum{};
    for (int k = 0; k < stride_; k += Lanes) sum += load<Lanes>(u + k) * load<Lanes>(v + k);
    return sum_of_lanes<Lanes>(sum);
  }

  void combine(float* out, float a, const float* u, float b, const float* v) const {
    for (int k = 0; k < stride_; k += Lanes) {
      store(out + k, a * load<Lanes>(u + k) + b * load<Lanes>(v + k));
    }
  }

 private:
  // out += sum of scales[e] * rows[e]
  void add_rows(const float* scales, const RowBatch& rows, float* __restrict__ out) const {
    for (int k = 0; k < stride_; k += Lanes) {
      Floats<Lanes> sum = scales[0] * load<Lanes>(rows[0] + k);
#pragma GCC unroll kDotBatch
      for (int e = 1; e < kDotBatch; ++e) sum += scales[e] * load<Lanes>(rows[e] + k);
      store(out + k, load<Lanes>(out + k) + sum);
    }
  }

  void multiply_background(const float* p, float* q) const {
    if (problems_.background_is_diagonal()) {
      for (int k = 0; k < stride_; k += Lanes) {
        store(q + k, load<Lanes>(&problems_.background[k]) * load<Lanes>(p + k));
      }
      return;
    }
    std::fill_n(q, stride_, 0.0F);
    if (problems_.background.empty()) return;
    for (int j = 0; j < problems_.factors.columns; j += kDotBatch) {
      RowBatch rows;
      for (int e = 0; e < kDotBatch; ++e) rows[e] = &problems_.background[Index{j + e} * stride_];
      add_rows(p + j, rows, q);
    }
  }

  template <bool Start>
  RowTotals pass(const float* p, float* q, float* s) const {
    constexpr Index kCachedFloats = 1 << 17;
    const WeightedRows entries = problems_.entries;
    const MatrixSpan<const float> fixed = problems_.fixed;
    // The first pass prefetches past the row's end, for the next row.
    const bool cached = !Start && (end_ - begin_) * stride_ <= kCachedFloats;
    const Index prefetch_end = cached ? 0 : entries.columns.size() - kDotBatch;
    RowTotals totals{};

    // `count` is a constant for a whole batch. A shorter one repeats its last entry, at scale 0.
    const auto add_batch = [&](Index first, auto count) {
      RowBatch y;
      float weights[kDotBatch];
      float pulls[kDotBatch] = {};
#pragma GCC unroll kDotBatch
      for (int e = 0; e < kDotBatch; ++e) {
        const Index entry = first + std::min<int>(e, count - 1);
        y[e] = fixed.row(entries.columns[entry]);
        weights[e] = e < count ? entries.weight(entry) : 0;
        if constexpr (Start) {
          pulls[e] = weights[e] * problems_.target(entry, entries.columns[entry]);
          totals = totals + RowTotals{weights[e], pulls[e]};
        }
      }
      float scales[kDotBatch];
      store(scales, (load<kDotBatch>(weights) - problems_.alpha) * dots<Lanes>(p, y, stride_) -
                        load<kDotBatch>(pulls));
      for (int e = count; e < kDotBatch; ++e) scales[e] = 0;
      // Here the prefetches fill the wait for the dot products; ahead of those they delay them.
      if (const Index ahead = first + kPrefetchAhead; ahead <= prefetch_end) {
#pragma GCC unroll kDotBatch
        for (int e = 0; e < kDotBatch; ++e)
          prefetch_floats(fixed.row(entries.columns[ahead + e]), stride_);
      }
      add_rows(scales, y, q);
      if (Start && !problems_.biases.empty()) add_rows(weights, y, s);
    };

    multiply_background(p, q);
    Index first = begin_;
    for (; first + kDotBatch <= end_; first += kDotBatch) {
      add_batch(first, std::integral_constant<int, kDotBatch>{});
    }
    if (first < end_) add_batch(first, static_cast<int>(end_ - first));
    return totals;
  }

  const RowProblems& problems_;
  int stride_;
  Index begin_;
  Index end_;
};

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

// One worker's floats. A page between workers keeps their prefetchers apart.
Index refining_floats(Index stride) { return 4 * stride + 1024; }
Index solving_floats(Index unknowns, Index stride) {
  return (unknowns + 1 + kChunk + 2) * (stride + kWidestLanes);
}

}  // namespace

Index MeasureWorkspace::on_cpu(Queue& queue) const {
  return Index{sizeof(float)} * queue.threads() *
         (exact ? solving_floats(stride, stride) : refining_floats(stride));
}

void RefineRows::on_cpu(Queue& queue) const {
  const int stride = problems.stride();
  for_each_row(queue, problems, *order, refining_floats(stride),
               [&](auto lanes, Index row, float* scratch) {
                 const MatrixFreeRow<lanes> system(problems, row);
                 RowVectors<float*> vectors{problems.factors.row(row), scratch, scratch + stride,
                                            scratch + 2 * stride, scratch + 3 * stride};
                 const float bias = refine_row(system, vectors, problems, row, steps);
                 if (!problems.biases.empty()) problems.biases[row] = bias;
               });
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
