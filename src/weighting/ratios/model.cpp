#include "weighting/ratios/model.hpp"

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "dense/dense.hpp"
#include "features/encoder_file.hpp"
#include "gaussian/gaussian.hpp"
#include "models/linear.hpp"
#include "ratios/samples.hpp"
#include "weighting/summary.hpp"

namespace tare {
namespace detail {
namespace {

constexpr std::string_view kKind = "ratio";

Buffer<double> mixture_at(Queue& queue, const Mixture& mixture, MatrixSpan<const float> features,
                          bool logarithm) {
  const Buffer<float> centers = upload(queue, mixture.centers);
  const Buffer<double> coefficients = upload(queue, mixture.coefficients);
  const MatrixSpan<const float> points = as_matrix(centers, features.columns);
  Buffer<double> sums(queue, features.rows);
  kernels::GaussianKernel(queue, features, points, mixture.sigma).multiply(coefficients, sums);
  if (logarithm) {
    constexpr Index kGrain = 64;  // A row may have to be summed again.
    for_each(queue, sums.size(),
             kernels::LogDensity{features, points, coefficients, mixture.sigma, sums}, kGrain);
  }
  return sums;
}

template <class T>
std::vector<T> get_finite(const ModelReader& file, const std::string& name) {
  std::vector<T> values = file.get<T>(name);
  file.verify(std::ranges::all_of(values, [](T value) { return std::isfinite(value); }), name);
  return values;
}

void put_mixture(ModelWriter& file, const std::string& name, const Mixture& mixture) {
  file.put(name + ".centers", mixture.centers);
  file.put(name + ".coefficients", mixture.coefficients);
  file.put_value(name + ".sigma", mixture.sigma);
}

Mixture get_mixture(const ModelReader& file, const std::string& name, std::size_t columns) {
  Mixture mixture{get_finite<float>(file, name + ".centers"),
                  get_finite<double>(file, name + ".coefficients"),
                  file.get_value<double>(name + ".sigma")};
  file.verify(!mixture.centers.empty() &&
                  mixture.centers.size() == mixture.coefficients.size() * columns &&
                  std::ranges::min(mixture.coefficients) >= 0 &&
                  mixture.sigma >= kernels::kLeastSigma && mixture.sigma <= kernels::kGreatestSigma,
              name);
  return mixture;
}

RatioMethod get_method(const ModelReader& file) {
  using enum RatioMethod;
  const std::string name = file.get_text("method");
  constexpr RatioMethod kSaved[] = {kde, logistic, kliep, lsif, ulsif, rulsif};
  const auto* method = std::ranges::find(kSaved, name, method_name);
  file.verify(method != std::end(kSaved), "method");
  return *method;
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
  const Resident<float> base = checked_weights(queue, team, base_weights, given.rows, "base weight");
  for_each(queue, given.rows, kernels::ScatterRatios{ratios, model.scale, {}, base, weights});
  Weighting result;
  set_weights(queue, team, std::move(weights), /*raw=*/true, result);
  return result;
}

}  // namespace

Buffer<double> RatioModel::evaluate(Queue& queue, MatrixSpan<const float> features) const {
  Buffer<double> values;
  if (method == RatioMethod::logistic) {
    values = DesignMatrix(queue, features).scores(numerator.coefficients);
  } else if (method == RatioMethod::kde) {
    values = mixture_at(queue, numerator, features, true);
    for_each(
        queue, values.size(),
        kernels::AddScaled<double>{-1, mixture_at(queue, denominator, features, true), values});
  } else {
    return mixture_at(queue, numerator, features, false);
  }
  for_each(queue, values.size(), kernels::Exponentiate{values, log_factor});
  return values;
}

}  // namespace detail

DensityRatio::DensityRatio(std::shared_ptr<const detail::RatioModel> model)
    : model_(std::move(model)) {}

void DensityRatio::save(const std::filesystem::path& path) const {
  detail::ModelWriter file(path, detail::kKind);
  file.put("method", method_name(method()));
  put_encoder(file, "encoder", encoder());
  file.put("mean", model_->scaling.mean);
  file.put("scale", model_->scaling.scale);
  file.put("factors", std::vector{model_->log_factor, model_->scale});
  if (method() == RatioMethod::logistic) {
    file.put("coefficients", coefficients());
  } else {
    detail::put_mixture(file, "numerator", model_->numerator);
  }
  if (method() == RatioMethod::kde) detail::put_mixture(file, "denominator", model_->denominator);
  file.commit();
}

DensityRatio DensityRatio::load(const ModelSource& source) {
  using detail::get_finite;
  const detail::ModelReader file(source);
  file.require_kind(detail::kKind);
  detail::RatioModel model{
      .method = detail::get_method(file),
      .encoder = get_encoder(file, "encoder"),
      .scaling = {get_finite<double>(file, "mean"), get_finite<double>(file, "scale")}};
  const std::size_t columns = model.scaling.mean.size();
  file.verify(columns > 0 && model.scaling.scale.size() == columns, "scale");
  const std::vector<double> factors = get_finite<double>(file, "factors");
  file.verify(factors.size() == 2 && factors[1] > 0, "factors");
  model.log_factor = factors[0];
  model.scale = factors[1];
  if (model.method == RatioMethod::logistic) {
    model.numerator.coefficients = get_finite<double>(file, "coefficients");
    file.verify(model.numerator.coefficients.size() == columns + 1, "coefficients");
  } else {
    model.numerator = detail::get_mixture(file, "numerator", columns);
  }
  if (model.method == RatioMethod::kde)
    model.denominator = detail::get_mixture(file, "denominator", columns);
  return DensityRatio(std::make_shared<const detail::RatioModel>(std::move(model)));
}

Weighting DensityRatio::apply(Context& context, const MatrixView& rows,
                              View<float> base_weights) const {
  detail::require(encoder().columns.empty(), "the ratio was fitted on tables, so it takes a table");
  return detail::team_of(context).together([&] { return detail::weigh_rows(context, *model_, rows, base_weights); });
}

Weighting DensityRatio::apply(Context& context, const Table& rows, View<float> base_weights) const {
  detail::require(!encoder().columns.empty(),
                  "the ratio was fitted on matrices, so it takes a matrix");
  const FeatureMatrix features = encode(context, encoder(), rows);
  Weighting result = detail::team_of(context).together([&] { return detail::weigh_rows(context, *model_, features, base_weights); });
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
