#include "tare/imc.hpp"

#include <cmath>

#include "models/factorization/training_log.hpp"
#include "models/imc/fit_inductive.hpp"

namespace tare {

Fitted<FactorModel, ImcOptions> detail::train_inductive(Context& context, const RatingsView& log,
                                                        const ImcFeatures& features,
                                                        const ImcOptions& options) {
  team_of(context).require_alone("inductive completion");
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

}  // namespace tare
