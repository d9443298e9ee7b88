#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tare/export.hpp"
#include "tare/view.hpp"

namespace TARE_API tare {

/// What every model's `predict` returns. A count that does not apply to the model is 0.
struct Predictions {
  Array<float> values;                ///< One for each row, in order, on the context's device.
  std::int64_t unknown_users = 0;     ///< Rows whose user the model has not seen.
  std::int64_t unknown_items = 0;     ///< Rows whose item the model has not seen.
  std::int64_t unknown_features = 0;  ///< Entries ignored because training never saw their column.
  /// Says so if any of those counts is not 0.
  std::vector<std::string> warnings;
};

}  // namespace tare
