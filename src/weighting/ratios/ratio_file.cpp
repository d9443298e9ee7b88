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
// A model with a cap, or a mixture with a denominator, goes by a name that earlier releases refuse.
using Form = std::pair<RatioMethod, bool>;
constexpr StoredName<Form> kStoredMethods[] = {
    {{RatioMethod::kde, false}, "kde"},           {{RatioMethod::kde, true}, "kde-2"},
    {{RatioMethod::logistic, false}, "logistic"}, {{RatioMethod::logistic, true}, "logistic-2"},
    {{RatioMethod::kliep, false}, "kliep"},       {{RatioMethod::kliep, true}, "kliep-2"},
    {{RatioMethod::lsif, false}, "lsif"},         {{RatioMethod::lsif, true}, "lsif-2"},
    {{RatioMethod::ulsif, false}, "ulsif"},       {{RatioMethod::ulsif, true}, "ulsif-2"},
    {{RatioMethod::rulsif, false}, "rulsif"},     {{RatioMethod::rulsif, true}, "rulsif-2"}};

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
  const bool divided = !model.denominator.coefficients.empty();
  const bool later = std::isfinite(model.cap) || (divided && model.method != RatioMethod::kde);
  put_choice(file, "method", Form(model.method, later), kStoredMethods);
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
  if (divided) put_mixture(file, "denominator", model.denominator);
  if (std::isfinite(model.cap)) file.put_value("cap", model.cap);
  file.commit();
}

DensityRatio DensityRatio::load(const ModelSource& source) {
  using namespace detail;
  const ModelReader file(source);
  file.require_kind(kRatioKind);
  RatioModel model;
  const auto [method, later] = get_choice(file, "method", kStoredMethods);
  model.method = method;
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
  if (method == RatioMethod::kde || (later && method != RatioMethod::logistic)) {
    model.denominator = get_mixture(file, "denominator", columns);
  }
  return DensityRatio(std::make_shared<const RatioModel>(std::move(model)));
}

}  // namespace tare
