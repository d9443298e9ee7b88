#include "tare/imc.hpp"

#include <cmath>

#include "models/factorization/training_log.hpp"
#include "models/factorization/warm_start.hpp"
#include "models/imc/fit_inductive.hpp"

namespace tare {
namespace {

using namespace detail;

Fitted<FactorModel, ImcOptions> train_on_log(Context& context, const RatingsView& log,
                                             const ImcFeatures& features,
                                             const ImcOptions& options) {
  Queue& queue = queue_of(context);
  ImcTask task{.users = users_of(log), .items = items_of(log), .features = features};
  const bool positive_only = options.positive_only || options.alpha || log.values.empty();
  const TrainingLog data =
      positive_only ? TrainingLog(queue, log, options.weights, {options.confidence}, task.warnings)
                    : TrainingLog(queue, log, options.weights);
  task.entries = data.entries;
  task.outline = data.outline;
  task.outline.kind = "imc";
  if (!options.biases) task.outline.objective.mean = 0;
  // Scaling every confidence scales alpha and the penalties with them, and leaves the model as it
  // is.
  task.deviation = positive_only ? static_cast<float>(std::sqrt(data.mean_weight)) : data.deviation;
  auto fitted = fit_inductive(context, task, options);
  fitted.model = with_popularity(context, fitted.model, log, options.weights);
  return fitted;
}

}  // namespace

Fitted<FactorModel, ImcOptions> detail::train_inductive(Context& context, const RatingsView& log,
                                                        const ImcFeatures& features,
                                                        const ImcOptions& options) {
  team_of(context).require_alone("inductive completion");
  ImcFeatures all = features;
  if (const auto& start = options.training.warm_start) {
    const auto extend = [&](FeaturesView& view, const FactorSide& old, const IdSpace& ids) {
      auto more = extended_features(old.features.get(), view, ids, options.training.drop_absent);
      if (more) view = std::move(*more);
    };
    extend(all.users, start->data().users, users_of(log));
    extend(all.items, start->data().items, items_of(log));
  }
  auto fitted = fit_from_start(context, "imc", log, options,
                               [&](const RatingsView& rows, const ImcOptions& used) {
                                 return train_on_log(context, rows, all, used);
                               });
  if (!fitted.report.options.keep_seen) return fitted;
  FactorData model = fitted.model.data();
  const auto store = [](const FeaturesView& view, const IdSpace& ids, FactorSide& side) {
    if (!view.empty())
      side.features = std::make_shared<const SideFeatures>(copy_features(view, ids));
  };
  store(all.users, users_of(log), model.users);
  store(all.items, items_of(log), model.items);
  fitted.model = FactorModel(std::move(model));
  return fitted;
}

}  // namespace tare
