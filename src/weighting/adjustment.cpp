#include "weighting/adjustment.hpp"

#include "core/model_sections.hpp"
#include "diagnostics/diagnostics.hpp"
#include "weighting/summary.hpp"

namespace tare::detail {
namespace {

// An adjusted model has no section "scale". A reader that knows of no adjustments then refuses it,
// where it would otherwise give the wrong weights.
constexpr std::string_view kScaleBeforeAdjusting = "adjust.scale_before";

}  // namespace

RowBuffer<float> flattened(const RowStream& rows, const Array<float>& weights,
                           const Array<float>& base, double power) {
  return rows.map<float>({weights, base}, [&](const RowChunk& chunk, Span<float> out) {
    return kernels::Flatten{chunk[weights], chunk[base], power, out};
  });
}

void clip_weights(const RowStream& rows, const RowBuffer<float>& weights, const Array<float>& base,
                  const Adjustment& adjustment, Weighting& result) {
  rows.in_chunks({updated(weights), base}, [&](const RowChunk& chunk) {
    for_each(rows.queue, chunk.size(),
             kernels::StoreScaledClip{{chunk[weights], chunk[base], adjustment.ceiling,
                                       adjustment.low, adjustment.high, adjustment.scale}});
  });
  set_weights(rows, weights, /*raw=*/true, result);
}

void apply_adjustment(const RowStream& rows, View<float> base_weights, const Adjustment& adjustment,
                      Weighting& result) {
  const Array<float> base = rows.place(base_weights);
  clip_weights(rows, flattened(rows, result.weights, base, adjustment.flatten), base, adjustment,
               result);
}

void put_scale(ModelWriter& file, double scale, const std::optional<Adjustment>& adjustment) {
  file.put_value(adjustment ? kScaleBeforeAdjusting : "scale", scale);
  if (!adjustment) return;
  file.put_value("adjust.flatten", adjustment->flatten);
  file.put_value("adjust.scale", adjustment->scale);
  file.put_value("adjust.floor", adjustment->low);
  file.put_value("adjust.quantile", adjustment->clip_quantile);
  if (std::isfinite(adjustment->ceiling)) file.put_value("adjust.ceiling", adjustment->ceiling);
  if (std::isfinite(adjustment->high)) file.put_value("adjust.cap", adjustment->high);
  if (adjustment->base_scale) file.put_value("adjust.base_scale", *adjustment->base_scale);
}

double get_scale(const ModelReader& file) {
  return get_positive<double>(file,
                              file.has(kScaleBeforeAdjusting) ? kScaleBeforeAdjusting : "scale");
}

std::optional<Adjustment> get_adjustment(const ModelReader& file) {
  if (!file.has(kScaleBeforeAdjusting)) return std::nullopt;
  const auto if_stored = [&](std::string_view name) {
    return file.has(name) ? std::optional(get_positive<double>(file, name)) : std::nullopt;
  };
  const Adjustment adjustment{.flatten = get_not_negative<double>(file, "adjust.flatten"),
                              .ceiling = if_stored("adjust.ceiling").value_or(HUGE_VAL),
                              .scale = get_positive<double>(file, "adjust.scale"),
                              .low = get_not_negative<double>(file, "adjust.floor"),
                              .high = if_stored("adjust.cap").value_or(HUGE_VAL),
                              .clip_quantile = get_positive<double>(file, "adjust.quantile"),
                              .base_scale = if_stored("adjust.base_scale")};
  file.verify(adjustment.flatten <= 1, "adjust.flatten");
  file.verify(adjustment.low <= adjustment.high, "adjust.floor");
  return adjustment;
}

}  // namespace tare::detail
