#include "weighting/matching/features.hpp"

#include <algorithm>

#include "histogram/features.hpp"
#include "runtime/products.hpp"

namespace tare::detail {

using Product = kernels::MatrixProduct<double>;

DeviceFeatures::DeviceFeatures(const RowStream& rows, const FeatureMatrix& encoded,
                               std::vector<std::string>& warnings)
    : rows_(rows), width_(encoded.columns + 1) {
  warnings.insert(warnings.end(), encoded.warnings.begin(), encoded.warnings.end());
  const RowBuffer<double> wide(rows.queue, rows.size() * width_);
  const Array<float> narrow = rows.place<float>(encoded.values);
  rows.in_chunks({narrow, filled(wide)}, [&](const RowChunk& chunk) {
    for_each(rows.queue, chunk.size() * width_,
             kernels::WidenFeatures{chunk[narrow], width_, chunk[wide]});
  });
  values_ = wide;
}

kernels::Extent DeviceFeatures::extent(int feature) const {
  return rows_.sum(arrays(), [&](const RowChunk& chunk) {
    return kernels::FindFeatureExtent{matrix(chunk), feature};
  });
}

std::vector<double> DeviceFeatures::weighted_means(const Array<float>& weights) const {
  Queue& queue = rows_.queue;
  const auto own = kernels::zeros<double>(queue, width_);
  const auto add = [&](const RowChunk& chunk) {
    const Buffer<double> wide(queue, chunk.size());
    for_each(queue, chunk.size(), kernels::WidenWeights{chunk[weights], wide});
    add_means(chunk, wide, own);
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
  run(queue, Product{matrix(chunk), as_matrix(duals, 1), as_matrix(values, 1)});
  const kernels::StoredScores of_rows{values};
  return {std::move(values), of_rows};
}

void DeviceFeatures::add_means(const RowChunk& chunk, Span<const double> weights,
                               Span<double> means) const {
  run(rows_.queue, Product{.left = as_matrix(weights, chunk.size()),
                           .right = matrix(chunk),
                           .out = as_matrix(means, width_),
                           .scale = 1 / static_cast<double>(rows_.total()),
                           .keep = 1});
}

void DeviceFeatures::add_second_moments(const RowChunk& chunk, Span<const float> weights,
                                        Span<double> moments) const {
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
    run(queue, Product{.left = as_matrix(weighted, width_).row_range(0, count),
                       .right = tile,
                       .out = as_matrix(moments, width_),
                       .transpose_left = true,
                       .scale = 1 / static_cast<double>(rows_.total()),
                       .keep = 1});
  }
}

}  // namespace tare::detail
