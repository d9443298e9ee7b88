#pragma once

// What models do with side features. In messages, `what` is "user" or "item".

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tare/side_features.hpp"

#include "core/model_file.hpp"

namespace tare::detail {

/// As `fit_encoder`, where a cell may be a list: see `SideFeatureOptions::value_separator`.
FeatureEncoder fit_list_encoder(const Table& table, const FeatureOptions& options,
                                std::string_view separator);

/// Throws `InvalidInput` unless there is one finite row for each id.
void check_side_features(const SideFeatures& features, std::string_view what);

/// For each of a log's `ids`, its row in `features` or `kUnknown`. Adds a warning that counts those
/// with no row and names one, and throws `InvalidInput` if none has a row.
std::vector<std::int32_t> feature_rows(const Ids& ids, const SideFeatures& features,
                                       std::string_view what, std::vector<std::string>& warnings);

/// The rows of `kept` and of `fresh`, which win where both have an id. The rows of `kept` keep
/// their places. Throws `InvalidInput` if `fresh` is malformed or of another width.
SideFeatures merge_side_features(const SideFeatures& kept, const SideFeatures& fresh,
                                 std::string_view what);

/// In sections whose names start with `name`.
void put_side_features(ModelWriter& file, const std::string& name, const SideFeatures& features);
/// No ids and no columns if the file has none of this name.
SideFeatures get_side_features(const ModelReader& file, const std::string& name);

}  // namespace tare::detail
