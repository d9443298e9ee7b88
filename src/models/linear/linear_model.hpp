#pragma once

// What a LinearModel holds.

#include <cstdint>
#include <vector>

#include "tare/pu_linear.hpp"

#include "optim/linear.hpp"

namespace tare::detail {

struct LinearData {
  std::int32_t column_count = 0;
  std::vector<std::int32_t> columns;
  std::vector<double> parameters;  ///< A coefficient for each of `columns`, then the intercept.
  Ids column_names;
  std::string note;
};

/// Throws `InvalidInput` if a score is too large for a float.
Buffer<float> float_scores(Queue& queue, const DesignMatrix& design,
                           const std::vector<double>& parameters);

}  // namespace tare::detail
