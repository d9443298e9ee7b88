#include "tare/metrics.hpp"
#include "tare/pu_linear.hpp"

#include "scoring.hpp"

namespace tare::cli {
namespace {

Predictions score(Job& job, const LinearModel& model, const SparseMatrix& rows) {
  Predictions scores = model.predict(job.context(), rows);
  job.warn(scores.warnings);
  return scores;
}

Array<float> predict_linear(Job& job, const ScoringRequest& request) {
  const LinearModel model = LinearModel::load(request.model_path);
  return score(job, model, request.inputs.open(job, request.data_path).libsvm().features).values;
}

Report evaluate_linear(Job& job, const ScoringRequest& request) {
  if (request.ranks()) throw InvalidInput("a classifier ranks no items; drop -k and --min-value");
  const LinearModel model = LinearModel::load(request.model_path);
  const LibsvmRows test = request.inputs.labelled(job, request.data_path);
  const std::vector<float> weights =
      request.inputs.weights(job, request.weights_path, test.features.rows(), request.data_path);
  const Predictions scores = score(job, model, test.features);
  return {{"rows", test.features.rows()},
          {"auc", auc(job.context(), scores.values, test.labels, weights)},
          {"unknown_features", scores.unknown_features}};
}

}  // namespace

Scorer linear_scorer() { return {predict_linear, evaluate_linear}; }

}  // namespace tare::cli
