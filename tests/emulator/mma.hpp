#pragma once

#include <cstdint>

#include "scheduler.hpp"

namespace tare::emulator {

/// Does one lane's part of c += a b for `mma_16x8x16`, with the arithmetic of the given
/// architecture. Each lane has offered its four words of a and then its two of b.
void multiply_tiles(float (&c)[4], const Offer* lanes, unsigned lane, int architecture);

}  // namespace tare::emulator
