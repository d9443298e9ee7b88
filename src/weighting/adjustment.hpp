#pragma once

#include <cmath>
#include <optional>

#include "tare/weights.hpp"

#include "core/model_file.hpp"
#include "weighting/row_stream.hpp"

namespace tare::detail {

/// Flattening, clipping and scaling as a function of one row, with b its base weight:
///
///   clip(scale min(b (w / b)^flatten, ceiling), low, high)
struct Adjustment {
  double flatten = 1;
  double ceiling = HUGE_VAL;
  double scale = 1;
  double low = 0;
  double high = HUGE_VAL;
  /// The quantile of the source's weights that `ceiling` is.
  double clip_quantile = 1;
  /// For a ratio that was fitted with base weights: what takes those to the weights' scale.
  std::optional<double> base_scale;
};

/// The two halves of that function. `base` is empty for ones. `clip_weights` works in place, and
/// sets the result's weights. It is collective.
RowBuffer<float> flattened(const RowStream& rows, const Array<float>& weights,
                           const Array<float>& base, double power);
void clip_weights(const RowStream& rows, const RowBuffer<float>& weights, const Array<float>& base,
                  const Adjustment& adjustment, Weighting& result);

/// Both, on the result's weights.
void apply_adjustment(const RowStream& rows, View<float> base_weights, const Adjustment& adjustment,
                      Weighting& result);

/// A weighting's own scale and what follows it, in a model file.
void put_scale(ModelWriter& file, double scale, const std::optional<Adjustment>& adjustment);
double get_scale(const ModelReader& file);
std::optional<Adjustment> get_adjustment(const ModelReader& file);

}  // namespace tare::detail
