#include "models/imc/feature_block.hpp"

#include <algorithm>
#include <utility>

#include "factors/factors.hpp"
#include "imc/imc.hpp"
#include "runtime/sort.hpp"

namespace tare::detail {

FeatureSpan FeatureSpan::first_rows(Queue& queue, Index count) const {
  if (!is_sparse()) return {count, columns, values.subspan(0, count * columns)};
  const Index entries = download_one(queue, offsets, count);
  return {count, columns, values.subspan(0, entries), offsets.subspan(0, count + 1),
          indices.subspan(0, entries)};
}

void FeatureSpan::multiply(Queue& queue, MatrixSpan<const float> right,
                           MatrixSpan<float> out) const {
  if (is_sparse()) return run(queue, kernels::SparseProduct{sparse(), right, out});
  run(queue, kernels::MatrixProduct<float>{dense(), right, out});
}

Resident<float> FeatureSpan::dense_rows(Queue& queue, Index first, Index count) const {
  if (!is_sparse())
    return {queue, view_of(queue, values.subspan(first * columns, count * columns))};
  Buffer<float> spread = kernels::zeros<float>(queue, count * columns);
  for_each(queue, count, kernels::SpreadSparseRows{sparse(), first, as_matrix(spread, columns)});
  return Resident(std::move(spread));
}

FeatureBlock select_features(Queue& queue, const FeatureSpan& features,
                             std::vector<std::int32_t> sources) {
  FeatureBlock selected{std::ssize(sources), features.columns};
  if (!features.is_sparse()) {
    selected.arrays.values = kernels::zeros<float>(queue, selected.rows * selected.columns);
    for_each(
        queue, selected.arrays.values.size(),
        kernels::CopyRows{features.dense(), as_matrix(selected.arrays.values, selected.columns),
                          upload(queue, sources)});
    return selected;
  }
  // The last offset once more makes an empty row, which stands in for the missing ones.
  const Buffer<Index> offsets(queue, features.rows + 2);
  copy(queue, features.offsets, offsets);
  copy(queue, features.offsets.subspan(features.rows, 1), offsets.subspan(features.rows + 1, 1));
  std::ranges::replace_if(
      sources, [](std::int32_t row) { return row < 0; }, static_cast<std::int32_t>(features.rows));
  selected.arrays = kernels::select_rows(queue, {offsets, features.indices, features.values},
                                         upload(queue, sources));
  return selected;
}

Index keep_columns(Queue& queue, FeatureBlock& features, Span<const std::int32_t> known) {
  const Span<std::int32_t> columns = features.arrays.columns;
  features.columns = known.size();
  const Index others =
      reduce(queue, columns.size(), kernels::LocateColumns{columns, known, columns});
  if (others == 0) return 0;
  const Buffer<Index> places(queue, columns.size() + 1);
  for_each(queue, places.size(),
           kernels::MarkKnownEntries{columns, static_cast<std::int32_t>(known.size()), places});
  run(queue, kernels::ExclusiveScan{places});
  const Index count = columns.size() - others;
  kernels::SparseBuffers kept{{queue, features.rows + 1}, {queue, count}, {queue, count}};
  for_each(queue, std::max(columns.size(), kept.offsets.size()),
           kernels::KeepMarkedEntries{features.arrays.span(), places, kept.offsets, kept.columns,
                                      kept.values});
  features.arrays = std::move(kept);
  return others;
}

}  // namespace tare::detail
