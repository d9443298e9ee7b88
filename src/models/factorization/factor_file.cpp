// A FactorModel's sections in a model file.

#include <utility>

#include "core/checks.hpp"
#include "core/model_file.hpp"
#include "models/factorization/factor_data.hpp"
#include "models/imc/projection.hpp"
#include "models/model_arrays.hpp"

namespace tare {
namespace {

using namespace detail;

void put_side(ModelWriter& file, const std::string& name, const FactorSide& side) {
  file.put_ids(name + ".ids", *side.ids);
  put_array(file, name + ".factors", side.factors);
  put_array(file, name + ".biases", side.biases);
  if (side.projection) put_projection(file, name + ".projection", *side.projection);
}

FactorSide get_side(const ModelReader& file, const std::string& name, const FactorData& model) {
  auto ids = std::make_shared<const Ids>(file.get_ids(name + ".ids"));
  const Index count = ids->size();
  return {.ids = std::move(ids),
          .factors = get_finite(file, name + ".factors", count * model.rank),
          .biases = get_finite(file, name + ".biases", model.objective.biased ? count : 0),
          .projection = get_projection(file, name + ".projection",
                                       {model.rank, model.objective.biased}, count)};
}

void put_confidence(ModelWriter& file, const kernels::ConfidenceRule& rule) {
  file.put_value("confidence", static_cast<std::int32_t>(rule.form));
  file.put_value("confidence_base", rule.base);
  file.put_value("confidence_scale", rule.scale);
  file.put_value("count_unit", rule.unit);
}

kernels::ConfidenceRule get_confidence(const ModelReader& file) {
  const kernels::ConfidenceRule rule{
      static_cast<Confidence>(file.get_value<std::int32_t>("confidence")),
      get_constant(file, "confidence_base"), get_constant(file, "confidence_scale"),
      get_constant(file, "count_unit")};
  file.verify(rule.form >= Confidence::binary && rule.form <= Confidence::logarithmic &&
                  rule.base >= 0 && rule.scale > 0 && rule.unit > 0,
              "confidence");
  return rule;
}

}  // namespace

void FactorModel::save(const std::filesystem::path& path) const {
  const FactorData& model = *data_;
  ModelWriter file(path, model.kind);
  file.put_value("rank", model.rank);
  file.put_value("mean", model.objective.mean);
  file.put_value("alpha", model.objective.alpha);
  file.put_value("l2", model.objective.l2);
  file.put_value("l2_exponent", model.objective.l2_exponent);
  file.put_value("bias_l2", model.objective.bias_l2);
  file.put("range", std::vector{model.low, model.high});
  put_side(file, "users", model.users);
  put_side(file, "items", model.items);
  put_seen(file, model);
  if (!model.objective.biased) put_confidence(file, model.objective.confidence);
  if (model.kind == "svdpp") put_array(file, "items.implicit", model.implicit_factors);
  file.commit();
}

FactorModel FactorModel::load(const ModelSource& source) {
  const ModelReader file(source);
  constexpr std::string_view kKinds[] = {"mf", "svdpp", "pu", "imc", "multilabel"};
  require(std::ranges::count(kKinds, file.kind()) == 1,
          "{} holds a model of kind '{}', which is not a factorization", file.name(), file.kind());
  FactorData model{.kind = file.kind(), .rank = file.get_value<std::int32_t>("rank")};
  file.verify(model.rank >= 1 && model.rank <= kernels::kHighestRank, "rank");
  model.objective = {.biased = !file.has("confidence"),
                     .mean = get_constant(file, "mean"),
                     .alpha = get_constant(file, "alpha"),
                     .l2 = get_constant(file, "l2"),
                     .l2_exponent = get_constant(file, "l2_exponent"),
                     .bias_l2 = get_constant(file, "bias_l2")};
  const std::vector<float> range = file.get<float>("range", 2);
  file.verify(range[0] <= range[1], "range");
  model.low = range[0];
  model.high = range[1];
  model.users = get_side(file, "users", model);
  model.items = get_side(file, "items", model);
  get_seen(file, model.users.ids->size(), model.items.ids->size(), model);
  if (!model.objective.biased) model.objective.confidence = get_confidence(file);
  if (model.kind == "svdpp") {
    model.implicit_factors = get_finite(file, "items.implicit", model.items.factors.size());
  }
  return FactorModel(std::move(model));
}

}  // namespace tare
