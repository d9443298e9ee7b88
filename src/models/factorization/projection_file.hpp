#pragma once

// The term that features add to a factorization, in its model file.

#include <memory>
#include <string>

#include "tare/imc.hpp"

#include "core/model_file.hpp"
#include "models/factorization/factor_data.hpp"

namespace tare::detail {

/// These keep sigma inside the range of the Gaussian kernels.
inline constexpr float kLeastGamma = 1e-30F;
inline constexpr float kGreatestGamma = 1e29F;

/// Whether the kind, the sizes and the values of a map agree.
bool is_well_formed(const FeatureMap& map);

void put_projection(ModelWriter& file, const std::string& name,
                    const FeatureProjection& projection);
/// Null if the file has none of this name. `ids` is how many the side has.
std::shared_ptr<const FeatureProjection> get_projection(const ModelReader& file,
                                                        const std::string& name, Columns columns,
                                                        Index ids);

}  // namespace tare::detail
