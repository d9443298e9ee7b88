#include "weighting/matching/features.hpp"

#include <algorithm>
#include <utility>

#include "dense/dense.hpp"
#include "histogram/features.hpp"

namespace tare::detail {

using Product = kernels::MatrixProduct<double>;

DeviceFeatures::DeviceFeatures(const RowStream& rows, const FeatureMatrix& encoded,
                               std::vector<std::string>& warnings, BinColumns bins)
    : rows_(rows), width_(encoded.columns + 1), bins_(std::move(bins)) {
  warnings.insert(warnings.end(), encoded.warnings.begin(), encoded.warnings.end());
  const RowBuffer<double> wide(rows.queue, rows.size() * width_);
  const Array<float> narrow = rows.place<float>(encoded.values);
  rows.in_chunks({narrow, filled(wide)}, [&](const RowChunk& chunk) {
    for_each(rows.queue, chunk.size() * width_,
             kernels::WidenFeatures{chunk[narrow], width_, chunk[wide]});
  });
  values_ = wide;
}

PassArrays DeviceFeatures::arrays() const {
  PassArrays all = bins_.arrays();
  all.emplace_back(values_);
  return all;
}

kernels::Extent DeviceFeatures::extent(int feature) const {
  return rows_.sum({values_}, [&](const RowChunk& chunk) {
    return kernels::FindFeatureExtent{matrix(chunk), feature};
  });
}

std::vector<double> DeviceFeatures::weighted_means(const Array<float>& weights) const {
  Queue& queue = rows_.queue;
  const auto own = kernels::zeros<double>(queue, width_);
  const auto add = [&](const RowChunk& chunk) {
    const Buffer<double> wide(queue, chunk.size());
    for_each(queue, chunk.size(), kernels::WidenWeights{chunk[weights], wide});
    run(queue, Product{.left = as_matrix(wide, chunk.size()),
                       .right = matrix(chunk),
                       .out = as_matrix(own, width_),
                       .keep = 1});
  };
  rows_.in_chunks({values_, weights}, add, sizeof(double));
  std::vector<double> sums = download(queue, own);
  rows_.team.sum_each(sums);
  const double total = sums.back();
  for (double& sum : sums) sum /= total;
  return sums;
}

HeldScores<kernels::StoredScores, double> DeviceFeatures::scores(Queue& queue,
                                                                 const RowChunk& chunk,
                                                                 Span<const double> duals) const {
  Buffer<double> values(queue, chunk.size());
  run(queue, Product{matrix(chunk), as_matrix(duals.subspan(bins_.bin_count(), width_), 1),
                     as_matrix(values, 1)});
  if (bins_.bin_count() > 0) {
    const auto binned = bins_.scores(queue, chunk, duals);
    for_each(queue, chunk.size(), kernels::AddBinScores{binned.scores, values});
  }
  const kernels::StoredScores of_rows{values};
  return {std::move(values), of_rows};
}

void DeviceFeatures::add_outer(const RowChunk& chunk, Index first, MatrixSpan<const double> values,
                               Span<double> sums) const {
  Queue& queue = rows_.queue;
  const Index binned = bins_.bin_count() * values.columns;
  run(queue,
      Product{.left = matrix(chunk).row_range(first, values.rows),
              .right = values,
              .out = as_matrix(sums.subspan(binned, width_ * values.columns), values.columns),
              .transpose_left = true,
              .keep = 1});
  if (binned == 0) return;

  // The slabs' sums take a quarter of the room of `values`. The last part is the sums so far.
  const Index slab_rows = std::max<Index>(256, 4 * Index{bins_.bin_count()});
  const Index slabs = kernels::ceil_div(values.rows, slab_rows);
  const auto parts = kernels::zeros<double>(queue, (slabs + 1) * binned);
  copy(queue, sums.subspan(0, binned), parts.subspan(slabs * binned, binned));
  const Buffer<kernels::BinColumn> columns = upload(queue, bins_.in(chunk));
  for_each(queue, slabs * columns.size(),
           kernels::SumByBin{columns, first, values, slab_rows, as_matrix(parts, binned)}, 8);
  for_each(queue, binned, kernels::AddParts{as_matrix(parts, binned), sums});
}

void DeviceFeatures::add_sums(const RowChunk& chunk, Span<const double> weights,
                              Span<double> sums) const {
  add_outer(chunk, 0, as_matrix(weights, 1), sums);
}

void DeviceFeatures::add_products(const RowChunk& chunk, Span<const float> weights,
                                  Span<double> sums) const {
  Queue& queue = rows_.queue;
  const auto room = static_cast<Index>(queue.workspace_bytes(std::size_t{64} << 20));
  const Index tile_rows =
      std::clamp<Index>(room / (width_ * Index{sizeof(double)}), 1, chunk.size());
  const Buffer<double> weighted(queue, tile_rows * width_);
  for (Index first = 0; first < chunk.size(); first += tile_rows) {
    const Index count = std::min(tile_rows, chunk.size() - first);
    const MatrixSpan<const double> tile = matrix(chunk).row_range(first, count);
    for_each(queue, count * width_,
             kernels::WeighFeatures{tile, weights.subspan(first, count), weighted});
    add_outer(chunk, first, as_matrix(weighted, width_).row_range(0, count), sums);
  }
}

}  // namespace tare::detail
