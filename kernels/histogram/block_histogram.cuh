#pragma once

// A block's part of the matching pass: the terms of the bins, and their sums in fixed point.
//
// Shared memory's banks set the speed, so the layout follows the number of bins:
//   few        up to 32 interleaved copies of the terms and sums, so that lanes never collide;
//   more       one copy;
//   too many   each row of the grid sums one window of the bins. The terms stay in shared memory
//              while they leave room for a window, and are otherwise read through the cache.

#include <cstdint>

#include "histogram/counters.cuh"
#include "histogram/rows.hpp"

namespace tare::kernels {

template <class Real>
struct Precision;

template <>
struct Precision<float> {
  using Amount = unsigned;
  static constexpr int kWords = 1;
  __device__ static Amount to_amount(float scaled) { return __float2uint_rn(scaled); }
};

/// A second word holds 32 more bits of the fraction.
template <>
struct Precision<double> {
  using Amount = Counter;
  static constexpr int kWords = 2;
  __device__ static Amount to_amount(double scaled) { return static_cast<Amount>(scaled * 0x1p32); }
};

/// Rows outside a window add to a spare word of their lane, which costs less than a branch.
constexpr int kSpareWords = kWarpSize;

struct BinLayout {
  int bins;
  int window;  // The bins that one block sums.
  int copies;
  bool terms_in_shared;
};

/// The bins of 8 consecutive rows.
struct BinPack {
  uint4 words;

  __device__ static BinPack load(const BinColumn& column, Index pack) {
    return {__ldcs(reinterpret_cast<const uint4*>(column.bins) + pack)};
  }

  // start + step * the bin of row j, in one instruction. `step` is below 256.
  __device__ unsigned offset(int j, unsigned step, unsigned start) const {
    const unsigned word = j < 2 ? words.x : j < 4 ? words.y : j < 6 ? words.z : words.w;
    return __dp2a_lo(word, j % 2 == 0 ? step : step << 8, start);
  }

  __device__ bool all_equal() const {
    const unsigned pair = (words.x & 0xffff) * 0x10001;
    return ((words.x ^ pair) | (words.y ^ pair) | (words.z ^ pair) | (words.w ^ pair)) == 0;
  }
};

/// One block's terms and sums. `kWhole` says that all of both are in shared memory.
template <class Real, bool kWhole>
class BlockHistogram {
 public:
  using Amount = typename Precision<Real>::Amount;

  // The whole block calls it.
  __device__ BlockHistogram(const BinLayout& layout, const Real* terms, Counter* sums)
      : bins_(layout.bins),
        copies_(kWhole ? layout.copies : 1),
        copy_(lane_index() & (copies_ - 1)),
        first_(kWhole ? 0 : static_cast<int>(blockIdx.y) * layout.window),
        count_(bins_ - first_ < layout.window ? bins_ - first_ : layout.window),
        sums_(sums + first_) {
    Real* shared = dynamic_shared<Real>();
    const bool terms_in_shared = kWhole || layout.terms_in_shared;
    const int term_slots = terms_in_shared ? bins_ * copies_ : 0;
    for (int slot = threadIdx.x; slot < term_slots; slot += blockDim.x) {
      shared[slot] = terms[slot / copies_];
    }
    terms_ = terms_in_shared ? shared : terms;
    words_ = reinterpret_cast<unsigned*>(shared + term_slots);
    clear_words(words_, Precision<Real>::kWords * slots());
    __syncthreads();
  }

  template <Link kLink>
  __device__ void look_up(const BinColumn& column, const BinPack& pack,
                          Real (&free)[kRowsPerLoad]) const {
    const unsigned step = copies_ * sizeof(Real);
    const unsigned start = column.first * step + copy_ * sizeof(Real);
#pragma unroll
    for (int j = 0; j < kRowsPerLoad; ++j) {
      const char* term = reinterpret_cast<const char*>(terms_) + pack.offset(j, step, start);
      free[j] = combine<kLink>(free[j], *reinterpret_cast<const Real*>(term));
    }
  }

  // Returns a bit for each row whose word wrapped around, for `carry`. With no branch between them,
  // a pack's additions are in flight together.
  //
  // `total` is the sum of `amounts`. A log sorted by user or time has long runs in one bin, and a
  // pack inside a run needs one addition.
  __device__ unsigned add(const BinColumn& column, const BinPack& pack,
                          const Amount (&amounts)[kRowsPerLoad], Amount total) const {
    const int first = column.first - first_;
    if (!kWhole && (first >= count_ || first + column.count <= 0)) return 0;
    return pack.all_equal() ? add_rows<1>(first, pack, &total)
                            : add_rows<kRowsPerLoad>(first, pack, amounts);
  }

  // Takes the words that wrapped around into their global counters. `wrapped` has a byte for each
  // of `columns`. That is rare, so the bins are read again.
  __device__ void carry(const BinColumn* columns, Index pack, std::uint64_t wrapped) const {
    for (; wrapped != 0; wrapped &= wrapped - 1) {
      const int bit = __ffsll(wrapped) - 1;
      const BinColumn column = columns[bit / kRowsPerLoad];
      const int bin = column.first - first_ + column.bins[pack * kRowsPerLoad + bit % kRowsPerLoad];
      if (kWhole || (bin >= 0 && bin < count_)) add_carry(sums_ + bin);
    }
  }

  // The whole block calls it.
  __device__ void flush() const {
    __syncthreads();
#pragma unroll
    for (int word = 0; word < Precision<Real>::kWords; ++word) {
      flush_words(words_ + word * slots(), copies_, sums_ + word * bins_, count_);
    }
  }

 private:
  __device__ int slots() const { return kWhole ? count_ * copies_ : count_ + kSpareWords; }

  template <int kRows>
  __device__ unsigned add_rows(int first, const BinPack& pack, const Amount* amounts) const {
    const unsigned step = copies_ * sizeof(unsigned);
    const unsigned start = first * step + copy_ * sizeof(unsigned);
    const unsigned spare = (count_ + lane_index()) * sizeof(unsigned);
    const auto add_to = [&](unsigned* words, int j, unsigned amount) {
      unsigned offset = pack.offset(j, step, start);  // Huge for a bin before the window.
      if (!kWhole && offset > spare) offset = spare;
      return add_overflows(reinterpret_cast<unsigned*>(reinterpret_cast<char*>(words) + offset),
                           amount);
    };
    unsigned whole_parts[kRows];
#pragma unroll
    for (int j = 0; j < kRows; ++j) {
      whole_parts[j] = static_cast<unsigned>(amounts[j]);
      if constexpr (Precision<Real>::kWords == 2) {
        whole_parts[j] =
            static_cast<unsigned>(amounts[j] >> 32) + add_to(words_ + slots(), j, whole_parts[j]);
      }
    }
    unsigned wrapped = 0;
#pragma unroll
    for (int j = 0; j < kRows; ++j) {
      if (add_to(words_, j, whole_parts[j])) wrapped |= 1U << j;
    }
    return wrapped;
  }

  int bins_;
  int copies_;
  int copy_;
  int first_;
  int count_;
  Counter* sums_;
  const Real* terms_;
  unsigned* words_;
};

}  // namespace tare::kernels
