// For a few queries, the items are sliced over the whole GPU and every item is scored in float.

#include <algorithm>

#include "device/elementwise.cuh"
#include "topk/popular.hpp"
#include "topk/requests.hpp"
#include "topk/selection.cuh"

namespace tare::kernels {
namespace {

constexpr int kSelectWarps = 4;
constexpr int kSelectThreads = kSelectWarps * kWarpSize;
/// Blocks on a multiprocessor. Selection waits on memory, so it wants warps more than registers.
constexpr int kSelectBlocks = 5;

/// A warp for each slice of each query. Neighbouring warps read the same items.
template <bool Aligned>
__global__ void __launch_bounds__(kSelectThreads, kSelectBlocks)
    select_slices_kernel(Search search, Lists lists) {
  __shared__ Entry pending[kSelectWarps][kMostPending];
  const Index warp = global_thread() / kWarpSize;
  const Index query = warp % lists.queries;
  const Index slice = warp / lists.queries;
  if (slice >= lists.slices) return;
  WarpSelection<Aligned> selection(search, lists.first_query + query, lists.list(query, slice),
                                   pending[warp_index()]);
  const Index end = std::min((slice + 1) * lists.slice_items, search.items.rows);
  for (Index first = slice * lists.slice_items; first < end; first += kWarpSize) {
    const Index item = first + lane_index();
    selection.offer(item < end ? static_cast<int>(item) : -1);
  }
  selection.merge();
}

LaunchShape warps(Index count) {
  return {static_cast<unsigned>(ceil_div(count, kSelectWarps)), kSelectThreads};
}

void select_in_slices(Queue& queue, const TopK& operation) {
  constexpr Index kResidentWarps = Index{kSelectBlocks} * kSelectWarps;
  constexpr Index kLeastSliceItems = Index{4} * kWarpSize;
  const Search& search = operation.search;
  const Index queries = std::max<Index>(search.query_count(), 1);
  const Index slices = std::min(kResidentWarps * queue.gpu().multiprocessors / queries,
                                search.items.rows / kLeastSliceItems);
  const auto kernel =
      in_whole_vectors(search) ? select_slices_kernel<true> : select_slices_kernel<false>;
  select_and_merge(queue, operation, slices, queries, [&](const Lists& lists) {
    launch(queue, kernel, warps(lists.queries * lists.slices), search, lists);
  });
}

}  // namespace

void TopK::on_gpu(Queue& queue) const {
  return screening_pays(*this) ? select_screened(queue, *this) : select_in_slices(queue, *this);
}

template struct GpuForEach<InverseLengths>;
template struct GpuForEach<MergeLists>;
template struct GpuForEach<WriteAnswers>;

template struct GpuForEach<SizeExclusions>;
template struct GpuForEach<MergeExclusions>;
template struct GpuForEach<FinishRecommendations>;
template struct GpuForEach<FinishCosines>;
template struct GpuForEach<PickTimes>;
template struct GpuForEach<WeighRecentRows>;
template struct GpuForEach<MarkBlankUsers>;
template struct GpuForEach<ListPopular>;

}  // namespace tare::kernels
