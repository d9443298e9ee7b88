// Screening and selection in one kernel, so that only the lists reach global memory.
//
// A block takes 64 queries through a slice of the items, in rounds. Its warps screen a round's
// items into one bit a pair, in shared memory. Then each warp queues the candidates of its own
// queries, and scores them 32 at a time, which raises the bar for the next round. A query has
// O(count log items) candidates unless scores rise with the index: at worst every item is scored in
// float, which is slower and as exact.

#include <algorithm>
#include <cmath>
#include <limits>

#include "topk/screen.cuh"
#include "topk/selection.cuh"

namespace tare::kernels {
namespace {

constexpr int kPackThreads = 256;
constexpr int kScreenWarps = 4;
constexpr int kScreenThreads = kScreenWarps * kWarpSize;
constexpr int kScreenBlocks = 3;  // On a multiprocessor.
constexpr int kStripWords = kStripItems / 32;
/// A lane reads one word of a round's verdicts.
constexpr int kRoundStrips = kWarpSize / kStripWords;

/// Packs the `count` queries or items from `first`, a tile to a block. Rows past them never pass.
template <class Product, bool Items>
__global__ void __launch_bounds__(kPackThreads)
    pack_kernel(Search search, Index first, Index count, PackedUnits packed) {
  constexpr int kRowLanes = kPackThreads / kPackedRows;
  __shared__ const float* sources[kPackedRows];
  __shared__ double factors[kPackedRows];
  const Index rank = search.items.columns;

  const int own = static_cast<int>(threadIdx.x) / kRowLanes;
  const Index place = Index{blockIdx.x} * kPackedRows + own;
  const Index number = Items ? item_packed_at(place) : place;
  const Index row = first + (number < count ? number : 0);
  const float* source = Items ? search.items.row(row) : search.queries.row(search.row_of(row));
  double square = 0;
  for (Index d = threadIdx.x % kRowLanes; d < rank; d += kRowLanes) {
    square += static_cast<double>(source[d]) * source[d];
  }
  const double length = sqrt(group_sum<kRowLanes>(square));
  if (threadIdx.x % kRowLanes == 0) {
    const double scale = Items ? search.scale_of(row) : 1;
    sources[own] = source;
    factors[own] = length > 0 ? (scale < 0 ? -1 : 1) / length : 0;
    const float bias = Items && number < count ? search.bias_of(row) : kNoScore;
    // An item too long for a float has no finite bound, so it always passes.
    const bool bounded = !Items || length * fabs(scale) <= std::numeric_limits<float>::max();
    packed.terms[place] = {bounded ? static_cast<float>(length * fabs(scale)) : 0,
                           bounded || bias == kNoScore ? bias : -kNoScore};
  }
  __syncthreads();

  const Index words = tile_words<Product>(rank);
  for (Index word = threadIdx.x; word < words; word += kPackThreads) {
    const Index column = word / Product::kStepWords * Product::kDepth;
    const auto unit = [&](int r, int d) {
      return column + d < rank ? static_cast<float>(sources[r][column + d] * factors[r]) : 0.0F;
    };
    packed.units[blockIdx.x * words + word] =
        Product::template pack<Items>(static_cast<int>(word % Product::kStepWords), unit);
  }
}

/// Some of the items, packed.
struct ItemStretch {
  PackedUnits packed;
  Index first;
  Index count;
  int slice_strips;
  /// The strips of the first round. Each later round is three times all before it, up to the limit.
  int first_round;
};

/// A block's shared memory.
struct ScreenState {
  float2 limits[kScreenQueries];  ///< A query's length, and the score to beat.
  unsigned passed[kScreenQueries][kWarpSize + kStripWords];  ///< Padded, to spread the banks.
  int queued[kScreenQueries][2 * kWarpSize];
  int sizes[kScreenQueries];
  Entry pending[kScreenWarps][kMostPending];
};

/// Queues the candidates of the block's query `q`. Each lane passes `bits` for the items from
/// `first_item` on. Scores them in whole warps, and the rest too if this is the `last` round.
template <bool Aligned>
__device__ void select_passed(const Search& search, const Lists& lists, int q, unsigned bits,
                              Index first_item, bool last, ScreenState& state) {
  int* queued = state.queued[q];
  int size = state.sizes[q];
  const auto fill = [&] {
    for (; size < kWarpSize && __any_sync(kAllLanes, bits != 0); bits &= bits - 1) {
      size = warp_append(bits != 0, static_cast<int>(first_item + __ffs(bits) - 1), queued, size);
    }
    __syncwarp();
    return size >= kWarpSize || (last && size > 0);
  };
  if (fill()) {
    const Index query = Index{blockIdx.x} * kScreenQueries + q;
    WarpSelection<Aligned> selection(search, lists.first_query + query,
                                     lists.list(query, blockIdx.y), state.pending[warp_index()]);
    do {
      const int place = size - 1 - lane_index();
      const int item = place >= 0 ? queued[place] : -1;
      __syncwarp();
      size = std::max(size - kWarpSize, 0);
      selection.offer(item < search.items.rows ? item : -1);
    } while (fill());
    selection.merge();
    if (lane_index() == 0) state.limits[q].y = score_of(selection.worst());
  }
  if (lane_index() == 0) state.sizes[q] = size;
}

template <class Product, bool Aligned>
__global__ void __launch_bounds__(kScreenThreads, kScreenBlocks)
    screen_kernel(Search search, Lists lists, PackedUnits queries, ItemStretch items) {
  __shared__ ScreenState state;
  const Index rank = search.items.columns;
  const Index first_query = Index{blockIdx.x} * kScreenQueries;
  const auto own_queries =
      static_cast<int>(std::min(lists.queries - first_query, Index{kScreenQueries}));
  if (const auto q = static_cast<int>(threadIdx.x); q < kScreenQueries) {
    const Index query = first_query + std::min(q, own_queries - 1);
    state.limits[q] = {queries.terms[query].x,
                       score_of(lists.list(query, blockIdx.y)[lists.length - 1])};
    state.sizes[q] = 0;
  }
  const uint4* units = queries.units + first_query / kPackedRows * tile_words<Product>(rank);
  const int start = static_cast<int>(blockIdx.y) * items.slice_strips;
  const int stop =
      std::min(start + items.slice_strips, static_cast<int>(ceil_div(items.count, kStripItems)));

  for (int begin = start, end = 0; begin < stop; begin = end) {
    const int wanted = std::max(3 * (begin - start), items.first_round);
    end = std::min(begin + std::min(wanted, int{kRoundStrips}), stop);
    __syncthreads();
    for (int strip = begin + warp_index(); strip < end; strip += kScreenWarps) {
      unsigned passed[kLaneRows] = {};
      screen_strip<Product>(units, state.limits, items.packed, strip, rank, passed);
      const int word = (strip - begin) * kStripWords + lane_index() % kStripWords;
#pragma unroll
      for (int i = 0; i < kLaneRows; ++i) {
        state.passed[kLaneRows * i + lane_index() / kStripWords][word] = passed[i];
      }
    }
    __syncthreads();
    const Index in_stretch = Index{begin} * kStripItems + 32 * lane_index();
    const bool has_word = lane_index() < (end - begin) * kStripWords && in_stretch < items.count;
#pragma unroll 1
    for (int q = warp_index(); q < own_queries; q += kScreenWarps) {
      const unsigned bits = has_word ? state.passed[q][lane_index()] : 0;
      if (end < stop && !__any_sync(kAllLanes, bits != 0)) continue;
      select_passed<Aligned>(search, lists, q, bits, items.first + in_stretch, end == stop, state);
    }
  }
}

/// Room for `rows` packed rows.
template <class Product>
struct PackedRows {
  PackedRows(Queue& queue, Index rows, Index rank)
      : units(queue, rows / kPackedRows * tile_words<Product>(rank)), terms(queue, rows) {}

  static Index bytes_per_row(Index rank) {
    return tile_words<Product>(rank) * Index{sizeof(uint4)} / kPackedRows + Index{sizeof(float2)};
  }

  /// Packs `count` rows, and fills up to a multiple of `grain`.
  template <bool Items>
  PackedUnits pack(Queue& queue, const Search& search, Index first, Index count, int grain) const {
    const PackedUnits packed{units.data(), terms.data()};
    launch(queue, pack_kernel<Product, Items>,
           {static_cast<unsigned>(round_up(count, grain) / kPackedRows), kPackThreads}, search,
           first, count, packed);
    return packed;
  }

  Buffer<uint4> units;
  Buffer<float2> terms;
};

/// Takes a batch of queries through the items, in as long stretches as the workspace holds.
template <class Product>
void screen_batch(Queue& queue, const Search& search, const Lists& lists) {
  constexpr std::size_t kStretchBytes = 96 << 20;
  const Index rank = search.items.columns;
  const PackedRows<Product> query_rows(queue, round_up(lists.queries, kScreenQueries), rank);
  const PackedUnits queries = query_rows.template pack<false>(queue, search, lists.first_query,
                                                              lists.queries, kScreenQueries);
  const Index room = static_cast<Index>(queue.workspace_bytes(kStretchBytes)) /
                     PackedRows<Product>::bytes_per_row(rank);
  const Index longest = kStripItems * std::clamp<Index>(room / kStripItems, 1,
                                                        ceil_div(search.items.rows, kStripItems));
  const PackedRows<Product> item_rows(queue, longest, rank);
  const dim3 blocks(static_cast<unsigned>(ceil_div(lists.queries, kScreenQueries)),
                    static_cast<unsigned>(lists.slices));
  const auto kernel =
      in_whole_vectors(search) ? screen_kernel<Product, true> : screen_kernel<Product, false>;
  for (Index first = 0; first < search.items.rows; first += longest) {
    const Index count = std::min(longest, search.items.rows - first);
    const Index first_round = first > 0 ? kRoundStrips : ceil_div(2 * lists.length, kStripItems);
    const ItemStretch items{item_rows.template pack<true>(queue, search, first, count, kStripItems),
                            first, count,
                            static_cast<int>(ceil_div(count, lists.slices * kStripItems)),
                            static_cast<int>(first_round)};
    launch(queue, kernel, {blocks, kScreenThreads}, search, lists, queries, items);
  }
}

template <class Product>
void select_with(Queue& queue, const TopK& operation) {
  constexpr std::size_t kQueryBytes = 32 << 20;
  const Search& search = operation.search;
  // A quarter of the workspace at most, which leaves room for the lists and the items.
  const Index room = static_cast<Index>(queue.workspace_bytes(4 * kQueryBytes) / 4) /
                     PackedRows<Product>::bytes_per_row(search.items.columns);
  // A batch is one wave of blocks. Each slice selects afresh, so there are only enough to fill it,
  // and each is many times as long as its list.
  const Index resident = Index{kScreenBlocks} * queue.gpu().multiprocessors;
  const Index batches = ceil_div(search.query_count(), resident * kScreenQueries);
  const Index tiles = std::clamp<Index>(room / kScreenQueries, 1,
                                        ceil_div(search.query_count(), batches * kScreenQueries));
  const Index shortest_slice = std::max(8 * operation.count, Index{4} * kStripItems);
  const Index slices = std::min(resident / tiles, search.items.rows / shortest_slice);
  select_and_merge(queue, operation, slices, tiles * kScreenQueries,
                   [&](const Lists& lists) { screen_batch<Product>(queue, search, lists); });
}

}  // namespace

// The queries must share the packing of the items, and most items must meet a full list.
bool screening_pays(const TopK& operation) {
  constexpr Index kFewestQueries = 8;
  return operation.search.query_count() >= std::max(kFewestQueries, operation.count / 32) &&
         operation.search.items.rows > round_up(4 * operation.count, kStripItems);
}

void select_screened(Queue& queue, const TopK& operation) {
  // At low ranks floats are as fast, and points lie so close that the slack of halves would let too
  // many through.
  if (queue.gpu().tensor_cores && operation.search.items.columns >= HalfProduct::kDepth) {
    return select_with<HalfProduct>(queue, operation);
  }
  select_with<FloatProduct>(queue, operation);
}

}  // namespace tare::kernels
