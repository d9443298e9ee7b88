#include "imc_features.hpp"

#include <utility>

namespace tare::cli {
namespace {

FeatureFile read_for(Job& job, const FeatureProjection* projection, const SideTable& file,
                     const Inputs& inputs, bool examples) {
  if (!file.given()) return {};
  if (projection == nullptr) {
    throw InvalidInput(
        fmt::format("{}: the model was trained without {} features", file.path(), file.side()));
  }
  if (!examples) return {file.encode(job, inputs, projection->encoder)};
  return {.sparse = inputs.open(job, file.path()).multilabel().features};
}

}  // namespace

FeaturesView FeatureFile::view() const {
  if (table) return *table;
  if (sparse) return *sparse;
  return {};
}

FeatureFile read_training_features(Job& job, const SideTable& file, const Inputs& inputs) {
  return {file.fit(job, inputs)};
}

FactorModel model_with_features(Job& job, const std::string& path, const SideTables& tables,
                                const Inputs& inputs) {
  FactorModel model = FactorModel::load(path);
  if (!tables.given()) return model;
  const bool examples = model.kind() == "multilabel";
  const FeatureFile users = read_for(job, user_projection(model), tables.users, inputs, examples);
  const FeatureFile items = read_for(job, item_projection(model), tables.items, inputs, false);
  const AppliedFeatures applied =
      apply_features(job.context(), model, {users.view(), items.view()});
  job.warn(applied.warnings);
  return applied.model;
}

}  // namespace tare::cli
