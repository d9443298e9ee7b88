// A task holds a tile of rows transposed, a row to a lane, and streams the columns past it.

#include <algorithm>
#include <cstring>
#include <vector>

#include "gaussian/ceiling.hpp"
#include "gaussian/gaussian.hpp"
#include "gaussian/rows.hpp"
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

// Turns a tile of zeros into entries of K. In near rows they lack the row's factor 2^h.
template <int Lanes, bool Near>
void evaluate_tile(const GaussianProduct& product, const float* tile,
                   MatrixSpan<const float> points, const Index (&columns)[kTileColumns],
                   Floats<Lanes> (&entries)[kTileColumns][kRowVectors]) {
#pragma GCC unroll kTileColumns
  for (int c = 0; c < kTileColumns; ++c) {
    const float start = Near ? product.right.offsets[columns[c]] : 0;
#pragma GCC unroll kRowVectors
    for (Floats<Lanes>& entry : entries[c]) entry += start;
  }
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
  const float decay = Near ? 1 : product.left.decay();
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

  std::vector<double> totals(vector_count * kTileRows);
  std::vector<float> sums(totals.size());
  for (Index first = 0; first < points.rows; first += kTileColumns) {
    Index columns[kTileColumns];
#pragma GCC unroll kTileColumns
    for (int c = 0; c < kTileColumns; ++c) columns[c] = std::min(first + c, points.rows - 1);
    Floats<Lanes> entries[kTileColumns][kRowVectors] = {};
    evaluate_tile<Lanes, Near>(product, tile.data(), points, columns, entries);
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

}  // namespace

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
