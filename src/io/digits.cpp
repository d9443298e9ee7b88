#include "io/digits.hpp"

#include <array>
#include <bit>

#include "io/row_reader.hpp"
#include "io/values.hpp"

namespace tare::detail {
namespace {

// Eight characters, the first in the lowest byte, with '0' to '9' turned into 0 to 9.
using Word = std::uint64_t;

constexpr Index kBatch = 256;
constexpr Word kZeros = kEveryByte * '0';

Word all_ones_if(bool condition) { return -static_cast<Word>(condition); }

// The first `count` characters, up to 8, after leading zeros. One shift of 64 would be undefined.
Word align_right(Word word, Word count) { return word << (32 - 4 * count) << (32 - 4 * count); }

// A 1 in each byte that is not a digit.
Word other_than_digits(Word word) {
  return (word | (word + kEveryByte * (0x80 - 10))) >> 7 & kEveryByte;
}

// Joins neighbours into numbers of 2, 4 and 8 digits.
std::int32_t value_of(Word word) {
  word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
  word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
  return static_cast<std::int32_t>(word * 10000 + (word >> 32));
}

// The last 16 characters of a cell, as two words, after leading zeros.
struct Aligned {
  Word high = 0;
  Word low = 0;
};

// `first` starts at the cell, and `last` ends with it if it is longer than a word.
template <int Words>
Aligned aligned(Word first, Word last, Word size) {
  if constexpr (Words == 1) return {0, align_right(first, size)};
  const Word two_words = all_ones_if(size > 8);
  return {align_right(first, (size - 8) & two_words),
          align_right((last & two_words) | (first & ~two_words),
                      (8 & two_words) | (size & ~two_words))};
}

double unless(Word faults, double value) {
  return std::bit_cast<double>(std::bit_cast<Word>(value) |
                               (std::bit_cast<Word>(kNoValue) & all_ones_if(faults != 0)));
}

// Up to 15 digits, as a Unix time has.
double whole_number(Word first, Word last, Word size) {
  const auto [high, low] = aligned<2>(first, last, size);
  return unless(other_than_digits(high) | other_than_digits(low) | all_ones_if(size - 1 >= 15),
                1e8 * value_of(high) + value_of(low));
}

// Up to 15 digits and their power of ten are exact in a double, so the quotient is correctly
// rounded (Clinger 1990).
template <int Words>
double short_decimal(Word first, Word last, Word size) {
  const Word minus = (first & 0xff) == ('-' ^ '0');
  auto [high, low] = aligned<Words>(first & ~(-minus & 0xff), last, size);

  const Word high_point = other_than_digits(high);
  const Word low_point = other_than_digits(low);
  const Word point = high_point | low_point;
  const Word in_high = all_ones_if(high_point != 0);
  const Word in_low = all_ones_if(low_point != 0);
  high ^= high_point * ('.' ^ '0');
  low ^= low_point * ('.' ^ '0');
  const Word faults = (high & high_point * 0xff) | (low & low_point * 0xff) |
                      (point & (point - 1)) | (in_high & in_low) | all_ones_if(size > 15) |
                      all_ones_if(size + (in_high | in_low) == minus);

  // The digits before the point move up into its place.
  const Word before_low = (low_point - 1) & in_low;
  const Word before_high = (high_point - 1) & (in_high | in_low);
  low = (low & ~before_low) | (low & before_low) << 8 | (high >> 56 & in_low);
  high = (high & ~before_high) | (high & before_high) << 8;
  // A 1 in the point's place is the power of ten to divide by.
  const Word unit = point | (~(in_high | in_low) & Word{1} << 56);
  const double power =
      value_of(unit) * (1 + std::bit_cast<double>(std::bit_cast<Word>(1e8 - 1) & in_high));
  const double value = (1e8 * value_of(high) + value_of(low)) / power;
  return unless(faults, std::bit_cast<double>(std::bit_cast<Word>(value) | minus << 63));
}

std::int32_t small_integer(Word first, Word size, Index limit) {
  const Word fits = all_ones_if(size - 1 < 8);
  const Word digits = align_right(first, size & fits);
  const std::int32_t number = value_of(digits);
  const Word leading_zero = all_ones_if((first & 0xff) == 0) & (size - 1);
  const Word faults =
      other_than_digits(digits) | ~fits | all_ones_if(number >= limit) | leading_zero;
  static_assert(kUnknown == ~0);
  return number | static_cast<std::int32_t>(all_ones_if(faults != 0));
}

// The words of consecutive rows of a column, side by side so that a loop over them vectorises.
class Batch {
 public:
  Batch(const Block& block, int column, Index first_row)
      : count_(std::min(kBatch, block.rows() - first_row)),
        width_(block.width),
        text_(block.text),
        begins_(&block.begins[first_row * width_ + column]),
        ends_(&block.ends[first_row * width_ + column]) {
    const char* text = text_;
    const std::uint32_t* begin = begins_;
    const std::uint32_t* end = ends_;
#pragma omp simd simdlen(1)  // Gathers are slower than single loads.
    for (Index at = 0; at < count_; ++at) {
      sizes_[at] = end[at * block.width] - begin[at * block.width];
      firsts_[at] = load_word(text + begin[at * block.width]);
    }
  }

  bool has_long_cell() const {
    Word longest = 0;
    for (Index at = 0; at < count_; ++at) longest = std::max(longest, sizes_[at]);
    return longest > 8;
  }

  void load_last_words() {
#pragma omp simd simdlen(1)
    for (Index at = 0; at < count_; ++at) {
      lasts_[at] = load_word(text_ + std::max(ends_[at * width_], 8U) - 8);
    }
  }

  // Writes `read(first, last, size)` for each cell.
  template <int Words, class T, class Read>
  void convert(T* out, const Read& read) const {
#pragma omp simd
    for (Index at = 0; at < count_; ++at) {
      out[at] = read(firsts_[at] ^ kZeros, Words == 1 ? 0 : lasts_[at] ^ kZeros,
                     std::min<Word>(sizes_[at], 16));
    }
  }

  bool are_all_read(const double* numbers) const {
    Word unread = 0;
    for (Index at = 0; at < count_; ++at) unread |= all_ones_if(std::isnan(numbers[at]));
    return unread == 0;
  }

 private:
  Index count_;
  int width_;
  const char* text_;
  const std::uint32_t* begins_;
  const std::uint32_t* ends_;
  alignas(64) std::array<Word, kBatch> firsts_;
  std::array<Word, kBatch> lasts_;
  std::array<Word, kBatch> sizes_;
};

}  // namespace

TARE_FOR_EACH_VECTOR_WIDTH bool read_short_decimals(const Block& block, int column,
                                                    double* numbers) {
  bool all_read = true;
  bool whole_so_far = true;
  for (Index begin = 0; begin < block.rows(); begin += kBatch) {
    Batch batch(block, column, begin);
    double* out = numbers + begin;
    if (batch.has_long_cell()) {
      batch.load_last_words();
      if (whole_so_far) {
        batch.convert<2>(out, [](auto... cell) { return whole_number(cell...); });
        if (batch.are_all_read(out)) continue;
        whole_so_far = false;
      }
      batch.convert<2>(out, [](auto... cell) { return short_decimal<2>(cell...); });
    } else {
      batch.convert<1>(out, [](auto... cell) { return short_decimal<1>(cell...); });
    }
    all_read = all_read && batch.are_all_read(out);
  }
  return all_read;
}

TARE_FOR_EACH_VECTOR_WIDTH bool read_small_integers(const Block& block, int column, Index limit,
                                                    std::int32_t* numbers) {
  const Index rows = block.rows();
  for (Index begin = 0; begin < rows; begin += kBatch) {
    Batch(block, column, begin).convert<1>(numbers + begin, [&](Word first, Word, Word size) {
      return small_integer(first, size, limit);
    });
  }
  std::int32_t signs = 0;
  for (Index row = 0; row < rows; ++row) signs |= numbers[row];
  return signs >= 0;
}

}  // namespace tare::detail
