#include "topk/byte_screen.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "runtime/dots.hpp"

namespace tare::kernels {

#ifdef __x86_64__
// NOLINTBEGIN(portability-simd-intrinsics): other processors score every item in float.
namespace {

using Words = Vector<std::int32_t, 16>;

constexpr int kScreenItems = 6;
constexpr int kScreenVectors = kScreenQueries / 16;
// Between these, no product in a score or in its bound overflows or loses digits.
constexpr float kLeastStep = 0x1p-60F;
constexpr float kGreatestStep = 0x1p40F;
constexpr float kUnbounded = std::numeric_limits<float>::quiet_NaN();

Index words_of(const Search& search) { return ceil_div(search.items.columns, 4); }

template <bool Greatest, class Lanes>
[[gnu::target("avx512f"), gnu::always_inline]] inline Lanes join(const Lanes& a, const Lanes& b) {
  if constexpr (Greatest) return a > b ? a : b;
  return a + b;
}

// The greatest lane, or else their sum.
template <bool Greatest>
[[gnu::target("avx512f"), gnu::always_inline]] inline std::int32_t across_lanes(const Words& v) {
  const auto eight = join<Greatest>(__builtin_shufflevector(v, v, 0, 1, 2, 3, 4, 5, 6, 7),
                                    __builtin_shufflevector(v, v, 8, 9, 10, 11, 12, 13, 14, 15));
  auto four = join<Greatest>(__builtin_shufflevector(eight, eight, 0, 1, 2, 3),
                             __builtin_shufflevector(eight, eight, 4, 5, 6, 7));
  four = join<Greatest>(four, __builtin_shufflevector(four, four, 2, 3, 0, 1));
  return join<Greatest>(four, __builtin_shufflevector(four, four, 1, 0, 3, 2))[0];
}

[[gnu::target("avx512f"), gnu::always_inline]] inline Floats<16> load_part(const float* row,
                                                                           Index d, Index rank) {
  return _mm512_maskz_loadu_ps(rank - d >= 16 ? 0xffff : (1U << (rank - d)) - 1, row + d);
}

// 0 for a row of zeros.
[[gnu::target("avx512f"), gnu::flatten]] float step_of(const float* row, Index rank) {
  Words largest{};  // The bits of magnitudes are in their order.
  for (Index d = 0; d < rank; d += 16) {
    const Words magnitude = reinterpret_cast<Words>(load_part(row, d, rank)) & 0x7fffffff;
    largest = magnitude > largest ? magnitude : largest;
  }
  const auto top = std::bit_cast<float>(across_lanes<true>(largest));
  if (top == 0) return 0;
  return top <= kGreatestStep ? std::max(top * (1.0F / 127), kLeastStep) : kUnbounded;
}

// Writes signed codes, and zeros up to a multiple of 16. Returns the sum of |code| + `times` code.
[[gnu::target("avx512f"), gnu::flatten]] std::int32_t code_row(const float* row, Index rank,
                                                               float step, int times,
                                                               std::int32_t* words) {
  const float per_step = step > 0 ? 1 / step : 0;
  Words sums{};
  for (Index d = 0; d < rank; d += 16) {
    const __m512i codes =
        _mm512_maskz_cvtps_epi32(step > 0 ? 0xffff : 0, load_part(row, d, rank) * per_step);
    store(words + d / 4, _mm512_maskz_cvtepi32_epi8(0xffff, codes));
    const auto lanes = reinterpret_cast<Words>(codes);
    sums += (lanes < 0 ? -lanes : lanes) + times * lanes;
  }
  return across_lanes<false>(sums);
}

[[gnu::target("avx512f"), gnu::flatten]] void code_chunk(const Search& search, Index begin,
                                                         Index end, ByteRows& items) {
  constexpr Index kItemsAhead = 16;
  const Index rank = search.items.columns;
  const Index words = words_of(search);
  // In two loops, so that no item waits for its own division.
  for (Index item = begin; item < end; ++item) {
    prefetch_floats(search.items.row(std::min(item + kItemsAhead, search.items.rows - 1)), rank);
    items.steps[item - begin] = step_of(search.items.row(item), rank);
  }
  for (Index j = 0; j < end - begin; ++j) {
    // The offset also takes back the queries' 128.
    const float step = items.steps[j];
    items.offsets[j] =
        code_row(search.items.row(begin + j), rank, step, -256, &items.words[j * words]) / 2 + 1;
    const float scale = search.scale_of(begin + j);
    const bool bounded = step == 0 || (step * scale >= kLeastStep && step * scale <= kGreatestStep);
    items.steps[j] = bounded ? step * scale : kUnbounded;
  }
}

// It loads by intrinsics, as Clang lets no vector cross into code for other instructions.
[[gnu::target("avx512f,avx512vnni,fma"), gnu::flatten]] Index screen_chunk(
    const Search& search, const ByteRows& queries, const float* thresholds, const ByteRows& items,
    Index begin, Index end, std::int32_t* survivors) {
  const Index words = words_of(search);
  const std::int32_t* const panel = queries.words.data();
  Index count = 0;
  for (Index first = 0; first < end - begin; first += kScreenItems) {
    const std::int32_t* tile = &items.words[first * words];
    Words sums[kScreenItems][kScreenVectors];
#pragma GCC unroll 24
    for (int t = 0; t < kScreenItems * kScreenVectors; ++t) {
      sums[t / kScreenVectors][t % kScreenVectors] =
          reinterpret_cast<Words>(_mm512_loadu_si512(&queries.offsets[t % kScreenVectors * 16])) +
          items.offsets[first + t / kScreenVectors];
    }
    Index w = 0;
    do {
#pragma GCC unroll 24
      for (int t = 0; t < kScreenItems * kScreenVectors; ++t) {
        Words& sum = sums[t / kScreenVectors][t % kScreenVectors];
        sum = reinterpret_cast<Words>(_mm512_dpbusd_epi32(
            reinterpret_cast<__m512i>(sum),
            _mm512_loadu_si512(panel + w * kScreenQueries + t % kScreenVectors * 16),
            _mm512_set1_epi32(tile[t / kScreenVectors * words + w])));
      }
    } while (++w < words);
#pragma GCC unroll kScreenItems
    for (int j = 0; j < kScreenItems; ++j) {
      const Index item = begin + first + j;
      if (item >= end) break;
      const float bias = search.bias_of(item);
      __mmask16 below = 0xffff;
#pragma GCC unroll kScreenVectors
      for (int v = 0; v < kScreenVectors; ++v) {
        const Floats<16> highest = __builtin_convertvector(sums[j][v], Floats<16>) *
                                       items.steps[first + j] *
                                       _mm512_loadu_ps(&queries.steps[v * 16]) +
                                   bias;
        below = _mm512_mask_cmp_ps_mask(below, highest, _mm512_loadu_ps(thresholds + v * 16),
                                        _CMP_LE_OQ);
      }
      survivors[count] = static_cast<std::int32_t>(item);
      count += below == 0xffff ? 0 : 1;
    }
  }
  return count;
}

}  // namespace

bool can_screen_in_bytes(const Queue& queue, const Search& search) {
  // Shorter rows gain nothing, and longer ones have loose bounds.
  return search.items.columns >= 16 && search.items.columns <= 4096 && simd_lanes(queue) == 16 &&
         __builtin_cpu_supports("avx512vnni");
}

ByteRows code_queries(const Search& search, Index first, Index count) {
  const Index rank = search.items.columns;
  ByteRows panel{std::vector<std::int32_t>(words_of(search) * kScreenQueries),
                 std::vector<std::int32_t>(kScreenQueries), std::vector<float>(kScreenQueries)};
  std::vector<std::int32_t> words(round_up(rank, 16) / 4);
  // Beyond the half, this allows for the rounding of the codes, of the bound and of the score.
  const double share = 0.51 + 0x1p-15 * static_cast<double>(rank);
  for (Index q = 0; q < count; ++q) {
    const float* row = search.queries.row(search.row_of(first + q));
    panel.steps[q] = step_of(row, rank);
    const Index length = code_row(row, rank, panel.steps[q], 0, words.data());
    panel.offsets[q] = static_cast<std::int32_t>(share * static_cast<double>(length + rank)) + 2;
    // The instruction takes one side unsigned, so these codes are raised by 128.
    for (Index w = 0; w < words_of(search); ++w) {
      panel.words[w * kScreenQueries + q] = static_cast<std::int32_t>(words[w] ^ 0x80808080U);
    }
  }
  return panel;
}

void code_items(const Search& search, Index begin, Index end, ByteRows& items) {
  const Index count = round_up(end - begin, kScreenItems);
  items.words.resize(count * words_of(search) + 4);
  items.offsets.resize(count);
  items.steps.resize(count);
  code_chunk(search, begin, end, items);
}

Index screen_items(const Search& search, const ByteRows& queries, const float* thresholds,
                   const ByteRows& items, Index begin, Index end, std::int32_t* survivors) {
  return screen_chunk(search, queries, thresholds, items, begin, end, survivors);
}
// NOLINTEND(portability-simd-intrinsics)
#else
bool can_screen_in_bytes(const Queue& /*queue*/, const Search& /*search*/) { return false; }
#endif

}  // namespace tare::kernels
