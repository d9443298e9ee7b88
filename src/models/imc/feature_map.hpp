#pragma once

// Feature maps of dense or sparse features that are on the device already.

#include <cstdint>

#include "tare/feature_map.hpp"

#include "models/imc/feature_block.hpp"

namespace tare::detail {

/// 1 over the median squared distance between sampled rows that differ; 1 if none do.
float default_gamma(Queue& queue, const FeatureSpan& features, std::uint64_t seed);

/// The options are checked, and have a kind and a gamma.
FeatureMap draw_map(Queue& queue, const FeatureSpan& features, const FeatureMapOptions& options,
                    std::uint64_t seed);

FeatureBlock apply_map(Queue& queue, const FeatureMap& map, const FeatureSpan& features);

}  // namespace tare::detail
