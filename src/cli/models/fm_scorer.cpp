#include "tare/fm_model.hpp"

#include "scoring.hpp"

namespace tare::cli {
namespace {

FmModel load(Job& job, const std::string& path, const SideTables& tables, const Inputs& inputs) {
  FmModel model = FmModel::load(path);
  if (const auto users = tables.users.encode(job, inputs, model.user_features().encoder)) {
    model = model.with_user_features(*users);
  }
  if (const auto items = tables.items.encode(job, inputs, model.item_features().encoder)) {
    model = model.with_item_features(*items);
  }
  return model;
}

Array<float> predict_fm(Job& job, const ScoringRequest& request) {
  const Inputs& inputs = request.inputs;
  const FmModel model = load(job, request.model_path, request.tables, inputs);
  const Predictions predictions =
      model.trained_on_log()
          ? model.predict(job.context(), inputs.pairs(job, request.data_path))
          : model.predict(job.context(), inputs.open(job, request.data_path).libsvm().features);
  job.warn(predictions.warnings);
  return predictions.values;
}

Report as_report(Job& job, std::int64_t rows, const FmMetrics& metrics) {
  job.warn(metrics.warnings);
  Report report{{"rows", rows}};
  if (metrics.auc) report["auc"] = *metrics.auc;
  if (metrics.log_loss) report["log_loss"] = *metrics.log_loss;
  if (metrics.accuracy) report["accuracy"] = *metrics.accuracy;
  report.update({{"rmse", metrics.rmse}, {"mae", metrics.mae}});
  return report;
}

Report evaluate_fm(Job& job, const ScoringRequest& request) {
  const Inputs& inputs = request.inputs;
  const FmModel model = load(job, request.model_path, request.tables, inputs);
  const auto read_weights = [&](std::int64_t rows) {
    return inputs.weights(job, request.weights_path, rows, request.data_path);
  };
  if (!model.trained_on_log()) {
    if (request.ranks()) throw InvalidInput("libsvm rows rank no items; drop -k and --min-value");
    const LibsvmRows test = inputs.labelled(job, request.data_path);
    const std::int64_t rows = test.features.rows();
    return as_report(
        job, rows,
        evaluate_fm(job.context(), model, test.features, test.labels, read_weights(rows)));
  }
  const RatingLog test = inputs.rated(job, request.data_path);
  const std::vector<float> weights = read_weights(test.size());
  Report report = as_report(job, test.size(), evaluate_fm(job.context(), model, test, weights));
  if (request.ranks()) {
    report.update(
        ranking_report(job, request, model.as_factor_model(job.context()), test, weights));
  }
  return report;
}

FactorModel factors(Job& job, const std::string& path, const SideTables& tables,
                    const Inputs& inputs) {
  return load(job, path, tables, inputs).as_factor_model(job.context());
}

}  // namespace

Scorer fm_scorer() { return {predict_fm, evaluate_fm, factors}; }

}  // namespace tare::cli
