#pragma once

// Adding new rows to a trained model. docs/daily.md compares it with a warm start.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tare/export.hpp"
#include "tare/fields.hpp"
#include "tare/graph.hpp"
#include "tare/model.hpp"
#include "tare/side_features.hpp"

namespace TARE_API tare {

/// Options of `update`. All other settings are the model's own, but for those of `mf`, `svdpp` and
/// `pu` that a rule chose from the log: the rule chooses them again from all rows.
struct UpdateOptions {
  std::optional<int> iterations;
  /// One for each new row; all 1 if empty.
  View<float> weights;
  /// For a model with features: those of new ids, and of known ones that changed. See
  /// `Model::read_features`. They are borrowed for the call.
  const SideFeatures* user_features = nullptr;
  const SideFeatures* item_features = nullptr;
  /// For a model with graphs: whole graphs, in place of those that it holds.
  const Graph* user_graph = nullptr;
  const Graph* item_graph = nullptr;
};

inline Fields fields(UpdateOptions& options) {
  return {Field("iterations", &options.iterations, "Sweeps over the old and the new rows")
              .at_least(1)
              .by_default("3, or the model's own under mcmc")};
}

/// What an update did.
struct UpdateReport {
  std::int32_t new_users = 0;
  std::int32_t new_items = 0;
  int iterations = 0;
  double objective = 0;
  std::vector<std::string> warnings;
};

/// What `update` returns: `auto [today, report] = update(...)`.
template <class Trained>
struct Updated {
  Trained model;
  UpdateReport report;
};

/// `model` with `rows` added to those that it was trained on, which it stores, and with their new
/// users and items. It takes a few sweeps from the model's factors, on the objective of a fit of
/// all the rows, and streams and runs on several processes where that fit does. With no rows,
/// features or graphs, it is `model` itself.
///
/// Throws `InvalidInput` for a model that holds no rows: one trained without `keep_seen`, or not on
/// a log. Otherwise it throws as the model's fit does.
Updated<FactorModel> update(Context& context, const FactorModel& model, const RatingsView& rows,
                            const UpdateOptions& options = {});
Updated<FmModel> update(Context& context, const FmModel& model, const RatingsView& rows,
                        const UpdateOptions& options = {});
Updated<Model> update(Context& context, const Model& model, const RatingsView& rows,
                      const UpdateOptions& options = {});

}  // namespace tare
