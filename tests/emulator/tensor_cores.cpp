// Half precision and the warp-wide matrix instructions, with the hardware's fragment layouts.

#include <array>
#include <bit>
#include <cstring>

#include "mma.hpp"
#include "platform.cuh"

namespace tare::kernels {
namespace {

constexpr unsigned kWholeWarp = 0xffffffff;

// A table, because the conversion is a library call on a baseline x86-64 target.
const std::array<float, 1 << 16> half_values = [] {
  std::array<float, 1 << 16> values{};
  for (std::size_t bits = 0; bits < values.size(); ++bits) {
    values[bits] = static_cast<float>(std::bit_cast<_Float16>(static_cast<std::uint16_t>(bits)));
  }
  return values;
}();

HalfPair half_bits(float value) {
  return std::bit_cast<std::uint16_t>(static_cast<_Float16>(value));
}

const emulator::Offer* exchange_tile_rows(const void* row) {
  if (reinterpret_cast<std::uintptr_t>(row) % 16 != 0) emulator::fault("misaligned tile row");
  emulator::Offer halves{};
  std::memcpy(halves.data(), row, 16);
  return emulator::warp_exchange(kWholeWarp, halves);
}

}  // namespace

HalfPair pack_halves(float first, float second) {
  return half_bits(first) | half_bits(second) << 16;
}

float2 unpack_halves(HalfPair pair) {
  return {half_values[pair & 0xffff], half_values[pair >> 16]};
}

HalfPair multiply_halves(HalfPair a, HalfPair b) {
  const float2 left = unpack_halves(a);
  const float2 right = unpack_halves(b);
  return pack_halves(left.x * right.x, left.y * right.y);
}

void mma_16x8x16(float (&c)[4], const HalfPair (&a)[4], const HalfPair (&b)[2]) {
  if (emulator::hardware.code < 80) emulator::fault("mma in code for a GPU before sm_80");
  const emulator::Offer* lanes =
      emulator::warp_exchange(kWholeWarp, {a[0], a[1], a[2], a[3], b[0], b[1]});
  emulator::multiply_tiles(c, lanes, emulator::lane(), emulator::hardware.architecture);
}

void load_tiles(HalfPair (&tiles)[4], const void* row) {
  const emulator::Offer* rows = exchange_tile_rows(row);
  const unsigned lane = emulator::lane();
  for (unsigned tile = 0; tile < 4; ++tile) tiles[tile] = rows[8 * tile + lane / 4][lane % 4];
}

void load_tiles_transposed(HalfPair (&tiles)[4], const void* row) {
  const emulator::Offer* rows = exchange_tile_rows(row);
  const unsigned g = emulator::lane() / 4;
  const unsigned t = 2 * (emulator::lane() % 4);
  const auto element = [&](unsigned source) {
    return rows[source][g / 2] >> 16 * (g % 2) & 0xffff;
  };
  for (unsigned tile = 0; tile < 4; ++tile) {
    tiles[tile] = element(8 * tile + t) | element(8 * tile + t + 1) << 16;
  }
}

}  // namespace tare::kernels
