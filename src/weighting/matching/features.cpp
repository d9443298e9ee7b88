#include "weighting/matching/features.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/arrays.hpp"
#include "dense/dense.hpp"
#include "histogram/features.hpp"
#include "histogram/tally.hpp"
#include "parallel/device_arrays.hpp"

namespace tare::detail {
namespace {

using Product = kernels::MatrixProduct<double>;

// What `scores` and `add_outer` allocate for each row.
constexpr std::size_t kScoreBytes = sizeof(double) + 2;

}  // namespace

MatchedFeatures::MatchedFeatures(const WeightedRows& rows, const kernels::WeightRule& rule,
                                 BinColumns bins, const std::optional<FeatureMatrix>& encoded)
    : rows_(rows), queue_(rows.queue), rule_(rule), bins_(std::move(bins)) {
  if (!encoded) return;
  width_ = encoded->columns + 1;
  const RowBuffer<double> wide(queue_, rows.size() * width_);
  const Array<float> narrow = rows.place<float>(encoded->values);
  rows.in_chunks({narrow, filled(wide)}, [&](const RowChunk& chunk) {
    for_each(queue_, chunk.size() * width_,
             kernels::WidenFeatures{chunk[narrow], width_, chunk[wide]});
  });
  values_ = wide;
}

PassArrays MatchedFeatures::arrays_with(PassArrays more) const {
  more.insert(more.end(), bins_.bins.begin(), bins_.bins.end());
  more.emplace_back(values_);
  return more;
}

kernels::Extent MatchedFeatures::extent(int column) const {
  return rows_.sum({values_}, [&](const RowChunk& chunk) {
    return kernels::FindFeatureExtent{matrix(chunk), column};
  });
}

std::vector<double> MatchedFeatures::weighted_means(const Array<float>& weights) const {
  if (width_ == 0) return {1};
  const auto own = kernels::zeros<double>(queue_, width_);
  const auto add = [&](const RowChunk& chunk) {
    const Buffer<double> wide(queue_, chunk.size());
    for_each(queue_, chunk.size(), kernels::WidenWeights{chunk[weights], wide});
    run(queue_, Product{.left = as_matrix(wide, chunk.size()),
                        .right = matrix(chunk),
                        .out = as_matrix(own, width_),
                        .keep = 1});
  };
  rows_.in_chunks({values_, weights}, add, sizeof(double));
  std::vector<double> sums = download(queue_, own);
  rows_.team.sum_each(sums);
  const double total = sums.back();
  for (double& sum : sums) sum /= total;
  return sums;
}

std::vector<double> MatchedFeatures::to_vector() const {
  const Index size = bins_.bin_count() + std::max<Index>(width_, 1);
  std::vector<double> cells(rows_.size() * size);
  for (std::size_t c = 0; c < bins_.bins.size(); ++c) {
    for (Index first = bins_.layout[c].first; const Bin bin : bins_.bins[c].to_vector()) {
      cells[first + std::min<int>(bin, bins_.layout[c].count - 1)] = 1;
      first += size;
    }
  }
  const std::vector<double> values = values_.to_vector();
  for (Index row = 0; row < rows_.size(); ++row) {
    std::copy_n(values.begin() + row * width_, width_, &cells[row * size + bins_.bin_count()]);
    cells[row * size + size - 1] = 1;
  }
  return cells;
}

// Needs encoded columns.
Buffer<double> MatchedFeatures::scores(const RowChunk& chunk, Span<const double> duals) const {
  Buffer<double> values(queue_, chunk.size());
  run(queue_, Product{matrix(chunk), as_matrix(duals.subspan(bins_.bin_count(), width_), 1),
                      as_matrix(values, 1)});
  if (bins_.bin_count() > 0) {
    const Buffer<kernels::BinColumn> columns = upload(queue_, bins_.in(chunk));
    for_each(queue_, chunk.size(), kernels::AddBinScores{{columns, duals}, values});
  }
  return values;
}

// Calls `body(chunk, scores, rule)` on each chunk, with the chunk's base weights in the rule.
// `arrays` are what `body` needs besides.
template <class Body>
void MatchedFeatures::with_scores(std::span<const double> duals, PassArrays arrays,
                                  const Body& body) const {
  const Buffer<double> device_duals = upload(queue_, duals);
  const auto score_chunk = [&](const RowChunk& chunk) {
    const kernels::WeightRule rule = rows_.rule_in(chunk, rule_);
    if (width_ == 0) {
      const Buffer<kernels::BinColumn> columns = upload(queue_, bins_.in(chunk));
      body(chunk, kernels::BinScores{columns, device_duals}, rule);
    } else {
      const Buffer<double> values = scores(chunk, device_duals);
      body(chunk, kernels::StoredScores{values}, rule);
    }
  };
  arrays.emplace_back(rows_.base);
  rows_.in_chunks(arrays_with(std::move(arrays)), score_chunk, width_ == 0 ? 0 : kScoreBytes);
}

kernels::ScoreTotals MatchedFeatures::score_totals(std::span<const double> duals) const {
  kernels::ScoreTotals own;
  const auto add = [&]<class Scores>(const RowChunk& chunk, const Scores& of_rows,
                                     const kernels::WeightRule& rule) {
    own = own + reduce(queue_, chunk.size(), kernels::SumScores<Scores>{of_rows, rule});
  };
  with_scores(duals, {}, add);
  return rows_.team.sum(own);
}

MatchedFeatures::Curvatures MatchedFeatures::curvatures(std::span<const double> duals) const {
  const RowBuffer<float> values(queue_, rows_.size());
  kernels::Extent range;
  const auto write = [&]<class Scores>(const RowChunk& chunk, const Scores& of_rows,
                                       const kernels::WeightRule& rule) {
    range = range + reduce(queue_, chunk.size(),
                           kernels::WriteCurvatures<Scores>{of_rows, rule, chunk[values]});
  };
  with_scores(duals, {filled(values)}, write);
  const double most = std::min(0x1p22, 0x1p27 / rows_.team.sum(range).high);
  return {values, std::ldexp(1.0F, std::ilogb(most))};
}

void MatchedFeatures::write_weights(std::span<const double> duals, double factor, bool new_rows,
                                    const RowBuffer<float>& weights,
                                    const RowBuffer<float>& multipliers) const {
  const auto write = [&]<class Scores>(const RowChunk& chunk, const Scores& of_rows,
                                       const kernels::WeightRule& rule) {
    for_each(
        queue_, chunk.size(),
        kernels::WriteWeights<Scores>{of_rows, rule, factor, chunk[weights], chunk[multipliers]});
  };
  if (new_rows || width_ > 0) {
    return with_scores(duals, {filled(weights), filled(multipliers)}, write);
  }
  const PassArrays arrays = arrays_with({rows_.base, filled(weights), filled(multipliers)});
  rows_.in_chunks(arrays, [&](const RowChunk& chunk) {
    const std::vector<kernels::BinColumn> columns = bins_.in(chunk);
    const kernels::MatchingPass part{columns, chunk.size(), duals, rows_.rule_in(chunk, rule_)};
    run(queue_, kernels::WeighBins{part, factor, chunk[weights], chunk[multipliers]});
  });
}

// Adds f y' for rows of the chunk from `first` on, whose y are the rows of `values`.
void MatchedFeatures::add_outer(const RowChunk& chunk, Index first, MatrixSpan<const double> values,
                                Span<double> sums) const {
  const Index binned = bins_.bin_count() * values.columns;
  run(queue_,
      Product{.left = matrix(chunk).row_range(first, values.rows),
              .right = values,
              .out = as_matrix(sums.subspan(binned, width_ * values.columns), values.columns),
              .transpose_left = true,
              .keep = 1});
  if (binned == 0) return;

  // The slabs' sums take a quarter of the room of `values`. The last part is the sums so far.
  const Index slab_rows = std::max<Index>(256, 4 * Index{bins_.bin_count()});
  const Index slabs = kernels::ceil_div(values.rows, slab_rows);
  const auto parts = kernels::zeros<double>(queue_, (slabs + 1) * binned);
  copy(queue_, sums.subspan(0, binned), parts.subspan(slabs * binned, binned));
  const Buffer<kernels::BinColumn> columns = upload(queue_, bins_.in(chunk));
  for_each(queue_, slabs * columns.size(),
           kernels::SumByBin{columns, first, values, slab_rows, as_matrix(parts, binned)}, 8);
  for_each(queue_, binned, kernels::AddParts{as_matrix(parts, binned), sums});
}

std::vector<double> MatchedFeatures::means_of(Span<double> own_sums) const {
  sum_everywhere(rows_.team, queue_, own_sums);
  std::vector<double> means = download(queue_, own_sums);
  for (double& mean : means) mean /= static_cast<double>(rows_.total());
  return means;
}

kernels::PassSums MatchedFeatures::moments(std::span<const double> duals, bool coarse) const {
  if (width_ == 0) {
    kernels::PassSums means = mean_pass(rows_, bins_, duals, rule_, coarse);
    const auto first = means.weights.begin();
    means.weights.push_back(std::accumulate(first, first + bins_.layout.front().count, 0.0));
    return means;
  }
  const Buffer<double> device_duals = upload(queue_, duals);
  const auto sums = kernels::zeros<double>(queue_, device_duals.size());
  double dual = 0;
  const auto add = [&](const RowChunk& chunk) {
    const Buffer<double> values = scores(chunk, device_duals);
    dual +=
        reduce(queue_, chunk.size(), kernels::ScoresToWeights{rows_.rule_in(chunk, rule_), values});
    add_outer(chunk, 0, as_matrix(values, 1), sums);
  };
  rows_.in_chunks(arrays_with({rows_.base}), add, kScoreBytes);
  return {means_of(sums), rows_.team.sum(dual) / static_cast<double>(rows_.total())};
}

// The mean of curvature f y', where y is f without the bins and f has `size` elements.
std::vector<double> MatchedFeatures::column_products(const Curvatures& at, Index size) const {
  const auto sums = kernels::zeros<double>(queue_, size * width_);
  rows_.in_chunks(arrays_with({updated(at.values)}), [&](const RowChunk& chunk) {
    const Span<float> weights = chunk[at.values];
    // The bins' tables sum integers. Summing the same ones here keeps the matrix semidefinite.
    if (bins_.bin_count() > 0) for_each(queue_, chunk.size(), kernels::RoundDown{weights, at.unit});
    const Index tile_rows =
        std::min(slice_size(queue_, width_ * Index{sizeof(double)}, 64 << 20), chunk.size());
    const Buffer<double> weighted(queue_, tile_rows * width_);
    for (Index first = 0; first < chunk.size(); first += tile_rows) {
      const Index count = std::min(tile_rows, chunk.size() - first);
      const MatrixSpan<const double> tile = matrix(chunk).row_range(first, count);
      for_each(queue_, count * width_,
               kernels::WeighFeatures{tile, weights.subspan(first, count), weighted});
      add_outer(chunk, first, as_matrix(weighted, width_).row_range(0, count), sums);
    }
  });
  return means_of(sums);
}

// For each two coordinates in turn, and each with itself, a table of the sums of the curvatures in
// the pairs of their bins. One with itself has only its diagonal.
std::vector<Index> MatchedFeatures::pair_sums(const Curvatures& at) const {
  const std::vector<kernels::BinColumn>& layout = bins_.layout;
  const auto cells = [&](std::size_t c, std::size_t e) {
    return Index{c == e ? 1 : layout[c].count} * layout[e].count;
  };
  Index all_cells = 0;
  for (std::size_t c = 0; c < layout.size(); ++c) {
    for (std::size_t e = c; e < layout.size(); ++e) all_cells += cells(c, e);
  }
  std::vector<Index> sums(all_cells);
  PassArrays arrays = bins_.arrays();
  arrays.emplace_back(at.values);
  rows_.in_chunks(arrays, [&](const RowChunk& chunk) {
    const std::vector<kernels::BinColumn> columns = bins_.in(chunk);
    auto sum = sums.begin();
    for (std::size_t c = 0; c < columns.size(); ++c) {
      for (std::size_t e = c; e < columns.size(); ++e) {
        const int stride = c == e ? 0 : columns[e].count;
        const kernels::BinPairs pairs{columns[c].bins, columns[e].bins, stride, chunk[at.values],
                                      at.unit};
        const auto table = kernels::zeros<Index>(queue_, cells(c, e));
        run(queue_, kernels::Tally<kernels::BinPairs>{chunk.size(), pairs, table});
        for (const Index part : download(queue_, table)) *sum++ += part;
      }
    }
  });
  rows_.team.sum_each(sums);
  return sums;
}

// The entry of two bins is the mean curvature of the rows that lie in both. Every table sums the
// same integers, so the matrix is positive semidefinite without rounding.
std::vector<double> MatchedFeatures::jacobian(std::span<const double> duals) const {
  const Index size = std::ssize(duals);
  const Curvatures at = curvatures(duals);
  const std::vector<double> products =
      width_ > 0 ? column_products(at, size) : std::vector<double>();
  const std::vector<Index> sums = pair_sums(at);
  const std::vector<kernels::BinColumn>& layout = bins_.layout;
  std::vector<double> matrix(size * size);
  const auto set = [&](Index i, Index j, double value) {
    matrix[i * size + j] = matrix[j * size + i] = value;
  };
  auto sum = sums.begin();
  for (std::size_t c = 0; c < layout.size(); ++c) {
    for (std::size_t e = c; e < layout.size(); ++e) {
      const int width = layout[e].count;
      for (int cell = 0; cell < (c == e ? 1 : layout[c].count) * width; ++cell) {
        const double mean =
            static_cast<double>(*sum++) / at.unit / static_cast<double>(rows_.total());
        const int bin = layout[e].first + cell % width;
        set(c == e ? bin : layout[c].first + cell / width, bin, mean);
        if (c == e) set(size - 1, bin, mean);
        if (e == 0) matrix.back() += mean;
      }
    }
  }
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j < width_; ++j) set(i, size - width_ + j, products[i * width_ + j]);
  }
  return matrix;
}

}  // namespace tare::detail
