#include "tare/factor_model.hpp"
#include "tare/metrics.hpp"

#include "imc_features.hpp"
#include "scoring.hpp"

namespace tare::cli {
namespace {

// A few new users or items are usual in a test log. Nothing but new ones is a sign of a mistake.
template <class Scored>
void note_unknown(Job& job, std::int64_t rows, const Scored& scored) {
  if (scored.unknown_users == rows || scored.unknown_items == rows)
    return job.warn(scored.warnings);
  for (const std::string& message : scored.warnings) job.note(message);
}

Array<float> predict_factor(Job& job, const ScoringRequest& request) {
  const FactorModel model =
      model_with_features(job, request.model_path, request.tables, request.inputs);
  const RatingLog rows = request.inputs.pairs(job, request.data_path);
  const Predictions predictions = model.predict(job.context(), rows);
  note_unknown(job, rows.size(), predictions);
  return predictions.values;
}

Report evaluate_factor(Job& job, const ScoringRequest& request) {
  const FactorModel model =
      model_with_features(job, request.model_path, request.tables, request.inputs);
  const bool errors_only = model.predicts_ratings() && !request.ranks();
  const RatingLog test = errors_only ? request.inputs.rated(job, request.data_path)
                                     : request.inputs.ratings(job, request.data_path);
  const std::vector<float> weights =
      request.inputs.weights(job, request.weights_path, test.size(), request.data_path);
  Report report{{"rows", test.size()}};
  if (model.predicts_ratings() && !test.values.empty()) {
    const RatingErrors errors = evaluate_ratings(job.context(), model, test, weights);
    note_unknown(job, test.size(), errors);
    report.update({{"rmse", errors.rmse}, {"mae", errors.mae}});
  }
  if (!errors_only) report.update(ranking_report(job, request, model, test, weights));
  return report;
}

}  // namespace

Report ranking_report(Job& job, const ScoringRequest& request, const FactorModel& model,
                      const RatingLog& test, View<float> weights) {
  RankingOptions options{.min_value = request.min_value, .weights = weights};
  options.count = request.count.value_or(options.count);
  const RankingMetrics metrics = evaluate_ranking(job.context(), model, test, options);
  job.warn(metrics.warnings);
  if (metrics.users < test.user_ids.size()) {
    job.note(fmt::format("{} of the {} test users are left out: the model has not seen them{}",
                         test.user_ids.size() - metrics.users, test.user_ids.size(),
                         request.min_value ? ", or they have no relevant row" : ""));
  }
  return ranking_report(metrics, options.count);
}

Report ranking_report(const RankingMetrics& metrics, std::int32_t count) {
  return {{"users", metrics.users},   {"k", count},           {"precision", metrics.precision},
          {"recall", metrics.recall}, {"ndcg", metrics.ndcg}, {"map", metrics.map}};
}

Scorer factor_scorer() { return {predict_factor, evaluate_factor}; }
Scorer imc_scorer() { return {predict_factor, evaluate_factor, model_with_features}; }

}  // namespace tare::cli
