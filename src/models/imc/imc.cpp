#include "tare/imc.hpp"

#include <cmath>

#include "core/checks.hpp"
#include "models/factorization/positives.hpp"
#include "models/factorization/rating_scale.hpp"
#include "models/imc/fit_inductive.hpp"
#include "parallel/team.hpp"

namespace tare {
namespace {

using namespace detail;

Fitted<FactorModel, ImcOptions> fit_ratings(Context& context, const RatingsView& log, ImcTask task,
                                            const ImcOptions& options) {
  require(options.confidence == Confidence::automatic, "confidence is for positive-only data");
  Queue& queue = queue_of(context);
  const DeviceRatings rows(queue, log);
  const Resident<float> weights = checked_weights(queue, options.weights, rows.size());
  task.entries = {rows.users, rows.items, rows.values, weights, log.user_count, log.item_count};
  const RatingScale scale(queue, task.entries);
  task.outline.objective.mean = options.biases ? scale.mean : 0;
  task.outline.low = static_cast<float>(scale.range.low);
  task.outline.high = static_cast<float>(scale.range.high);
  task.deviation = scale.deviation;
  return fit_inductive(context, task, options);
}

Fitted<FactorModel, ImcOptions> fit_positives(Context& context, const RatingsView& log,
                                              ImcTask task, ImcOptions options) {
  Queue& queue = queue_of(context);
  options.confidence = confidence_for(!log.values.empty(), options.confidence);
  const kernels::ConfidenceRule rule{options.confidence};
  std::vector<std::string> warnings;
  const EntryBuffers pairs = positive_pairs(queue, log, options.weights, rule, warnings);
  task.entries = pairs.entries();
  task.outline.objective = {.biased = false, .confidence = rule};
  // Scaling every confidence scales alpha and the penalties with them, and leaves the model as it
  // is.
  const double mean_confidence =
      total_weight(queue, task.entries) / static_cast<double>(task.entries.size());
  task.deviation = static_cast<float>(std::sqrt(mean_confidence));
  task.usual_alpha = 0.03 * mean_confidence;
  auto fitted = fit_inductive(context, task, options);
  fitted.report.warnings.insert(fitted.report.warnings.begin(), warnings.begin(), warnings.end());
  return fitted;
}

}  // namespace

Fitted<FactorModel, ImcOptions> fit_imc(Context& context, const RatingsView& log,
                                        const ImcFeatures& features, const ImcOptions& options) {
  detail::team_of(context).require_alone("inductive completion");
  check_imc_options(options);
  require(log.size() > 0, "the training log has no rows");
  const ImcTask task{.users = users_of(log),
                     .items = items_of(log),
                     .features = features,
                     .outline = {.kind = "imc"}};
  if (options.positive_only || options.alpha || log.values.empty()) {
    return fit_positives(context, log, task, options);
  }
  return fit_ratings(context, log, task, options);
}

}  // namespace tare
