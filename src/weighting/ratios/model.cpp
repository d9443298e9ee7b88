#include "weighting/ratios/model.hpp"

#include <utility>

#include "core/checks.hpp"
#include "dense/dense.hpp"
#include "gaussian/gaussian.hpp"
#include "optim/linear.hpp"
#include "parallel/team.hpp"
#include "ratios/samples.hpp"
#include "weighting/summary.hpp"

namespace tare {
namespace detail {
namespace {

Buffer<double> mixture_at(Queue& queue, const Mixture& mixture, MatrixSpan<const float> features,
                          bool logarithm, double accuracy = kernels::kFullAccuracy) {
  const Buffer<float> centers = upload(queue, mixture.centers);
  const Buffer<double> coefficients = upload(queue, mixture.coefficients);
  const MatrixSpan<const float> points = as_matrix(centers, features.columns);
  Buffer<double> sums(queue, features.rows);
  kernels::GaussianKernel(queue, features, points, mixture.sigma, accuracy)
      .multiply(coefficients, sums);
  if (logarithm) {
    constexpr Index kGrain = 64;  // A row may have to be summed again.
    for_each(queue, sums.size(),
             kernels::LogDensity{features, points, coefficients, mixture.sigma, sums}, kGrain);
  }
  return sums;
}

Weighting weigh_rows(Context& context, const RatioModel& model, const MatrixView& rows,
                     View<float> base_weights) {
  Queue& queue = queue_of(context);
  const Team team = team_of(context);
  require(team.sum(rows.rows) > 0, "there are no rows to weigh");
  const Points given(queue, rows, "the matrix");
  require(given.columns == std::ssize(model.scaling.mean),
          "the rows have {} columns, and the ratio was fitted on {}", given.columns,
          model.scaling.mean.size());
  const Buffer<float> features(queue, rows.values.size());
  model.scaling.apply(queue, given, {}, as_matrix(features, given.columns));
  const Buffer<double> ratios = model.evaluate(queue, as_matrix(features, given.columns));
  Buffer<float> weights(queue, given.rows);
  const Resident<float> base =
      checked_weights(queue, team, base_weights, given.rows, "base weight");
  double scale = model.scale;
  if (model.adjustment && model.adjustment->base_scale) {
    const bool weighted = team.any(!base_weights.empty());
    require(weighted || model.adjustment->flatten == 1,
            "this ratio was flattened around base weights, so new rows need them too");
    if (weighted) scale *= *model.adjustment->base_scale;
  }
  for_each(queue, given.rows, kernels::ScatterRatios{ratios, scale, {}, base, weights});
  Weighting result;
  set_weights(queue, team, std::move(weights), /*raw=*/true, result);
  if (model.adjustment)
    apply_adjustment({context, given.rows}, base_weights, *model.adjustment, result);
  return result;
}

}  // namespace

Buffer<double> RatioModel::evaluate(Queue& queue, MatrixSpan<const float> features) const {
  Buffer<double> values;
  if (method == RatioMethod::logistic) {
    values = DesignMatrix(queue, features).scores(numerator.coefficients);
  } else if (!denominator.coefficients.empty()) {
    // A density's bandwidth is so narrow that at full accuracy few rows would be near. Its terms
    // are positive, so their errors do not grow in the sum, and its sampling noise is far above.
    const double accuracy =
        method == RatioMethod::kde ? kernels::kRoughAccuracy : kernels::kFullAccuracy;
    values = mixture_at(queue, numerator, features, true, accuracy);
    const Buffer<double> below = mixture_at(queue, denominator, features, true, accuracy);
    for_each(queue, values.size(), kernels::AddScaled<double>{-1, below, values});
  } else {
    return mixture_at(queue, numerator, features, false);
  }
  for_each(queue, values.size(), kernels::Exponentiate{values, log_factor, cap});
  return values;
}

}  // namespace detail

DensityRatio::DensityRatio(std::shared_ptr<const detail::RatioModel> model)
    : model_(std::move(model)) {}

Weighting DensityRatio::apply(Context& context, const MatrixView& rows,
                              View<float> base_weights) const {
  detail::require(encoder().columns.empty(), "the ratio was fitted on tables, so it takes a table");
  return detail::team_of(context).together(
      [&] { return detail::weigh_rows(context, *model_, rows, base_weights); });
}

Weighting DensityRatio::apply(Context& context, const Table& rows, View<float> base_weights) const {
  detail::require(!encoder().columns.empty(),
                  "the ratio was fitted on matrices, so it takes a matrix");
  const FeatureMatrix features = encode(context, encoder(), rows);
  Weighting result = detail::team_of(context).together(
      [&] { return detail::weigh_rows(context, *model_, features, base_weights); });
  result.warnings.insert(result.warnings.end(), features.warnings.begin(), features.warnings.end());
  return result;
}

RatioMethod DensityRatio::method() const { return model_->method; }
const FeatureEncoder& DensityRatio::encoder() const { return model_->encoder; }

MatrixView DensityRatio::centers() const {
  const auto columns = static_cast<std::int32_t>(model_->scaling.mean.size());
  return {model_->numerator.centers, std::ssize(model_->numerator.centers) / columns, columns};
}

const std::vector<double>& DensityRatio::coefficients() const {
  return model_->numerator.coefficients;
}

}  // namespace tare
