#pragma once

// Finite feature maps whose dot products approximate the Gaussian kernel exp(-gamma |x - y|^2). A
// linear model of the mapped features is a smooth nonlinear model of the given ones.

#include <cstdint>
#include <optional>
#include <vector>

#include "tare/context.hpp"
#include "tare/export.hpp"
#include "tare/fields.hpp"
#include "tare/view.hpp"

namespace TARE_API tare {

/// How a feature map approximates the Gaussian kernel.
enum class MapKind {
  none,
  fourier,   ///< Random Fourier features (Rahimi and Recht 2007).
  nystroem,  ///< Kernel values at sampled rows, whitened (Williams and Seeger 2001).
};

inline Names<MapKind> names_of(MapKind /*tag*/) {
  return {{"none", MapKind::none}, {"fourier", MapKind::fourier}, {"nystroem", MapKind::nystroem}};
}

/// Which nonlinear map to fit, and its size.
struct FeatureMapOptions {
  MapKind kind = MapKind::none;
  int size = 256;
  std::optional<float> gamma;
};

// The range of gamma keeps sigma inside that of the Gaussian kernels.
inline Fields fields(FeatureMapOptions& options) {
  return {Field("kind", &options.kind, "A nonlinear map of the features"),
          Field("size", &options.size, "Its directions, or its most landmarks").between(1, 8192),
          Field("gamma", &options.gamma, "Its kernel's gamma")
              .between(1e-30, 1e29)
              .tuned()
              .by_default("1 over the median squared distance between rows")};
}

/// A fitted map. Its matrices are stored one row after another.
struct FeatureMap {
  MapKind kind = MapKind::none;
  float gamma = 0;
  std::int32_t input_width = 0;
  /// The mapped features. Nystroem drops the directions that single precision cannot resolve.
  std::int32_t width = 0;

  /// `fourier`: x becomes sqrt(2 / width) cos(x directions + phases).
  std::vector<float> directions;  ///< input_width x width
  std::vector<float> phases;      ///< width

  /// `nystroem`: x becomes kernel(x, landmarks) whitening.
  std::vector<float> landmarks;  ///< landmarks x input_width
  std::vector<float> whitening;  ///< landmarks x width
};

/// Draws a map for rows like these. Nystroem takes O(size^2 (size + columns)) on the host. Throws
/// `InvalidInput` for `MapKind::none`, an option out of range, no rows, or a value that is not
/// finite.
FeatureMap fit_feature_map(Context& context, const MatrixView& rows,
                           const FeatureMapOptions& options, std::uint64_t seed = 0);

/// `map.width` features for each row, in O(rows x size x (columns + size)). Throws `InvalidInput`
/// if the rows have another width than the map was fitted on, or a value that is not finite.
Array<float> map_features(Context& context, const FeatureMap& map, const MatrixView& rows);

}  // namespace tare
