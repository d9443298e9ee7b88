// A DensityRatio's sections in a model file.

#include <algorithm>
#include <utility>

#include "core/model_sections.hpp"
#include "data/features/encoder_file.hpp"
#include "gaussian/gaussian.hpp"
#include "weighting/ratios/model.hpp"

namespace tare {
namespace detail {
namespace {

constexpr std::string_view kRatioKind = "ratio";
constexpr StoredName<RatioMethod> kStoredMethods[] = {
    {RatioMethod::kde, "kde"},     {RatioMethod::logistic, "logistic"},
    {RatioMethod::kliep, "kliep"}, {RatioMethod::lsif, "lsif"},
    {RatioMethod::ulsif, "ulsif"}, {RatioMethod::rulsif, "rulsif"}};

void put_mixture(ModelWriter& file, const std::string& name, const Mixture& mixture) {
  file.put(name + ".centers", mixture.centers);
  file.put(name + ".coefficients", mixture.coefficients);
  file.put_value(name + ".sigma", mixture.sigma);
}

Mixture get_mixture(const ModelReader& file, const std::string& name, Index columns) {
  Mixture mixture{.coefficients = get_finite<double>(file, name + ".coefficients"),
                  .sigma = get_number<double>(file, name + ".sigma")};
  const Index count = std::ssize(mixture.coefficients);
  file.verify(count > 0 && std::ranges::min(mixture.coefficients) >= 0, name + ".coefficients");
  file.verify(mixture.sigma >= kernels::kLeastSigma && mixture.sigma <= kernels::kGreatestSigma,
              name + ".sigma");
  mixture.centers = get_finite<float>(file, name + ".centers", count * columns);
  return mixture;
}

}  // namespace
}  // namespace detail

void DensityRatio::save(const std::filesystem::path& path) const {
  using namespace detail;
  const RatioModel& model = *model_;
  ModelWriter file(path, kRatioKind);
  put_choice(file, "method", model.method, kStoredMethods);
  put_encoder(file, "encoder", model.encoder);
  file.put("features.means", model.scaling.mean);
  file.put("features.scales", model.scaling.scale);
  file.put_value("log_factor", model.log_factor);
  put_scale(file, model.scale, model.adjustment);
  if (model.method == RatioMethod::logistic) {
    file.put("coefficients", model.numerator.coefficients);
  } else {
    put_mixture(file, "numerator", model.numerator);
  }
  if (!model.denominator.coefficients.empty()) put_mixture(file, "denominator", model.denominator);
  if (std::isfinite(model.cap)) file.put_value("cap", model.cap);
  file.commit();
}

DensityRatio DensityRatio::load(const ModelSource& source) {
  using namespace detail;
  const ModelReader file(source);
  file.require_kind(kRatioKind);
  RatioModel model;
  model.method = get_choice(file, "method", kStoredMethods);
  model.encoder = get_encoder(file, "encoder");
  model.scaling.mean = get_finite<double>(file, "features.means");
  model.log_factor = get_number<double>(file, "log_factor");
  model.scale = get_scale(file);
  model.adjustment = get_adjustment(file);
  const Index columns = std::ssize(model.scaling.mean);
  file.verify(columns > 0, "features.means");
  file.verify(model.encoder.columns.empty() || model.encoder.width() == columns, "encoder");
  model.scaling.scale = get_finite<double>(file, "features.scales", columns);
  if (model.method == RatioMethod::logistic) {
    model.numerator.coefficients = get_finite<double>(file, "coefficients", columns + 1);
  } else {
    model.numerator = get_mixture(file, "numerator", columns);
  }
  if (file.has("cap")) model.cap = get_positive<double>(file, "cap");
  if (model.method == RatioMethod::kde || file.has("denominator.sigma")) {
    model.denominator = get_mixture(file, "denominator", columns);
  }
  return DensityRatio(std::make_shared<const RatioModel>(std::move(model)));
}

}  // namespace tare
