#include "runtime/products.hpp"

#include <algorithm>
#include <vector>

#include "runtime/buffer.hpp"
#include "runtime/parallel.hpp"
#include "runtime/simd.hpp"

// Eigen fixes its vector width when it is compiled, which would hold a portable binary to SSE2.
// The dense product is therefore a small register-tiled kernel under with_simd().

namespace tare::kernels {
namespace {

constexpr int kSummedRows = 6;  // 6 x 2 vectors of sums fill 12 of AVX2's 16 registers.
constexpr Index kBlockRows = 16 * kSummedRows;
constexpr Index kBlockColumns = 256;
constexpr Index kBlockDepth = 256;

// A matrix or its transpose.
template <class T>
struct Strided {
  const T* data;
  Index row_step;
  Index column_step;

  Strided(MatrixSpan<const T> matrix, bool transposed)
      : data(matrix.data),
        row_step(transposed ? 1 : matrix.stride),
        column_step(transposed ? matrix.stride : 1) {}
  const T& operator()(Index i, Index j) const { return data[i * row_step + j * column_step]; }
};

struct Range {
  Index begin;
  Index end;
  Index size() const { return end - begin; }
};

// Adds scale * left(rows, depth) panel to out(rows, columns), for at most one tile of rows.
template <int Lanes, class T>
void add_tile(const Strided<T>& left, const T* panel, Range rows, Range columns, Range depth,
              T scale, MatrixSpan<T> out) {
  const T* left_rows[kSummedRows];
  for (int r = 0; r < kSummedRows; ++r) {
    left_rows[r] = &left(std::min(rows.begin + r, rows.end - 1), depth.begin);
  }
  Vector<T, Lanes> sums[kSummedRows][2] = {};
  for (Index k = 0; k < depth.size(); ++k) {
    const auto low = load<Lanes>(panel + 2 * Lanes * k);
    const auto high = load<Lanes>(panel + 2 * Lanes * k + Lanes);
#pragma GCC unroll kSummedRows
    for (int r = 0; r < kSummedRows; ++r) {
      const T factor = left_rows[r][k * left.column_step];
      sums[r][0] += factor * low;
      sums[r][1] += factor * high;
    }
  }
  T tile[kSummedRows][2 * Lanes];
#pragma GCC unroll kSummedRows
  for (int r = 0; r < kSummedRows; ++r) {
    store(tile[r], scale * sums[r][0]);
    store(tile[r] + Lanes, scale * sums[r][1]);
  }
  for (Index r = 0; r < rows.size(); ++r) {
    T* target = &out(rows.begin + r, columns.begin);
    for (Index c = 0; c < columns.size(); ++c) target[c] += tile[r][c];
  }
}

template <int Lanes, class T>
void add_block(const MatrixProduct<T>& product, Range rows, Range columns, Range depth,
               MatrixSpan<T> out) {
  constexpr Index kWidth = 2 * Lanes;
  const Strided<T> left(product.left, product.transpose_left);
  const Strided<T> right(product.right, product.transpose_right);
  alignas(64) T panel[kBlockDepth * kWidth];
  for (Index k = depth.begin; k < depth.end; k += kBlockDepth) {
    const Range slab{k, std::min(k + kBlockDepth, depth.end)};
    for (Index j = columns.begin; j < columns.end; j += kWidth) {
      const Range strip{j, std::min(j + kWidth, columns.end)};
      if (strip.size() < kWidth) std::fill_n(panel, slab.size() * kWidth, T{0});
      for (Index d = 0; d < slab.size(); ++d) {
        for (Index c = 0; c < strip.size(); ++c) panel[d * kWidth + c] = right(k + d, j + c);
      }
      for (Index i = rows.begin; i < rows.end; i += kSummedRows) {
        add_tile<Lanes>(left, panel, {i, std::min(i + kSummedRows, rows.end)}, strip, slab,
                        product.scale, out);
      }
    }
  }
}

}  // namespace

template <class T>
void MatrixProduct<T>::on_cpu(Queue& queue) const {
  if (out.rows == 0 || out.columns == 0) return;
  const Index column_blocks = ceil_div(out.columns, kBlockColumns);
  const Index blocks = ceil_div(out.rows, kBlockRows) * column_blocks;
  // A small result of a long sum, such as a Gram matrix, is also cut along the sum. The cut depends
  // on the shape alone, so the result does not depend on the thread count.
  constexpr Index kEnoughTasks = 64;
  const Index parts =
      std::max<Index>(std::min(depth() / (4 * kBlockDepth), kEnoughTasks / blocks), 1);
  const Index part_depth = ceil_div(depth(), parts);
  const Buffer<T> extra = zeros<T>(queue, (parts - 1) * out.rows * out.columns);
  const auto part_of = [&](Index part) {
    return part == 0 ? out
                     : as_matrix(extra, out.columns).row_range((part - 1) * out.rows, out.rows);
  };

  parallel_tasks(queue.threads(), blocks * parts, [&](Index task, int /*worker*/) {
    const Index part = task / blocks;
    const Index i = task % blocks / column_blocks * kBlockRows;
    const Index j = task % column_blocks * kBlockColumns;
    const Range rows{i, std::min(i + kBlockRows, out.rows)};
    const Range columns{j, std::min(j + kBlockColumns, out.columns)};
    for (Index r = rows.begin; part == 0 && r < rows.end; ++r) {
      for (Index c = columns.begin; c < columns.end; ++c) {
        out(r, c) = keep == 0 ? 0 : keep * out(r, c);
      }
    }
    const Range slab{part * part_depth, std::min((part + 1) * part_depth, depth())};
    with_simd(queue, [&](auto lanes) {
      add_block<lanes * sizeof(float) / sizeof(T)>(*this, rows, columns, slab, part_of(part));
    });
  });
  for (Index part = 1; part < parts; ++part) {
    const MatrixSpan<T> addend = part_of(part);
    for (Index r = 0; r < out.rows; ++r) {
      for (Index c = 0; c < out.columns; ++c) out(r, c) += addend(r, c);
    }
  }
}

template void MatrixProduct<float>::on_cpu(Queue&) const;
template void MatrixProduct<double>::on_cpu(Queue&) const;

void SparseProduct::on_cpu(Queue& queue) const {
  constexpr Index kEntriesPerTask = 1 << 14;
  const Index tasks = ceil_div(left.columns.size() * out.columns + 1, kEntriesPerTask);
  const Index grain = std::max<Index>(out.rows / tasks, 1);
  parallel_ranges(queue.threads(), out.rows, grain, [&](Index begin, Index end) {
    with_simd(queue, [&](auto /*lanes*/) {
      std::vector<double> sums(out.columns);
      for (Index row = begin; row < end; ++row) {
        std::ranges::fill(sums, 0.0);
        for (Index entry = left.offsets[row]; entry < left.offsets[row + 1]; ++entry) {
          const double value = left.values[entry];
          const float* source = right.row(left.columns[entry]);
          for (Index c = 0; c < out.columns; ++c) sums[c] += value * source[c];
        }
        for (Index c = 0; c < out.columns; ++c) out(row, c) = static_cast<float>(sums[c]);
      }
    });
  });
}

}  // namespace tare::kernels
