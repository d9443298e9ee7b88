// Converts a column of short cells with no branches, many cells to a vector. Lengths vary from row
// to row, so a loop over characters would mostly pay for mispredictions.

#include <algorithm>
#include <bit>

#include "io/block.hpp"
#include "io/row_reader.hpp"
#include "io/values.hpp"
#include "runtime/simd.hpp"

namespace tare::detail {
namespace {

using kernels::Vector;

constexpr int kLanes = 4;

// In each lane eight characters, the first in the lowest byte, with '0' to '9' turned into 0 to 9.
using Words = Vector<std::uint64_t, kLanes>;
using Sizes = Vector<std::int64_t, kLanes>;
using Doubles = Vector<double, kLanes>;

// The cells of one column in consecutive rows.
class LaneCells {
 public:
  LaneCells(const Block& block, int column)
      : text_(block.text),
        begins_(block.begins.data() + column),
        ends_(block.ends.data() + column),
        width_(block.width) {}

  void advance(Index rows) {
    begins_ += rows * width_;
    ends_ += rows * width_;
  }
  // Makes every lane the first cell, so that none is past the last row.
  LaneCells only_first() const {
    LaneCells first = *this;
    first.width_ = 0;
    return first;
  }

  Sizes sizes() const {
    return Sizes(lanes([&](Index at) { return ends_[at] - begins_[at]; }));
  }
  // The eight characters from each cell's start.
  Words firsts() const {
    return characters([&](Index at) { return begins_[at]; });
  }
  // Those up to its end, if it has eight or more.
  Words lasts() const {
    return characters([&](Index at) { return std::max(ends_[at], 8U) - 8; });
  }

 private:
  template <class Get>
  Words lanes(const Get& get) const {
    return Words{get(0), get(width_), get(2 * width_), get(3 * width_)};
  }

  template <class Offset>
  Words characters(const Offset& offset) const {
    return lanes([&](Index at) { return load_word(text_ + offset(at)); }) ^ kEveryByte * '0';
  }

  const char* text_;
  const std::uint32_t* begins_;
  const std::uint32_t* ends_;
  Index width_;
};

// Writes `read(cells, faults)` for a column, and returns whether every cell was read. For one that
// is not, `read` gives all ones, as a comparison does where it holds, and sets its lane of
// `faults`.
template <class T, class Read>
bool convert_column(const Block& block, int column, T* out, const Read& read) {
  if (block.rows() == 0) return true;
  LaneCells cells(block, column);
  Sizes faults{};
  Index left = block.rows();
  for (; left >= kLanes; left -= kLanes, out += kLanes, cells.advance(kLanes)) {
    kernels::store(out, read(cells, faults));
  }
  for (; left > 0; --left, cells.advance(1)) *out++ = read(cells.only_first(), faults)[0];
  return (faults[0] | faults[1] | faults[2] | faults[3]) == 0;
}

// The first `count` characters, from 1 to 8, after leading zeros.
Words align_right(const Words& words, const Sizes& count) {
  return words << Words(-count << 3 & 63);
}

// A 1 in each byte that is not a digit.
Words other_than_digits(const Words& words) {
  return (words | (words + kEveryByte * (0x80 - 10))) >> 7 & kEveryByte;
}

// Joins neighbours into numbers of 2, 4 and 8 digits. Each product puts one in a lane's upper half.
Words value_of(const Words& digits) {
  using Pairs = Vector<std::uint16_t, 4 * kLanes>;
  using Fours = Vector<std::uint32_t, 2 * kLanes>;
  const Pairs pairs = Pairs(digits) * (10 << 8 | 1) >> 8;
  const Fours fours = Fours(pairs) * (100 << 16 | 1) >> 16;
  const auto scaled = Words(fours * Fours(Words{} + (1ULL << 32 | 10000)));
  return (scaled + (scaled << 32)) >> 32;
}

// AVX2 cannot convert 64-bit integers, but one below 2^52 is the mantissa of its sum with that.
Doubles to_doubles(const Words& integers) {
  return Doubles(integers | std::bit_cast<std::uint64_t>(0x1p52)) - 0x1p52;
}

// A cell of up to 16 characters, after leading zeros.
struct Aligned {
  Words high{};
  Words low{};

  Doubles value() const { return 1e8 * to_doubles(value_of(high)) + to_doubles(value_of(low)); }
};

template <int Longest>
Aligned aligned(const LaneCells& cells, const Words& firsts, const Sizes& sizes) {
  const Words head = align_right(firsts, sizes);
  if constexpr (Longest <= 8) return {.low = head};
  const auto two_words = Words(sizes > 8);
  return {head & two_words, (cells.lasts() & two_words) | (head & ~two_words)};
}

// Up to 15 digits, as a Unix time has. All ones are a NaN.
Doubles whole_numbers(const LaneCells& cells, Sizes& any_faults) {
  const Sizes sizes = cells.sizes();
  const Aligned digits = aligned<15>(cells, cells.firsts(), sizes);
  const Sizes faults = ((other_than_digits(digits.high) | other_than_digits(digits.low)) != 0) |
                       (sizes == 0) | (sizes > 15);
  any_faults |= faults;
  return Doubles(Sizes(digits.value()) | faults);
}

// Up to 15 digits and their power of ten are exact in a double, so the quotient is correctly
// rounded (Clinger 1990).
template <int Longest>
Doubles short_decimals(const LaneCells& cells, Sizes& any_faults) {
  const Sizes sizes = cells.sizes();
  const Words firsts = cells.firsts();
  const Sizes minus = (firsts & 0xff) == ('-' ^ '0');
  auto [high, low] = aligned<Longest>(cells, firsts & ~Words(minus & 0xff), sizes);

  const Words high_point = other_than_digits(high);
  const Words low_point = other_than_digits(low);
  const Words point = high_point | low_point;
  const auto in_high = Words(high_point != 0);
  const auto in_low = Words(low_point != 0);
  const Words high_byte = (high_point << 8) - high_point;
  const Words low_byte = (low_point << 8) - low_point;
  constexpr std::uint64_t kPoints = kEveryByte * ('.' ^ '0');
  const Words misfits = ((high ^ kPoints) & high_byte) | ((low ^ kPoints) & low_byte) |
                        (point & (point - 1)) | (in_high & in_low);
  const Sizes has_no_digit = sizes + Sizes(in_high | in_low) + minus <= 0;
  const Sizes faults = (misfits != 0) | (sizes > Longest) | has_no_digit;
  any_faults |= faults;

  // The digits before the point move up into its place.
  const Words before_low = (low_point - 1) & in_low;
  const Words before_high = (high_point - 1) & (in_high | in_low);
  const Aligned digits = {
      (high & ~(before_high | high_byte)) | (high & before_high) << 8,
      (low & ~(before_low | low_byte)) | (low & before_low) << 8 | (high >> 56 & in_low)};
  // A 1 in the point's place is the power of ten to divide by.
  const Doubles unit = to_doubles(value_of(point | (~(in_high | in_low) & 1ULL << 56)));
  Doubles value{};
  if constexpr (Longest <= 8) {
    value = to_doubles(value_of(digits.low)) / unit;
  } else {
    value = digits.value() / (in_high != 0 ? unit * 1e8 : unit);
  }
  return Doubles(Sizes(value) | Sizes(Words(minus) << 63) | faults);
}

Vector<std::int32_t, kLanes> small_integers(const LaneCells& cells, Index limit,
                                            Sizes& any_faults) {
  const Sizes sizes = cells.sizes();
  const Words firsts = cells.firsts();
  const Words digits = align_right(firsts, sizes);
  const auto numbers = Sizes(value_of(digits));
  const Sizes leading_zero = ((firsts & 0xff) == 0) & (sizes > 1);
  const Sizes faults = ((other_than_digits(digits) | Words(sizes - 1) >> 3) != 0) |
                       (numbers >= limit) | leading_zero;
  any_faults |= faults;
  static_assert(kUnknown == ~0);
  return __builtin_convertvector(numbers | faults, Vector<std::int32_t, kLanes>);
}

// A template argument, so that `Read` is inlined and compiled for the caller's vector width.
template <auto Read>
bool read_doubles(const Block& block, int column, double* numbers) {
  return convert_column(block, column, numbers,
                        [](const LaneCells& cells, Sizes& faults) { return Read(cells, faults); });
}

}  // namespace

// The first cell suggests the cheapest reader that may do.
TARE_FOR_EACH_VECTOR_WIDTH bool read_short_decimals(const Block& block, int column,
                                                    double* numbers) {
  if (block.rows() == 0) return true;
  const std::string_view first = block.cell(0, column);
  if (first.size() <= 8) {
    if (read_doubles<short_decimals<8>>(block, column, numbers)) return true;
  } else if (std::ranges::all_of(first, is_digit)) {
    if (read_doubles<whole_numbers>(block, column, numbers)) return true;
  }
  return read_doubles<short_decimals<15>>(block, column, numbers);
}

TARE_FOR_EACH_VECTOR_WIDTH bool read_small_integers(const Block& block, int column, Index limit,
                                                    std::int32_t* numbers) {
  return convert_column(block, column, numbers, [&](const LaneCells& cells, Sizes& faults) {
    return small_integers(cells, limit, faults);
  });
}

}  // namespace tare::detail
