// A tensor core does not round. It aligns a block of exact products and the running sum to their
// largest exponent, cuts each off a bit or two below a float's last, adds them, and cuts the sum
// off to a float (Fasi et al. 2021; Khattak and Mikaitis 2025). So its errors are biased toward
// zero.

#include "mma.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

namespace tare::emulator {
namespace {

constexpr int kDepth = 16;
constexpr int kNoExponent = -1000;  // Of a zero, which has no part in the alignment.

struct Half {
  float value;
  int exponent;
};

double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52);
}

Half decode(std::uint32_t bits) {
  const int field = static_cast<int>(bits >> 10 & 31);
  const std::uint32_t fraction = bits & 1023;
  const int exponent = std::max(field, 1) - 15;
  auto size =
      static_cast<float>((fraction | (field == 0 ? 0 : 1024)) * power_of_two(exponent - 10));
  if (field == 31) size = fraction == 0 ? INFINITY : NAN;
  return {(bits & 0x8000) != 0 ? -size : size, size == 0 ? kNoExponent : exponent};
}

// A row of a or a column of b, from the four lanes that hold it, in these two of their words.
void gather(Half (&halves)[kDepth], const Offer* holders, int first_word, int second_word) {
  static const std::vector<Half> decoded = [] {
    std::vector<Half> all(1 << 16);
    for (std::uint32_t bits = 0; bits < all.size(); ++bits) all[bits] = decode(bits);
    return all;
  }();
  for (int k = 0; k < kDepth; k += 2) {
    const std::uint32_t pair = holders[k % 8 / 2][k < 8 ? first_word : second_word];
    halves[k] = decoded[pair & 0xffff];
    halves[k + 1] = decoded[pair >> 16];
  }
}

float toward_zero(double value) {
  constexpr std::uint64_t kBelowFloat = (std::uint64_t{1} << 29) - 1;
  return static_cast<float>(
      std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) & ~kBelowFloat));
}

float add_block(float sum, const Half* a, const Half* b, int count, int kept_bits) {
  const auto field = static_cast<int>(std::bit_cast<std::uint32_t>(sum) >> 23 & 255);
  int largest = std::max(field, 1) - 127;
  double exact = sum;
  for (int k = 0; k < count; ++k) {
    largest = std::max(largest, a[k].exponent + b[k].exponent);
    exact += a[k].value * b[k].value;
  }
  if (!std::isfinite(exact)) return static_cast<float>(exact);
  const double scale = power_of_two(kept_bits - largest);
  auto units = static_cast<std::int64_t>(sum * scale);
  for (int k = 0; k < count; ++k) {
    units += static_cast<std::int64_t>(a[k].value * b[k].value * scale);
  }
  return toward_zero(static_cast<double>(units) * power_of_two(largest - kept_bits));
}

}  // namespace

void multiply_tiles(float (&c)[4], const Offer* lanes, unsigned lane, int architecture) {
  const int block = architecture >= 90 ? 16 : 8;
  const int kept_bits = architecture >= 90 ? 25 : 24;
  Half rows[2][kDepth];
  Half columns[2][kDepth];
  for (int i = 0; i < 2; ++i) {
    gather(rows[i], lanes + lane / 4 * 4, i, i + 2);
    gather(columns[i], lanes + (2 * (lane % 4) + i) * 4, 4, 5);
  }
  for (int i = 0; i < 4; ++i) {
    for (int k = 0; k < kDepth; k += block) {
      c[i] = add_block(c[i], rows[i / 2] + k, columns[i % 2] + k, block, kept_bits);
    }
  }
}

}  // namespace tare::emulator
