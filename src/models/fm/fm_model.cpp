#include <algorithm>
#include <cmath>
#include <utility>

#include "core/arrays.hpp"
#include "core/checks.hpp"
#include "data/features/side_features.hpp"
#include "factors/factors.hpp"
#include "models/fm/fm_data.hpp"
#include "models/metrics.hpp"
#include "parallel/team.hpp"
#include "vector/vector.hpp"

namespace tare {
namespace detail {

void add_over_samples(Queue& queue, const FmData& model, Span<const float> samples,
                      const SparseSpan& rows, bool logistic, Span<double> sums) {
  const Buffer<std::int32_t> field_bounds = upload(queue, model.space->field_bounds);
  const fm::MachineShape shape = model.shape(field_bounds);
  const Buffer<float> scores(queue, rows.rows());
  for (Index first = 0; first < samples.size(); first += shape.size()) {
    run(queue, fm::ScoreRows{rows, shape, samples.subspan(first, shape.size()), scores});
    for_each(queue, scores.size(), fm::AddPredictions{scores, logistic, sums});
  }
}

Buffer<double> sum_over_samples(Queue& queue, const FmData& model, Span<const float> samples,
                                const SparseSpan& rows, bool logistic) {
  Buffer<double> sums = kernels::zeros<double>(queue, rows.rows());
  add_over_samples(queue, model, samples, rows, logistic, sums);
  return sums;
}

Buffer<float> finish_predictions(Queue& queue, const FmData& model, Span<const double> sums,
                                 Index samples) {
  const LabelScale& labels = model.labels;
  Buffer<float> predictions(queue, sums.size());
  for_each(queue, sums.size(),
           fm::FinishPredictions{sums, labels.scale / static_cast<double>(samples), labels.center,
                                 labels.low, labels.high, predictions});
  return predictions;
}

Resident<float> task_labels(Queue& queue, FmTask task, View<float> labels, Index rows) {
  require(rows > 0, "there are no rows");
  require(labels.size() == rows, "there are {} labels for {} rows", labels.size(), rows);
  Resident<float> given(queue, labels);
  require_finite(queue, given, "label");
  if (task != FmTask::classification) return given;
  const auto bad = reduce(queue, rows, fm::FindNonBinary{given});
  if (bad.found()) {
    refuse("the label of row {} is {}; a classifier needs 1, and 0 or -1", bad.index + 1,
           download_one(queue, given, bad.index));
  }
  Buffer<float> classes(queue, rows);
  for_each(queue, rows, fm::ClassLabels{given, classes});
  return Resident(std::move(classes));
}

FmMetrics prediction_errors(Queue& queue, FmTask task, Span<const float> predictions,
                            Span<const float> labels, Span<const float> weights) {
  const Index rows = predictions.size();
  const auto errors = reduce(queue, rows, kernels::ErrorTerms{predictions, labels, weights});
  FmMetrics metrics{.rmse = std::sqrt(errors[1] / errors[0]), .mae = errors[2] / errors[0]};
  if (task != FmTask::classification) return metrics;
  const auto terms = reduce(queue, rows, fm::ClassTerms{predictions, labels, weights});
  metrics.log_loss = terms[0] / errors[0];
  metrics.accuracy = terms[1] / errors[0];
  return metrics;
}

FmMetrics all_metrics(Queue& queue, FmTask task, Span<const float> predictions,
                      Span<const float> labels, Span<const float> weights) {
  FmMetrics metrics = prediction_errors(queue, task, predictions, labels, weights);
  if (task != FmTask::classification) return metrics;
  const auto classes = reduce(queue, labels.size(), kernels::WeightedMoments{labels, weights});
  if (classes[1] > 0 && classes[1] < classes[0]) {
    metrics.auc = auc(queue, predictions, labels, weights);
  }
  return metrics;
}

}  // namespace detail

namespace {

using namespace detail;

template <class Rows>
Predictions predict_rows(Queue& queue, const FmData& model, const Rows& given) {
  Predictions predictions;
  const SparseBuffers rows =
      with_pairs(queue, *model.space, plain_rows(queue, *model.space, given, &predictions));
  const Buffer<double> sums = sum_over_samples(queue, model, Resident(queue, model.parameters),
                                               rows.span(), model.task == FmTask::classification);
  Buffer<float> values = finish_predictions(queue, model, sums, model.samples());
  require_finite(queue, values, "prediction");
  predictions.values = publish(queue, std::move(values));
  return predictions;
}

FmMetrics measure(Queue& queue, const FmModel& model, const Predictions& predicted,
                  View<float> given_labels, View<float> given_weights) {
  const Resident<float> predictions(queue, predicted.values);
  const Index rows = predictions.size();
  const Resident<float> weights = checked_weights(queue, given_weights, rows);
  const Resident<float> labels = task_labels(queue, model.task(), given_labels, rows);
  FmMetrics metrics = all_metrics(queue, model.task(), predictions, labels, weights);
  metrics.warnings = predicted.warnings;
  return metrics;
}

const SideFeatures& features_of(const FmData& model, int side) {
  static const SideFeatures none;
  return model.space->sides.empty() ? none : model.space->sides[side].features;
}

FmModel with_features(FmData model, int side, const SideFeatures& fresh) {
  const SideFeatures& kept = features_of(model, side);
  require(kept.matrix.columns > 0, "the model was not trained on {} features", kSideNames[side]);
  FmSpace space = *model.space;
  space.sides[side].set_features(merge_side_features(kept, fresh, kSideNames[side]));
  model.space = std::make_shared<const FmSpace>(std::move(space));
  return FmModel(std::move(model));
}

}  // namespace

FmModel::FmModel(FmData data) : data_(std::make_shared<const FmData>(std::move(data))) {}

FmModel FmModel::on_device(Context& context) const {
  FmData moved = *data_;
  move_to(queue_of(context), moved.parameters);
  return FmModel(std::move(moved));
}

Predictions FmModel::predict(Context& context, const SparseView& rows) const {
  Queue& queue = queue_of(context);
  return predict_rows(queue, *data_, ordered_rows(queue, rows).span());
}

Predictions FmModel::predict(Context& context, const RatingsView& rows) const {
  return predict_rows(queue_of(context), *data_, rows);
}

FmModel FmModel::with_user_features(const SideFeatures& features) const {
  return with_features(*data_, 0, features);
}

FmModel FmModel::with_item_features(const SideFeatures& features) const {
  return with_features(*data_, 1, features);
}

FmTask FmModel::task() const { return data_->task; }
FmForm FmModel::form() const { return data_->form; }
int FmModel::rank() const { return data_->rank; }
std::int32_t FmModel::feature_count() const {
  return static_cast<std::int32_t>(data_->space->features());
}
int FmModel::samples() const { return static_cast<int>(data_->samples()); }
const Ids& FmModel::column_names() const { return data_->column_names; }
bool FmModel::trained_on_log() const { return !data_->space->sides.empty(); }
const SideFeatures& FmModel::user_features() const { return features_of(*data_, 0); }
const SideFeatures& FmModel::item_features() const { return features_of(*data_, 1); }
std::vector<std::string> FmModel::feature_names() const { return data_->space->names(); }

FmParameters FmModel::parameters(int sample) const {
  require(sample >= 0 && sample < samples(), "there is no sample {}; the model has {}", sample,
          samples());
  const fm::MachineShape shape = data_->shape();
  const std::vector<float> stored =
      part_of(data_->parameters, sample * shape.size(), shape.size()).to_vector();
  const double scale = data_->labels.scale;
  FmParameters result{.bias = data_->labels.center + scale * stored[shape.bias()]};
  for (Index feature = 0; feature < shape.features; ++feature) {
    result.linear.push_back(static_cast<float>(scale * stored[shape.linear(feature)]));
    for (Index column = 0; column < shape.rank; ++column) {
      const double element = std::sqrt(scale) * stored[shape.factor(feature) + column];
      result.factors.push_back(static_cast<float>(element));
    }
  }
  return result;
}

FmMetrics evaluate_fm(Context& context, const FmModel& model, const SparseView& rows,
                      View<float> labels, View<float> weights) {
  detail::team_of(context).require_alone("evaluating a factorization machine");
  return measure(queue_of(context), model, model.predict(context, rows), labels, weights);
}

FmMetrics evaluate_fm(Context& context, const FmModel& model, const RatingsView& test,
                      View<float> weights) {
  detail::team_of(context).require_alone("evaluating a factorization machine");
  return measure(queue_of(context), model, model.predict(context, test), test.values, weights);
}

}  // namespace tare
