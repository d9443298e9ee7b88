// Scores stay in registers, and are compared there with the worst that each query has kept.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "runtime/dots.hpp"
#include "topk/byte_screen.hpp"
#include "topk/lists.hpp"
#include "topk/sketch.hpp"

namespace tare::kernels {
namespace {

/// With fewer queries than this, a vector runs along one dot product instead of across queries.
constexpr Index kFewestPanelQueries = 8;
/// The fewest queries that share a task, and so each read of the items from memory.
constexpr Index kTaskQueries = 128;
constexpr int kTileItems = 6;
/// Items that stay in cache while each of a task's panels passes over them.
constexpr Index kChunkItems = Index{32} * kTileItems;

/// A bit for each lane in which a > b. The compiler's vectors have no such operation.
template <class Values>
unsigned lanes_above(const Values& a, const Values& b) {
  unsigned bits = 0;
  for (unsigned lane = 0; lane < sizeof a / sizeof(float); ++lane) {
    bits |= (a[lane] > b[lane] ? 1U : 0U) << lane;
  }
  return bits;
}

#ifdef __x86_64__
// NOLINTBEGIN(portability-simd-intrinsics): the template above serves other processors.
inline unsigned lanes_above(const Floats<4>& a, const Floats<4>& b) {
  return _mm_movemask_ps(_mm_cmpgt_ps(a, b));
}

[[gnu::target("avx2")]] inline unsigned lanes_above(const Floats<8>& a, const Floats<8>& b) {
  return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_GT_OQ));
}

[[gnu::target("avx512f")]] inline unsigned lanes_above(const Floats<16>& a, const Floats<16>& b) {
  return _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ);
}
// NOLINTEND(portability-simd-intrinsics)
#endif

/// One query's list, as a heap with the worst entry on top. Items must come in ascending order.
class Selection {
 public:
  Selection(const Search& search, const Lists& lists, Index query, Index slice)
      : heap_(lists.list(query, slice)),
        excluded_(search.excluded[search.row_of(lists.first_query + query)]) {}

  /// The score to beat.
  float threshold() const { return score_of(heap_[0]); }

  /// `score` is above the threshold.
  void offer(float score, Index item) const {
    if (holds(excluded_, item)) return;
    const Entry entry = make_entry(score, item);
    Index hole = 0;
    for (Index child = 1; child < heap_.size(); child = 2 * hole + 1) {
      if (child + 1 < heap_.size()) child += heap_[child + 1] > heap_[child] ? 1 : 0;
      if (heap_[child] < entry) break;
      heap_[hole] = heap_[child];
      hole = child;
    }
    heap_[hole] = entry;
  }

  void finish() const { std::sort(heap_.data(), heap_.data() + heap_.size()); }

 private:
  Span<Entry> heap_;
  Span<const std::int32_t> excluded_;
};

/// A tile's rows. Past `end` the last row repeats, so that every item is scored by the same code.
std::array<const float*, kTileItems> tile_rows(const Search& search, Index first, Index end) {
  std::array<const float*, kTileItems> rows{};
  for (int j = 0; j < kTileItems; ++j) rows[j] = search.items.row(std::min(first + j, end - 1));
  return rows;
}

/// One query reads each item once, so memory bounds it. A tile reads its rows side by side, in an
/// order that the processor's own prefetcher follows poorly.
template <int Lanes>
void scan_alone(const Search& search, const float* query, const Selection& selection, Index begin,
                Index end) {
  const Index rank = search.items.columns;
  const Index whole = rank / Lanes * Lanes;
  constexpr Index kFloatsAhead = 2048;
  const Index ahead = ceil_div(kFloatsAhead, std::max<Index>(rank, 1));
  float threshold = selection.threshold();
  for (Index first = begin; first < end; first += kTileItems) {
    const auto rows = tile_rows(search, first, end);
    if (first + ahead + kTileItems < end) {
      prefetch_floats(search.items.row(first + ahead), kTileItems * search.items.stride);
    }
    Floats<Lanes> sums[kTileItems] = {};
    for (Index d = 0; d < whole; d += Lanes) {
      const Floats<Lanes> part = load<Lanes>(query + d);
#pragma GCC unroll 8
      for (int j = 0; j < kTileItems; ++j) sums[j] += part * load<Lanes>(rows[j] + d);
    }
    float dots[kTileItems];
#pragma GCC unroll 8
    for (int j = 0; j < kTileItems; ++j) dots[j] = sum_of_lanes<Lanes>(sums[j]);
    for (Index item = first; item < std::min(first + kTileItems, end); ++item) {
      float dot = dots[item - first];
      for (Index d = whole; d < rank; ++d) dot += query[d] * rows[item - first][d];
      const float score = search.scale_of(item) * dot + search.bias_of(item);
      if (!(score > threshold)) continue;
      selection.offer(score, item);
      threshold = selection.threshold();
    }
  }
}

/// A bit for each item of a block whose score may be above `threshold`. `query` is padded to whole
/// words, and `slack` bounds the error of its product with a row of codes.
template <int Lanes>
unsigned block_survivors(const Search& search, const float* query, float slack, Index block,
                         float threshold) {
  constexpr int kVectors = ItemSketch::kBlockItems / Lanes;
  constexpr Index kWordsAhead = 1024;
  const ItemSketch& sketch = *search.sketch;
  const Index last = std::ssize(sketch.codes) - 1;
  Floats<Lanes> sums[kVectors][4] = {};
  for (Index word = 0; word < sketch.words; ++word) {
    const Index at = (block * sketch.words + word) * ItemSketch::kBlockItems;
    __builtin_prefetch(&sketch.codes[std::min(at + kWordsAhead, last)]);
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      const auto codes = load<Lanes>(&sketch.codes[at + Index{v} * Lanes]);
#pragma GCC unroll 4
      for (int byte = 0; byte < 4; ++byte) {
        const auto on_top = std::bit_cast<Vector<std::int32_t, Lanes>>(codes << (24 - 8 * byte));
        sums[v][byte] += query[4 * word + byte] * __builtin_convertvector(on_top, Floats<Lanes>);
      }
    }
  }
  unsigned passed = 0;
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) {
    const Index first = block * ItemSketch::kBlockItems + Index{v} * Lanes;
    const Floats<Lanes> dots = (sums[v][0] + sums[v][1] + (sums[v][2] + sums[v][3])) * 0x1p-24F;
    const Floats<Lanes> biases =
        search.biases.empty() ? Floats<Lanes>{} : load<Lanes>(&search.biases[first]);
    const Floats<Lanes> highest = load<Lanes>(&sketch.steps[first]) * (dots + slack) + biases;
    passed |= lanes_above(highest, Floats<Lanes>{} + threshold) << v * Lanes;
  }
  return passed;
}

/// Gives what `scan_alone` does, but reads in float only the items that the sketch cannot rule out.
template <int Lanes>
void scan_sketch(const Search& search, const float* query, const Selection& selection, Index begin,
                 Index end) {
  constexpr Index kBlock = ItemSketch::kBlockItems;
  const Index rank = search.items.columns;
  std::vector<float> padded(query, query + rank);
  padded.resize(round_up(rank, 4));
  float length = 0;
  for (const float element : padded) length += std::abs(element);
  // Half a step for each code, and more for the rounding of both dot products.
  const float slack = length * (0.51F + 0x1p-15F * static_cast<float>(rank));
  const bool may_overflow = length > 1e20F;
  const Index head = may_overflow ? end : std::min(round_up(begin, kBlock), end);
  const Index tail = std::max(end / kBlock * kBlock, head);

  scan_alone<Lanes>(search, query, selection, begin, head);
  for (Index first = head; first < tail; first += kBlock) {
    unsigned passed =
        block_survivors<Lanes>(search, padded.data(), slack, first / kBlock, selection.threshold());
    for (unsigned left = search.allowed.empty() ? 0 : passed; left != 0; left &= left - 1) {
      const int j = std::countr_zero(left);
      if (search.allowed[first + j] == 0) passed &= ~(1U << j);
    }
    if (passed == 0) continue;
    scan_alone<Lanes>(search, query, selection, first + std::countr_zero(passed),
                      first + std::bit_width(passed));
  }
  scan_alone<Lanes>(search, query, selection, tail, end);
}

/// A few vectors' worth of queries, transposed so that each lane holds one. The items are then read
/// where they lie, one number at a time.
template <int Lanes>
class Panel {
 public:
  /// With `kTileItems`, this fills the 32 registers of AVX-512 or the 16 of the others.
  static constexpr int kVectors = Lanes == 16 ? 4 : 2;
  static constexpr Index kQueries = Index{kVectors} * Lanes;

  Panel(const Search& search, Index first_query, std::span<const Selection> selections)
      : selections_(selections), columns_(search.queries.columns) {
    thresholds_.fill(-kNoScore);  // No score passes in a lane without a query.
    for (Index q = 0; q < std::ssize(selections); ++q) {
      thresholds_[q] = selections[q].threshold();
      const float* query = search.queries.row(search.row_of(first_query + q));
      for (Index d = 0; d < search.queries.columns; ++d) columns_[d].values[q] = query[d];
    }
  }

  /// The score that each query has to beat.
  const float* thresholds() const { return thresholds_.data(); }

  /// `items` ascend. In the last tile the last one repeats.
  void scan(const Search& search, const std::int32_t* items, Index count) {
    for (Index first = 0; first < count; first += kTileItems) {
      std::array<const float*, kTileItems> rows{};
      for (int j = 0; j < kTileItems; ++j)
        rows[j] = search.items.row(items[std::min(first + j, count - 1)]);
      Floats<Lanes> sums[kTileItems][kVectors] = {};
      for (Index d = 0; d < std::ssize(columns_); ++d) {
#pragma GCC unroll 8
        for (int j = 0; j < kTileItems; ++j) {
#pragma GCC unroll 4
          for (int v = 0; v < kVectors; ++v) {
            sums[j][v] += rows[j][d] * load<Lanes>(&columns_[d].values[v * Lanes]);
          }
        }
      }
#pragma GCC unroll 8
      for (int j = 0; j < kTileItems; ++j) {
        if (first + j < count) offer(search, items[first + j], sums[j]);
      }
    }
  }

 private:
  struct alignas(sizeof(Floats<Lanes>)) Column {
    std::array<float, kQueries> values{};
  };

  void offer(const Search& search, Index item, const Floats<Lanes> (&dots)[kVectors]) {
    const float scale = search.scale_of(item);
    const float bias = search.bias_of(item);
    std::array<float, kQueries> scores;
    std::uint64_t passed = 0;
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      const Floats<Lanes> part = scale * dots[v] + bias;
      store(&scores[v * Lanes], part);
      passed |= std::uint64_t{lanes_above(part, load<Lanes>(&thresholds_[v * Lanes]))} << v * Lanes;
    }
    for (; passed != 0; passed &= passed - 1) {
      const int q = std::countr_zero(passed);
      selections_[q].offer(scores[q], item);
      thresholds_[q] = selections_[q].threshold();
    }
  }

  std::span<const Selection> selections_;
  std::vector<Column> columns_;
  std::array<float, kQueries> thresholds_;
};

template <int Lanes>
void scan_chunk(const Search& search, std::vector<Panel<Lanes>>& panels, Index begin, Index end) {
  std::array<std::int32_t, kChunkItems> items;
  std::iota(items.begin(), items.begin() + (end - begin), static_cast<std::int32_t>(begin));
  for (Panel<Lanes>& panel : panels) panel.scan(search, items.data(), end - begin);
}

/// Each panel scores only the items that the byte screen leaves it.
template <int Lanes>
void scan_screened(const Search& search, const std::vector<ByteRows>& queries,
                   std::vector<Panel<Lanes>>& panels, Index begin, Index end) {
  static_assert(Panel<Lanes>::kQueries == kScreenQueries);
  ByteRows items;
  std::array<std::int32_t, kChunkItems> survivors;
  // The screen rests while most items pass it, as they do until the lists hold good ones.
  Index rest_end = begin + kChunkItems;
  for (Index chunk = begin; chunk < end; chunk += kChunkItems) {
    const Index chunk_end = std::min(chunk + kChunkItems, end);
    if (chunk < rest_end) {
      scan_chunk(search, panels, chunk, chunk_end);
      continue;
    }
    code_items(search, chunk, chunk_end, items);
    Index passed = 0;
    for (Index p = 0; p < std::ssize(panels); ++p) {
      const Index count = screen_items(search, queries[p], panels[p].thresholds(), items, chunk,
                                       chunk_end, survivors.data());
      panels[p].scan(search, survivors.data(), count);
      passed += count;
    }
    if (2 * passed > kChunkItems * std::ssize(panels)) rest_end = chunk + (chunk - begin) / 2;
  }
}

template <int Lanes>
void scan_together(const Queue& queue, const Search& search, Index first_query,
                   std::span<const Selection> selections, Index begin, Index end) {
  [[maybe_unused]] const bool screened = can_screen_in_bytes(queue, search);
  std::vector<Panel<Lanes>> panels;
  std::vector<ByteRows> coded;
  for (Index q = 0; q < std::ssize(selections); q += Panel<Lanes>::kQueries) {
    const Index width = std::min(Panel<Lanes>::kQueries, std::ssize(selections) - q);
    panels.emplace_back(search, first_query + q, selections.subspan(q, width));
    if constexpr (Lanes == 16) {
      if (screened) coded.push_back(code_queries(search, first_query + q, width));
    }
  }
  if constexpr (Lanes == 16) {
    if (screened) return scan_screened(search, coded, panels, begin, end);
  }
  for (Index chunk = begin; chunk < end; chunk += kChunkItems) {
    scan_chunk(search, panels, chunk, std::min(chunk + kChunkItems, end));
  }
}

/// Fills the lists of one slice for the queries [first, last) of the batch.
void select(const Queue& queue, const Search& search, const Lists& lists, Index first, Index last,
            Index slice) {
  std::vector<Selection> selections;
  for (Index query = first; query < last; ++query) {
    selections.emplace_back(search, lists, query, slice);
  }
  const Index first_query = lists.first_query + first;
  const Index begin = slice * lists.slice_items;
  const Index end = std::min(begin + lists.slice_items, search.items.rows);
  with_simd(queue, [&](auto lanes) {
    if (search.query_count() >= kFewestPanelQueries) {
      return scan_together<lanes>(queue, search, first_query, selections, begin, end);
    }
    for (Index q = 0; q < std::ssize(selections); ++q) {
      const float* query = search.queries.row(search.row_of(first_query + q));
      if (search.sketch != nullptr && search.scales.empty()) {
        scan_sketch<lanes>(search, query, selections[q], begin, end);
      } else {
        scan_alone<lanes>(search, query, selections[q], begin, end);
      }
    }
  });
  for (const Selection& selection : selections) selection.finish();
}

}  // namespace

void TopK::on_cpu(Queue& queue) const {
  // Slices only keep idle threads busy. A score does not depend on them, so neither does the
  // result.
  constexpr Index kLeastSliceFloats = 1 << 18;
  const Index queries = std::max<Index>(search.query_count(), 1);
  const Index slices = std::min(ceil_div(queue.threads(), ceil_div(queries, kTaskQueries)),
                                search.items.rows * search.items.columns / kLeastSliceFloats);
  select_and_merge(queue, *this, slices, queries, [&](const Lists& lists) {
    // Each task codes the items for the screen, so with many queries it takes more of them.
    const Index shares = lists.queries / (2 * kTaskQueries * queue.threads());
    const Index grain = kTaskQueries * std::clamp<Index>(shares + 1, 1, 4);
    const Index tasks = ceil_div(lists.queries, grain) * lists.slices;
    parallel_tasks(queue.threads(), tasks, [&](Index task, int /*worker*/) {
      const Index first = task / lists.slices * grain;
      select(queue, search, lists, first, std::min(first + grain, lists.queries),
             task % lists.slices);
    });
  });
}

}  // namespace tare::kernels
