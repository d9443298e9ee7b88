#pragma once

#include <cstdint>

namespace tare::kernels {

using Bin = std::uint16_t;

/// The bin of a value that a saved binning has no place for.
inline constexpr Bin kNoBin = 0xffff;

}  // namespace tare::kernels
