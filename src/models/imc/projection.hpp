#pragma once

// A projection's parts between the caller and the device. In messages, `what` is "user" or "item".

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tare/imc.hpp"

#include "models/imc/design.hpp"

namespace tare::detail {

/// Checks that there is one kind of features, and an id for each row if there are ids.
Index checked_rows(const FeaturesView& features, std::string_view what);

/// Checks the caller's values, and copies rows to the device as `select_features` does.
FeatureBlock load_features(Queue& queue, const FeaturesView& features,
                           std::vector<std::int32_t> sources, std::string_view what);

/// Copies rows into padded parameters as `kernels::CopyRows` does.
void load_rows(Queue& queue, const FactorRows& from, Span<const std::int32_t> sources,
               MatrixSpan<float> to, Columns columns);

/// Loads the free part of the factor of each of the first `to.rows` of `ids`, where `owners` has
/// the id and `free` a row for it.
void load_identities(Queue& queue, const FactorRows& free, const Ids& owners, const Ids& ids,
                     MatrixSpan<float> to, Columns columns);

/// Padded rows on the host. With `ratings` there are biases, even if they are all zero.
FactorRows download_rows(Queue& queue, MatrixSpan<const float> rows, Columns columns, bool ratings);

}  // namespace tare::detail
