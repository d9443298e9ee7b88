#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tare::detail {

struct Spectrum {
  std::vector<double> values;   ///< Ascending.
  std::vector<double> vectors;  ///< Of length 1, one after another.
};

/// Of a symmetric matrix of `size` rows, on the host. Callers need no Eigen header.
Spectrum spectrum_of(std::span<const double> cells, std::int64_t size);

}  // namespace tare::detail
