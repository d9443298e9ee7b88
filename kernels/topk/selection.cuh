#pragma once

// A warp scores candidates for one list in float, and merges in those that beat its last.

#include <cmath>
#include <cstdint>

#include "device/scattered_sum.cuh"
#include "topk/lists.hpp"

namespace tare::kernels {

/// Lanes that share a dot product. They read 128 bytes of a row at a time.
inline constexpr int kDotLanes = 8;
/// Entries that a warp collects before it merges them into its list.
inline constexpr int kLanePending = 4;
inline constexpr int kMostPending = kLanePending * kWarpSize;

/// Appends `value` to `values` for each lane that `wants` to, and returns the new size.
template <class T>
__device__ int warp_append(bool wants, T value, T* values, int size) {
  const unsigned lanes = __ballot_sync(kAllLanes, wants);
  if (wants) values[size + __popc(lanes & ((1U << lane_index()) - 1))] = value;
  return size + __popc(lanes);
}

/// Columns d to d + 3, with zeros past `rank`.
template <bool Aligned>
__device__ float4 load_four(const float* row, int d, int rank) {
  if constexpr (Aligned) return __ldg(reinterpret_cast<const float4*>(row + d));
  const auto at = [&](int column) { return column < rank ? __ldg(row + column) : 0.0F; };
  return {at(d), at(d + 1), at(d + 2), at(d + 3)};
}

/// Each lane passes an item, or -1, and gets its dot product with `query`. A group of lanes works
/// through its members' items together, so that reads are coalesced and many are in flight.
template <bool Aligned>
__device__ float warp_dots(const float* query, MatrixSpan<const float> items, int item) {
  const auto rank = static_cast<int>(items.columns);
  const int member = lane_index() % kDotLanes;
  const float* rows[kDotLanes];
#pragma unroll
  for (int m = 0; m < kDotLanes; ++m) {
    const int theirs = __shfl_sync(kAllLanes, item, m, kDotLanes);
    rows[m] = theirs < 0 ? query : items.row(theirs);  // The query is in the cache anyway.
  }
  float sums[kDotLanes] = {};
#pragma unroll 1
  for (int d = 4 * member; d < rank; d += 4 * kDotLanes) {
    const float4 part = load_four<Aligned>(query, d, rank);
#pragma unroll
    for (int m = 0; m < kDotLanes; ++m) {
      const float4 x = load_four<Aligned>(rows[m], d, rank);
      sums[m] = fmaf(part.x, x.x, fmaf(part.y, x.y, fmaf(part.z, x.z, fmaf(part.w, x.w, sums[m]))));
    }
  }
  return scattered_sum<1>(sums);
}

/// One list, and the entries that wait to join it. All lanes of a warp call each method together.
template <bool Aligned>
class WarpSelection {
 public:
  /// `pending` is the warp's own `kMostPending` entries of shared memory.
  __device__ WarpSelection(const Search& search, Index query, Span<Entry> list, Entry* pending)
      : search_(search),
        query_(search.queries.row(search.row_of(query))),
        excluded_(search.excluded[search.row_of(query)]),
        list_(list),
        pending_(pending),
        worst_(list[list.size() - 1]) {}

  /// Each lane passes an item, or -1.
  __device__ void offer(int item) {
    const float bias = item < 0 ? kNoScore : search_.bias_of(item);
    const bool open = bias > kNoScore && !holds(excluded_, item);
    const float dot = warp_dots<Aligned>(query_, search_.items, open ? item : -1);
    const float score = open ? fmaf(search_.scale_of(item), dot, bias) : kNoScore;
    const Entry entry = score > kNoScore ? make_entry(score, item) : kNoEntry;
    waiting_ = warp_append(entry < worst_, entry, pending_, waiting_);
    if (waiting_ > kMostPending - kWarpSize) merge();
  }

  /// Merges in place: an entry's new place is the number of entries, old or new, that beat it.
  __device__ void merge() {
    if (waiting_ == 0) return;
    __syncwarp();
    Entry own[kLanePending];
    int order[kLanePending] = {};
#pragma unroll
    for (int e = 0; e < kLanePending; ++e) {
      const int slot = e * kWarpSize + lane_index();
      own[e] = slot < waiting_ ? pending_[slot] : kNoEntry;
    }
    for (int other = 0; other < waiting_; ++other) {
#pragma unroll
      for (int e = 0; e < kLanePending; ++e) order[e] += pending_[other] < own[e] ? 1 : 0;
    }
    __syncwarp();
    Index places[kLanePending];
#pragma unroll
    for (int e = 0; e < kLanePending; ++e) {
      places[e] = own[e] == kNoEntry ? list_.size() : order[e] + count_at_most(list_, own[e]);
      if (own[e] != kNoEntry) pending_[order[e]] = own[e];
    }
    make_room();
#pragma unroll
    for (int e = 0; e < kLanePending; ++e) {
      if (places[e] < list_.size()) list_[places[e]] = own[e];
    }
    __syncwarp();
    worst_ = list_[list_.size() - 1];
    waiting_ = 0;
  }

  /// The last of the list, as of the latest merge.
  __device__ Entry worst() const { return worst_; }

 private:
  /// Moves the old entries back by the sorted pending ones that beat them, last first.
  __device__ void make_room() const {
    const Span<const Entry> sorted(pending_, waiting_);
    for (Index end = list_.size(); end > 0; end -= kWarpSize) {
      const Index place = end - 1 - lane_index();
      const Entry entry = place >= 0 ? list_[place] : kNoEntry;
      __syncwarp();
      if (entry == kNoEntry) continue;
      const Index moved = place + count_at_most(sorted, entry);
      if (moved < list_.size()) list_[moved] = entry;
    }
    __syncwarp();
  }

  const Search& search_;
  const float* query_;
  Span<const std::int32_t> excluded_;
  Span<Entry> list_;
  Entry* pending_;
  Entry worst_;
  int waiting_ = 0;
};

/// Whether `WarpSelection` may be `Aligned`.
inline bool in_whole_vectors(const Search& search) {
  const auto aligned = [](MatrixSpan<const float> matrix) {
    return reinterpret_cast<std::uintptr_t>(matrix.data) % sizeof(float4) == 0 &&
           matrix.stride % 4 == 0 && matrix.columns % 4 == 0;
  };
  return aligned(search.queries) && aligned(search.items);
}

/// Whether there are enough queries and items for `select_screened`, which is in screen.cu.
bool screening_pays(const TopK& operation);
void select_screened(Queue& queue, const TopK& operation);

}  // namespace tare::kernels
