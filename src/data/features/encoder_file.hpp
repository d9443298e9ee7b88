#pragma once

// An encoder inside a model file, in sections whose names start with `name`.

#include <string>

#include "tare/features.hpp"

#include "core/model_file.hpp"

namespace tare::detail {

void put_encoder(ModelWriter& file, const std::string& name, const FeatureEncoder& encoder);
/// An encoder with no columns if the file has none of this name.
FeatureEncoder get_encoder(const ModelReader& file, const std::string& name);

}  // namespace tare::detail
