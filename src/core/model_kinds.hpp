#pragma once

#include <string_view>

namespace tare::detail {

/// Every kind of model file. `ModelWriter` writes no other, and each needs a fixture in
/// tests/fixtures, which all later versions must load.
inline constexpr std::string_view kModelKinds[] = {
    "mf", "svdpp", "pu", "imc", "multilabel", "fm", "pu-linear", "matching", "ratio", "checkpoint"};

}  // namespace tare::detail
