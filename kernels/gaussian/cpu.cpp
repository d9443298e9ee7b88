// A task holds a tile of rows transposed, a row to a lane, and streams the columns past it.

#include <algorithm>
#include <cstring>
#include <vector>

#include "gaussian/ceiling.hpp"
#include "gaussian/gaussian.hpp"
#include "gaussian/symmetric.hpp"
#include "points/rows.hpp"
#include "runtime/simd.hpp"

namespace tare::kernels {
namespace {

constexpr int kRowVectors = 2;
constexpr int kTileColumns = 4;
constexpr Index kColumnsPerFloatSum = 128;

// 2^x to 2e-7, for x below 127. It is 0 below 2^-100, which keeps slow subnormals out of the sums.
template <int Lanes>
Floats<Lanes> exp2_lanes(Floats<Lanes> x) {
  using Bits = Vector<std::uint32_t, Lanes>;
  using Signed = Vector<std::int32_t, Lanes>;
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.
  const Floats<Lanes> rounded = x + kRounder;
  const Floats<Lanes> f = x - (rounded - kRounder);
  Floats<Lanes> series = f * 1.5403530e-4F + 1.3333558e-3F;  // The terms are (ln 2)^n / n!.
  series = series * f + 9.6181291e-3F;
  series = series * f + 5.5504109e-2F;
  series = series * f + 2.4022651e-1F;
  series = series * f + 6.9314718e-1F;
  series = series * f + 1.0F;
  const Bits power = reinterpret_cast<Bits>(series) + (reinterpret_cast<Bits>(rounded) << 23);
  const Signed negligible = reinterpret_cast<Signed>(x + 100.0F) >> 31;
  return reinterpret_cast<Floats<Lanes>>(power & ~reinterpret_cast<Bits>(negligible));
}

// Adds u_i.u_j to each entry, or if not `Near` the squared distance, and takes 2^(decay entry).
template <int Lanes, bool Near>
void evaluate_tile(const float* tile, MatrixSpan<const float> points,
                   const Index (&columns)[kTileColumns], float decay,
                   Floats<Lanes> (&entries)[kTileColumns][kRowVectors]) {
  for (Index k = 0; k < points.columns; ++k) {
#pragma GCC unroll kTileColumns
    for (int c = 0; c < kTileColumns; ++c) {
#pragma GCC unroll kRowVectors
      for (int r = 0; r < kRowVectors; ++r) {
        const Floats<Lanes> x = load<Lanes>(tile + (k * kRowVectors + r) * Lanes);
        const float y = points(columns[c], k);
        entries[c][r] += Near ? x * y : (x - y) * (x - y);
      }
    }
  }
#pragma GCC unroll kTileColumns
  for (auto& column : entries) {
#pragma GCC unroll kRowVectors
    for (Floats<Lanes>& entry : column) entry = exp2_lanes<Lanes>(decay * entry);
  }
}

// `points` are the columns' u if `Near`, and otherwise the columns as given.
template <int Lanes, bool Near>
void multiply_tile(const GaussianProduct& product, Span<const Position> rows,
                   MatrixSpan<const float> points) {
  constexpr int kTileRows = kRowVectors * Lanes;
  const Index vector_count = product.vectors.columns;
  std::vector<float> tile(points.columns * kTileRows);
  for (Index r = 0; r < kTileRows; ++r) {
    const Index row = rows[std::min(r, rows.size() - 1)];
    for (Index k = 0; k < points.columns; ++k) {
      tile[k * kTileRows + r] = Near ? product.left(row, k) : product.left.given(row, k);
    }
  }

  const float decay = Near ? 1 : product.left.decay();
  std::vector<double> totals(vector_count * kTileRows);
  std::vector<float> sums(totals.size());
  for (Index first = 0; first < points.rows; first += kTileColumns) {
    Index columns[kTileColumns];
    Floats<Lanes> entries[kTileColumns][kRowVectors] = {};
#pragma GCC unroll kTileColumns
    for (int c = 0; c < kTileColumns; ++c) {
      columns[c] = std::min(first + c, points.rows - 1);
      const float start = Near ? product.right.offsets[columns[c]] : 0;
#pragma GCC unroll kRowVectors
      for (Floats<Lanes>& entry : entries[c]) entry += start;  // The row's h is left for the end.
    }
    evaluate_tile<Lanes, Near>(tile.data(), points, columns, decay, entries);
    for (Index m = 0; m < vector_count; ++m) {
      float* sum = sums.data() + m * kTileRows;
      Floats<Lanes> low = load<Lanes>(sum);
      Floats<Lanes> high = load<Lanes>(sum + Lanes);
#pragma GCC unroll kTileColumns
      for (int c = 0; c < kTileColumns; ++c) {
        if (first + c >= points.rows) break;
        const auto value = static_cast<float>(product.vectors(first + c, m));
        low += value * entries[c][0];
        high += value * entries[c][1];
      }
      store(sum, low);
      store(sum + Lanes, high);
    }
    const Index next = first + kTileColumns;
    if (next % kColumnsPerFloatSum == 0 || next >= points.rows) {
      for (std::size_t i = 0; i < sums.size(); ++i) totals[i] += std::exchange(sums[i], 0.0F);
    }
  }

  for (Index r = 0; r < rows.size(); ++r) {
    const double factor = Near ? std::exp2(double{product.left.offsets[rows[r]]}) : 1;
    for (Index m = 0; m < vector_count; ++m) {
      product.out(rows[r], m) = factor * totals[m * kTileRows + r];
    }
  }
}

// Adds one tile of rows and `count` columns from `first` to the rows' totals, and to a vector of
// partial sums for each column.
template <int Lanes>
void add_both_ways(const float* tile, const float* row_weights, MatrixSpan<const float> points,
                   const float* weights, Index first, Index count, double* row_totals,
                   float* column_sums) {
  const Floats<Lanes> low_weights = load<Lanes>(row_weights);
  const Floats<Lanes> high_weights = load<Lanes>(row_weights + Lanes);
  Floats<Lanes> low{};
  Floats<Lanes> high{};
  for (Index j = first; j < first + count; j += kTileColumns) {
    Floats<Lanes> entries[kTileColumns][kRowVectors] = {};
    evaluate_tile<Lanes, true>(tile, points, {j, j + 1, j + 2, j + 3}, 1, entries);
#pragma GCC unroll kTileColumns
    for (int c = 0; c < kTileColumns; ++c, column_sums += Lanes) {
      low += weights[j + c] * entries[c][0];
      high += weights[j + c] * entries[c][1];
      store(column_sums,
            load<Lanes>(column_sums) + low_weights * entries[c][0] + high_weights * entries[c][1]);
    }
  }
  for (int lane = 0; lane < Lanes; ++lane) {
    row_totals[lane] += low[lane];
    row_totals[Lanes + lane] += high[lane];
  }
}

// The band of rows [begin, end) of the upper triangle. `points` are padded to whole tiles.
template <int Lanes>
void multiply_band(const TriangleProduct& product, MatrixSpan<const float> points, Index begin,
                   Index end) {
  constexpr int kTileRows = kRowVectors * Lanes;
  const Index count = product.totals.size();
  std::vector<float> tiles((end - begin) * points.columns);
  for (Index r = 0; r < end - begin; ++r) {
    for (Index k = 0; k < points.columns; ++k) {
      tiles[(r / kTileRows * points.columns + k) * kTileRows + r % kTileRows] =
          points(begin + r, k);
    }
  }
  std::vector<double> row_totals(end - begin);
  for (Index first = begin; first < count; first += kColumnsPerFloatSum) {
    const Index columns = std::min(kColumnsPerFloatSum, count - first);
    alignas(sizeof(Floats<Lanes>)) float column_sums[kColumnsPerFloatSum * Lanes] = {};
    for (Index r = 0; r < end - begin; r += kTileRows) {
      add_both_ways<Lanes>(&tiles[r * points.columns], &product.weights[begin + r], points,
                           product.weights.data(), first, columns, &row_totals[r], column_sums);
    }
    for (Index j = std::max(first, end); j < first + columns; ++j) {
      product.add(j, sum_of_lanes<Lanes>(load<Lanes>(&column_sums[(j - first) * Lanes])));
    }
  }
  for (Index i = begin; i < end; ++i) product.add(i, row_totals[i - begin]);
}

}  // namespace

void TriangleProduct::on_cpu(Queue& queue) const {
  constexpr Index kWidestTile = Index{kRowVectors} * kWidestLanes;
  const Index dimension = points.given.columns;
  const Index padded = round_up(rows.size(), kWidestTile);
  const Buffer<float> storage = zeros<float>(queue, padded * dimension);
  const MatrixSpan<float> scaled = as_matrix(storage, dimension);
  parallel_ranges(queue.threads(), rows.size(), kRowsPerTask, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      for (Index k = 0; k < dimension; ++k) scaled(i, k) = points(rows[i], k);
    }
  });
  // Tall bands make few atomic additions, and many bands keep the threads even.
  Index band = kShareRows;
  while (band > kWidestTile && 64 * band > padded) band /= 2;
  parallel_tasks(queue.threads(), own_bands(band), [&](Index task, int /*worker*/) {
    const Index begin = band_start(task, band);
    if (begin >= padded) return;
    with_simd(queue, [&](auto lanes) {
      multiply_band<lanes>(*this, scaled, begin, std::min(begin + band, padded));
    });
  });
}

void GaussianProduct::on_cpu(Queue& queue) const {
  const Buffer<float> scaled(queue, near ? right.given.rows * right.given.columns : 0);
  for_each(queue, scaled.size(), StoreScaled{right, scaled});
  const Index tile_rows = kRowVectors * simd_lanes(queue);
  parallel_ranges(queue.threads(), rows.size(), tile_rows, [&](Index begin, Index end) {
    const Span<const Position> tile = rows.subspan(begin, end - begin);
    with_simd(queue, [&](auto lanes) {
      if (near) {
        multiply_tile<lanes, true>(*this, tile, as_matrix(scaled, right.given.columns));
      } else {
        multiply_tile<lanes, false>(*this, tile, right.given);
      }
    });
  });
}

void FinishGram::on_cpu(Queue& queue) const {
  parallel_ranges(queue.threads(), out.rows, kRowsPerTask, [&](Index begin, Index end) {
    with_simd(queue, [&](auto lanes) {
      const FinishGram local = *this;
      std::vector<float> row(round_up(out.columns, lanes));
      for (Index i = begin; i < end; ++i) {
        for (Index j = 0; j < local.out.columns; ++j) row[j] = local.exponent(i, j);
        for (Index j = 0; j < local.out.columns; j += lanes) {
          store(&row[j], exp2_lanes<lanes>(load<lanes>(&row[j])));
        }
        std::copy_n(row.data(), out.columns, out.row(i));
      }
    });
  });
}

void RepeatExp2::on_cpu(Queue& queue) const {
  constexpr int kChains = kGrain / kWidestLanes;  // Independent, so that their latencies overlap.
  parallel_ranges(queue.threads(), values.size(), 8 * kGrain, [&](Index begin, Index end) {
    with_simd(queue, [&](auto lanes) {
      for (Index first = begin; first < end; first += Index{kChains} * lanes) {
        Floats<lanes> chains[kChains];
        std::memcpy(chains, &values[first], sizeof chains);
        for (int step = 0; step < steps; ++step) {
#pragma GCC unroll 8
          for (Floats<lanes>& x : chains) x = exp2_lanes<lanes>(-x);
        }
        std::memcpy(&values[first], chains, sizeof chains);
      }
    });
  });
}

}  // namespace tare::kernels
